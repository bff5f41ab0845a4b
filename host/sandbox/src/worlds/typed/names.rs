//! Chooses for each function the shortest name that no other has.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

/// A function, at world level or in an interface such as `acme:db/query@1.0.0`.
pub(super) struct Export {
    pub interface: Option<Arc<str>>,
    pub name: String,
}

impl Export {
    /// Returns its possible names, shortest first: `run`, `query-run`, `acme-db-query-run`, `acme-db-query-1-0-0-run`.
    fn names(&self) -> Vec<String> {
        let mut names = vec![self.name.clone()];
        if let Some(whole) = self.interface.as_deref() {
            for prefix in [short_name(whole), whole.split('@').next().unwrap_or(whole), whole] {
                let prefix = prefix.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
                names.push(format!("{prefix}-{}", self.name));
            }
        }
        names
    }
}

impl fmt::Display for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.interface {
            Some(interface) => write!(f, "`{}` of {interface}", self.name),
            None => write!(f, "`{}`", self.name),
        }
    }
}

/// An interface's name without its package and version.
pub(super) fn short_name(interface: &str) -> &str {
    let unversioned = interface.split('@').next().unwrap_or(interface);
    unversioned.rsplit('/').next().unwrap_or(unversioned)
}

/// Returns a name for each function. All that clash take their next name, so the order of the exports does not matter.
pub(super) fn choose(exports: &[&Export]) -> Vec<String> {
    let mut choices: Vec<_> = exports.iter().map(|export| export.names()).collect();
    loop {
        let mut counts = HashMap::<String, usize>::new();
        for names in &choices {
            *counts.entry(names[0].clone()).or_default() += 1;
        }
        let clashing = choices.iter_mut().filter(|names| names.len() > 1 && counts[&names[0]] > 1);
        if clashing.map(|names| names.remove(0)).count() == 0 {
            return choices.into_iter().map(|mut names| names.remove(0)).collect();
        }
    }
}
