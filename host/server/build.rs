//! Lists the console's files, so that the server can embed them.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=console");
    let variable = |name| PathBuf::from(env::var_os(name).expect("cargo sets it"));
    let mut rows = Vec::new();
    for entry in fs::read_dir(variable("CARGO_MANIFEST_DIR").join("console"))? {
        let path = entry?.path();
        let media_type = match path.extension().and_then(|it| it.to_str()) {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => continue,
        };
        rows.push(format!(
            "({:?}, {media_type:?}, include_str!({path:?})),\n",
            path.file_name().unwrap_or_default()
        ));
    }
    rows.sort();
    fs::write(variable("OUT_DIR").join("console.rs"), format!("&[{}]", rows.concat()))
}
