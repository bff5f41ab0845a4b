//! Holds each crate's folders to their order: a folder may use only itself and those before it.

use std::fs;
use std::path::Path;

use regex::Regex;

/// docs/architecture.md says what each folder is for.
const CRATES: [(&str, &[&str]); 4] = [
    ("catalog", &["model", "schema", "settings", "capacity", "call"]),
    ("sandbox", &["bindings", "compile", "pool", "store", "instance", "worlds", "load"]),
    ("toolcell", &["config", "offer", "sources", "runtime"]),
    ("cli", &["args", "support", "config", "host", "commands"]),
];
/// The top of a crate may use every folder.
const TOP_FILES: [&str; 3] = ["lib", "main", "internal"];

#[test]
fn each_folder_uses_only_those_before_it() {
    let mut violations = Vec::new();
    for (name, folders) in CRATES {
        let source = xtask::root().join("host").join(name).join("src");
        assert!(folders.iter().all(|folder| source.join(folder).with_extension("rs").is_file()), "{name}");
        check_folder(&source, &source, folders, &mut violations);
    }
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn every_way_to_name_another_folder_is_seen() {
    let source = "
        use crate::a::B;
        use crate::{c::{D, E}, F};
        use super::sibling;
        fn run() { super::super::g::run() } // crate::comment
        mod tests {
            use super::super::sibling;
            use super::super::super::h;
        }";
    assert_eq!(names_from_root(source, 2), ["a", "c", "F", "g", "h"]);
}

fn check_folder(source: &Path, folder: &Path, order: &[&str], violations: &mut Vec<String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            check_folder(source, &path, order, violations);
            continue;
        }
        let module = path.strip_prefix(source).unwrap().with_extension("");
        let top = module.iter().next().unwrap().to_str().unwrap();
        if path.extension().is_none_or(|it| it != "rs") || TOP_FILES.contains(&top) {
            continue;
        }
        let Some(position) = order.iter().position(|name| *name == top) else {
            violations.push(format!("{} is in none of {order:?}", path.display()));
            continue;
        };
        for name in names_from_root(&fs::read_to_string(&path).unwrap(), module.iter().count()) {
            if !order[..=position].contains(&name.as_str()) {
                violations.push(format!("{} uses crate::{name}", path.display()));
            }
        }
    }
}

/// The first name of each path that starts at the crate's root, in a module that is `depth` levels below it.
fn names_from_root(source: &str, depth: usize) -> Vec<String> {
    let code = Regex::new(r"(?m)(^|\s)//.*").unwrap().replace_all(source, "");
    let tests_start = code.find("mod tests {").unwrap_or(code.len());
    let mut names = Vec::new();
    for prefix in Regex::new(r"\bcrate::|\b(super::)+").unwrap().find_iter(&code) {
        let depth = depth + usize::from(prefix.start() > tests_start);
        if prefix.as_str() == "crate::" || prefix.as_str().matches("super").count() == depth {
            names.extend(first_names(&code[prefix.end()..]));
        }
    }
    names
}

/// The name that `path` starts with, or the first name of each member of the `{group}` that it starts with.
fn first_names(path: &str) -> Vec<String> {
    let word = |text: &str| {
        text.trim_start().chars().take_while(|c| c.is_alphanumeric() || "_*".contains(*c)).collect()
    };
    if !path.starts_with('{') {
        return vec![word(path)];
    }
    let (mut names, mut nesting) = (Vec::<String>::new(), 0);
    for (at, character) in path.char_indices() {
        nesting += i32::from(character == '{') - i32::from(character == '}');
        match (nesting, character) {
            (0, _) => break,
            (1, '{' | ',') => names.push(word(&path[at + 1..])),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}
