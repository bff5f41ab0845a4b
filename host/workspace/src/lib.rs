//! `read`, `list`, `search`, `apply_patch`, `ast_search` and `bash` in a folder, under a policy.
//!
//! A [`Workspace`] is the policy. [`OpenWorkspaces`] turns one into what a scope's catalog needs: the open workspace in which
//! `code_exec` runs its plans, and those of the six tools that are offered by themselves. Every call of a tool belongs
//! to a plan, which holds the folder's lock and the journal of its changes.
//!
//! ```
//! use toolcell_catalog::Listing;
//! use toolcell_workspace::{OpenWorkspaces, Workspace};
//!
//! let mut workspace = Workspace::new("/srv/work/acme");
//! workspace.tools = vec!["read".into(), "serach".into()];
//! let refusal = OpenWorkspaces::default().offer(workspace, &mut Listing::default()).unwrap_err();
//! assert!(refusal.message().contains("Did you mean 'search'?"));
//! ```
//!
//! Hosts use the `toolcell` crate. What that does not re-export from here may change in any release.

mod ast;
#[cfg(unix)]
mod command;
mod encoding;
mod glob;
mod list;
mod lock;
mod offer;
mod patch;
mod plan;
mod policy;
mod read;
mod root;
mod scan;
mod search;
mod spelling;
mod tools;
mod walk;

pub use self::offer::OpenWorkspaces;
pub use self::policy::Workspace;
