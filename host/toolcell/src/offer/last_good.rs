//! Keeps a plugin's last good code in use when a new version fails to load.

use toolcell_catalog::{Diagnostic, DiagnosticKind};

use super::handles::ComponentHandle;
use crate::config::read::Failure;

/// The component to offer, and why the newest version did not load. There may be both.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct LastGood {
    pub component: Option<ComponentHandle>,
    pub failure: Option<Failure>,
}

impl LastGood {
    pub fn record(&mut self, loaded: Result<ComponentHandle, Failure>) {
        match loaded {
            Ok(component) => *self = Self { component: Some(component), failure: None },
            Err(failure) => self.failure = Some(failure),
        }
    }

    /// Whether the newest version failed because of the machine, so that another try may succeed.
    pub fn is_transient(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.is_transient)
    }

    /// Why the newest version failed, followed by the sentence `if_kept` if an older one stays in use.
    pub fn error(&self, if_kept: &str) -> Option<String> {
        let why = &self.failure.as_ref()?.why;
        Some(if self.component.is_some() { format!("{why} {if_kept}") } else { why.clone() })
    }
}

/// Says that a plugin has no code to offer yet. `is_awaited` makes calls wait for it.
pub(crate) fn still_compiling(origin: &str, name: &str, is_awaited: bool) -> Diagnostic {
    Diagnostic::new(DiagnosticKind::Compiling { is_awaited }, origin, "it is offered once compiling ends.")
        .about(name)
}
