//! Lists the files of `templates/` and `sdks/`, so that the binary embeds them for `toolcell new`.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let variable = |name| PathBuf::from(env::var_os(name).expect("cargo sets it"));
    let home = variable("CARGO_MANIFEST_DIR");
    let mut rows = Vec::new();
    for folder in ["templates", "sdks"] {
        println!("cargo::rerun-if-changed={folder}");
        list(&home, folder, &mut rows)?;
    }
    rows.sort();
    fs::write(variable("OUT_DIR").join("scaffold.rs"), format!("&[{}]", rows.concat()))
}

fn list(home: &Path, name: &str, rows: &mut Vec<String>) -> io::Result<()> {
    let path = home.join(name);
    if path.is_file() {
        rows.push(format!("({name:?}, include_str!({path:?})),\n"));
        return Ok(());
    }
    for entry in fs::read_dir(path)? {
        let entry = entry?.file_name().to_string_lossy().into_owned();
        // Skip what linters and interpreters leave behind.
        if !entry.starts_with('.') && !["__pycache__", "node_modules"].contains(&&*entry) {
            list(home, &format!("{name}/{entry}"), rows)?;
        }
    }
    Ok(())
}
