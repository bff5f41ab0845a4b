//! What an edit did to a record.

use crate::Kind;
use crate::record::{KindExt, Record};

/// What was done to a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// The record was created.
    Create,
    /// The record's definition or credentials changed.
    Replace,
    /// The record was deleted.
    Delete,
    /// The record needed no change.
    Keep,
}

impl Action {
    /// The action's name, such as `create`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Keep => "keep",
        }
    }
}

/// What was done to one record. A change never holds a credential.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// What was done.
    pub action: Action,
    /// The record's kind.
    pub kind: Kind,
    /// The record's id.
    pub id: String,
    /// The record's name.
    pub name: String,
    /// The record's slug.
    pub slug: String,
    /// The keys that differ, if the record was replaced. A change to any credential shows as `credentials`.
    pub differences: Vec<String>,
}

impl Change {
    /// The audit entry for this change, or `None` if the record was kept as it was.
    pub(crate) fn for_audit(&self) -> Option<toolcell_store::Change> {
        let action = match self.action {
            Action::Keep => return None,
            Action::Replace => "update",
            other => other.as_str(),
        };
        Some(toolcell_store::Change::new(
            action,
            &self.kind.noun().replace(' ', "_"),
            &self.name,
            Some(&self.id),
        ))
    }

    pub(crate) fn new(action: Action, record: &Record) -> Self {
        Self {
            action,
            kind: record.kind,
            id: record.id.clone(),
            name: record.name().to_owned(),
            slug: record.slug.clone(),
            differences: Vec::new(),
        }
    }
}
