//! The ids of tenants, environments and tools. An id cannot be built from an invalid string.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use easy_ext::ext;

use crate::model::text::{clip, one_line};
use crate::model::{Digest, Error, Result};

const MAX_ID: usize = 128;
/// The maximum length of a tool's name. Clients put the server's name before it: Cursor allows 60 characters for
/// both, and model APIs allow 64 for Claude Code's `mcp__toolcell__NAME`.
pub(crate) const MAX_CATALOG_NAME: usize = 48;
/// The length of a shortened name without its `_` and hash.
const KEPT_OF_NAME: usize = MAX_CATALOG_NAME - 13;
/// How many characters of the operation a shortened name keeps, however long the plugin's name is.
const KEPT_OF_OPERATION: usize = 16;

macro_rules! scope_part {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        $(#[$doc])*
        ///
        /// An id has 1 to 128 of `A-Z a-z 0-9 _ - . : @` and starts with a letter or digit, so it is safe as
        /// a folder's name. Letter case matters.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(id: &str) -> Result<Self> {
                check_scope_part($what, id).map(|()| Self(id.into()))
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

scope_part!(
    /// The id of a tenant: a customer whose data is kept apart from every other's.
    TenantId,
    "tenant"
);
scope_part!(
    /// The id of one of a tenant's environments, such as `staging`.
    EnvId,
    "environment"
);

fn check_scope_part(what: &str, id: &str) -> Result<()> {
    let starts_well = id.starts_with(|c: char| c.is_ascii_alphanumeric());
    if starts_well && is_made_of(id, b"_-.:@") {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "'{}' is not a valid {what} id: use 1 to {MAX_ID} letters, digits and _ - . : @, starting with a \
         letter or digit",
        one_line(&clip(id, MAX_ID))
    )))
}

/// Checks the name of a plugin or an operation: 1 to 128 of `A-Z a-z 0-9 _ -`.
pub fn check_name(name: &str) -> Result<()> {
    if is_made_of(name, b"_-") {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "'{}' is not a valid name: use 1 to {MAX_ID} letters, digits, _ and -, with no spaces",
        one_line(&clip(name, MAX_ID))
    )))
}

fn is_made_of(text: &str, marks: &[u8]) -> bool {
    (1..=MAX_ID).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || marks.contains(&b))
}

/// A tenant and one of its environments: the unit that has a catalog and instances of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeId {
    tenant: TenantId,
    env: EnvId,
}

impl ScopeId {
    /// Creates a scope's id. Fails if either part is invalid.
    pub fn new(tenant: impl AsRef<str>, env: impl AsRef<str>) -> Result<Self> {
        Ok(Self { tenant: tenant.as_ref().parse()?, env: env.as_ref().parse()? })
    }

    /// The tenant.
    pub fn tenant(&self) -> &TenantId {
        &self.tenant
    }

    /// The environment.
    pub fn env(&self) -> &EnvId {
        &self.env
    }
}

/// The id of a tool: a plugin and one of its operations. It displays as `plugin/operation`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ToolId {
    plugin: Box<str>,
    operation: Box<str>,
}

impl ToolId {
    /// Creates a tool's id. Fails unless each name has 1 to 128 of `A-Z a-z 0-9 _ -`.
    pub fn new(plugin: &str, operation: &str) -> Result<Self> {
        check_name(plugin)?;
        check_name(operation)?;
        Ok(Self { plugin: plugin.into(), operation: operation.into() })
    }

    /// The plugin's name.
    pub fn plugin(&self) -> &str {
        &self.plugin
    }

    /// The operation's name.
    pub fn operation(&self) -> &str {
        &self.operation
    }

    /// The name that models see, before any shortening.
    pub(crate) fn full_name(&self, prefixed: bool) -> String {
        if prefixed { format!("{}__{}", self.plugin, self.operation) } else { self.operation.to_string() }
    }

    /// The name that models see. A name that is too long keeps the start of both parts, and ends in a hash of the id.
    pub(crate) fn catalog_name(&self, prefixed: bool) -> String {
        let mut name = self.full_name(prefixed);
        if name.len() <= MAX_CATALOG_NAME {
            return name;
        }
        let hash = Digest::of(self.to_string()).to_string();
        let room = KEPT_OF_NAME - 1 - self.operation.len().min(KEPT_OF_OPERATION);
        if prefixed && self.plugin.len() >= room {
            // With `__`, the name could pass for a tool of another plugin whose name is the truncated one.
            name = format!("{}-{}", &self.plugin[..room], self.operation);
        }
        format!("{}_{}", &name[..KEPT_OF_NAME], &hash[..12])
    }
}

/// Methods of [`ToolId`] for Toolcell's own crates.
#[ext(ToolIdExt)]
pub impl ToolId {
    /// The plugin that the built-in tools belong to.
    const BUILT_IN: &str = "toolcell";

    /// Whether `name` is `plugin__operation`, even if the catalog lists the tool under a bare or shortened name.
    fn is_spelled(&self, name: &str) -> bool {
        name.strip_prefix(self.plugin()).and_then(|rest| rest.strip_prefix("__")) == Some(self.operation())
    }
}

/// Whether `name` could be the name of one of the plugin's tools, shortened or not.
pub(crate) fn is_name_in(plugin: &str, name: &str) -> bool {
    let begins = |start: Option<&str>, mark: &str| {
        start.and_then(|start| name.strip_prefix(start)).is_some_and(|rest| rest.starts_with(mark))
    };
    let mut cuts = KEPT_OF_NAME - 1 - KEPT_OF_OPERATION..KEPT_OF_NAME - 1;
    begins(Some(plugin), "__")
        || (name.len() == MAX_CATALOG_NAME && cuts.any(|cut| begins(plugin.get(..cut), "-")))
}

impl fmt::Display for ToolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.plugin, self.operation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_that_could_leave_or_hide_in_a_folder_are_refused() {
        for bad in ["", ".", "..", "../x", "a/b", "a\\b", "_a", "-a", "a b", "a\0", "é", &"a".repeat(129)] {
            let error = ScopeId::new(bad, "prod").unwrap_err();
            assert!(error.message().contains("not a valid tenant id"), "{bad:?}");
            assert!(ScopeId::new("acme", bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn a_scope_is_a_pair_and_no_joined_string() {
        assert_ne!(ScopeId::new("a:b", "c").unwrap(), ScopeId::new("a", "b:c").unwrap());
    }

    #[test]
    fn long_names_are_shortened_stably_and_stay_distinct() {
        let name = |operation| ToolId::new(&"p".repeat(70), operation).unwrap().catalog_name(true);
        assert_eq!(name("a"), format!("{}-a_52bc57e7a476", "p".repeat(33)));
        assert_ne!(name("a"), name("b"));
    }

    #[test]
    fn a_shortened_name_still_tells_its_operation_and_its_plugin() {
        let long = "mcp__awslabs_aws-documentation-mcp-server";
        for (plugin, operation, start) in [
            (long, "search_documentation", "mcp__awslabs_aws-d-search_documenta_"),
            (long, "recommend", "mcp__awslabs_aws-document-recommend_"),
            ("mcp__m", "list_pull_request_review_comments_for_repo", "mcp__m__list_pull_request_review_co_"),
        ] {
            let name = ToolId::new(plugin, operation).unwrap().catalog_name(true);
            assert!(name.len() == MAX_CATALOG_NAME && name.starts_with(start), "{name}");
            assert!(is_name_in(plugin, &name) && !is_name_in("mcp__awslabs", &name), "{name}");
        }
    }
}
