//! `mcp.json`: the upstream MCP servers of a scope, in the forms that MCP clients use.

mod document;
mod entry;
mod grants;

use std::collections::BTreeMap;

use toolcell_catalog::{Diagnostic, DiagnosticKind, ScopeId};

use self::document::Document;
pub(crate) use self::entry::Server;
#[cfg(feature = "upstream")]
pub(crate) use self::grants::DirEntry;
use super::layout::File;
use super::tree::{ParsedLevel, has_transient_error, read_single};
use crate::offer::levels::DEFAULT;

#[derive(Clone, PartialEq)]
pub(super) struct ServersFile {
    origin: String,
    content: Result<Document, Diagnostic>,
}

/// The servers that a scope connects to, by name, and diagnostics for the invalid entries.
#[derive(Default)]
pub(crate) struct Servers {
    pub servers: BTreeMap<String, Server>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The plugin that a server's tools belong to.
pub(crate) fn plugin_name(server: &str) -> String {
    format!("mcp__{server}")
}

/// The name of a server or a tool, with `_` for each character that model APIs refuse.
pub(crate) fn plain_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

impl ServersFile {
    pub fn read(same_name: &[File]) -> Option<Self> {
        Some(Self {
            origin: same_name.first()?.origin.clone(),
            content: read_single(same_name, Document::parse),
        })
    }

    pub fn has_transient_error(&self) -> bool {
        has_transient_error(&self.content)
    }
}

impl Servers {
    /// An entry replaces one of the same name above it. An unreadable file withdraws all servers, since it might
    /// disable any.
    pub(super) fn of(levels: &[&ParsedLevel], scope: &ScopeId) -> Self {
        let mut found = Self::default();
        for (depth, contents) in levels.iter().enumerate() {
            let Some(ServersFile { origin, content }) = &contents.servers else { continue };
            let document = match content {
                Ok(document) => document,
                Err(error) => {
                    let mut error = error.clone();
                    error.kind = DiagnosticKind::UpstreamError;
                    error.message += " Until it is mended, the MCP servers are withdrawn.";
                    return Self { servers: BTreeMap::new(), diagnostics: vec![error] };
                }
            };
            // A server at the root holds the operator's credentials.
            let is_own = depth > 0 || scope.tenant().as_str() == DEFAULT;
            if is_own {
                found.diagnostics.extend(document.warnings.iter().map(|it| Diagnostic::warning(origin, it)));
            }
            for (name, entry) in &document.entries {
                found.servers.remove(name);
                match entry {
                    Ok(server) if !server.is_disabled && (is_own || server.is_shared) => {
                        let (folder, is_for_all_tenants) =
                            (contents.path.clone(), depth == 0 && server.is_shared);
                        let server = Server { folder, is_for_all_tenants, ..server.clone() };
                        found.servers.insert(name.clone(), server);
                    }
                    Err(message) if is_own => {
                        let error = Diagnostic::new(DiagnosticKind::UpstreamError, origin, message);
                        found.diagnostics.push(error.about(&plugin_name(name)));
                    }
                    _ => {}
                }
            }
        }
        found
    }
}
