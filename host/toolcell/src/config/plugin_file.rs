//! The names of the files that are plugins: components, and OpenAPI documents.

use toolcell_sandbox::{check_header, is_wasm};

const COMPONENT: &str = "wasm";
/// What follows a plugin's name and a dot, in any letter case.
pub const EXTENSIONS: [&str; 4] = [COMPONENT, "openapi.json", "openapi.yaml", "openapi.yml"];

/// Returns the name of the plugin in a file of this name, if it is a plugin's file.
pub fn stem(file_name: &str) -> Option<&str> {
    EXTENSIONS.iter().find_map(|extension| {
        let (start, end) = file_name.split_at_checked(file_name.len().checked_sub(extension.len())?)?;
        start.strip_suffix('.').filter(|_| end.eq_ignore_ascii_case(extension))
    })
}

/// Checks that a file has the kind of content that its name says. An operator may trust a document for having no code.
pub fn check_content(file_name: &str, content: &[u8]) -> Result<(), String> {
    let is_component =
        stem(file_name).is_some_and(|stem| file_name.len() == stem.len() + 1 + COMPONENT.len());
    if is_component || content.is_empty() {
        check_header(content)
    } else if is_wasm(content) {
        Err("it is WebAssembly, and not an OpenAPI document. If you mean to run it, name it NAME.wasm."
            .to_owned())
    } else {
        Ok(())
    }
}
