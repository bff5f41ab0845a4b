//! `toolcell new`: makes a project from a template, with a copy of the SDK in its `toolcell/`.

use std::fs;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::args::authoring::Language;
use crate::support::output::{print, quoted, say};

/// The files under `templates/` and `sdks/`, by path.
const SCAFFOLD: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/scaffold.rs"));

pub fn run(folder: &Path, language: Language) -> Result<()> {
    let is_free =
        folder.symlink_metadata().is_err() || fs::read_dir(folder).is_ok_and(|mut it| it.next().is_none());
    ensure!(is_free, "{} exists already. Choose another name, or remove it.", folder.display());
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let (key, test) = match language {
        Language::Rust => ("rust", "cargo test"),
        Language::Python => ("python", "python3 -m unittest"),
        Language::Js => ("js", "npm test"),
    };
    let template = format!("templates/{key}/");
    let sdk = format!("sdks/{key}/");
    for (path, text) in SCAFFOLD {
        let written = match (path.strip_prefix(&template), path.strip_prefix(&sdk)) {
            (Some(path), _) => write(folder, path, &text.replace("{{name}}", &name)),
            (_, Some(path)) => write(&folder.join("toolcell"), path, text),
            _ => Ok(()),
        };
        written.with_context(|| format!("cannot write to {}", folder.display()))?;
    }
    print(folder.display())?;
    say(format_args!(
        "Next:\n  cd {}\n  toolcell build\n  toolcell call {name} greet '{{\"name\": \"Ada\"}}' --plugins dist\n  {test}",
        quoted(folder.display())
    ));
    Ok(())
}

/// Writes a file under its real name. `*.in` and `_gitignore` are stored so as to have no effect in Toolcell's
/// checkout.
fn write(folder: &Path, path: &str, text: &str) -> io::Result<()> {
    let path = folder.join(path.trim_end_matches(".in").replace("_gitignore", ".gitignore"));
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    fs::write(path, text)
}
