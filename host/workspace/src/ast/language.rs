//! The languages whose grammars are built in. Asking ast-grep for any other would panic.

use ast_grep_language::SupportLang::{self, Go, JavaScript, Python, Rust, Tsx, TypeScript};

pub(super) const NAMES: &str = "Rust, Python, JavaScript, TypeScript or Go";

pub(super) const ALL: [(SupportLang, &[&str]); 6] = [
    (Rust, &["rs"]),
    (Python, &["py", "pyi"]),
    (JavaScript, &["js", "jsx", "mjs", "cjs"]),
    (TypeScript, &["ts", "mts", "cts"]),
    (Tsx, &["tsx"]),
    (Go, &["go"]),
];

pub(super) fn of(path: &str) -> Option<SupportLang> {
    let (_, extension) = path.rsplit_once('.')?;
    let found = ALL.iter().find(|(_, known)| known.iter().any(|it| it.eq_ignore_ascii_case(extension)));
    found.map(|(language, _)| *language)
}
