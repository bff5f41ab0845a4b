//! Context providers: entries of a catalog that give text for a prompt.

use easy_ext::ext;

use crate::call::Tool;
use crate::model::Digest;
use crate::schema::ProviderDescriptor;

/// A named source of text for a model's prompt. [`Catalog::provide`](crate::Catalog::provide) reads it.
#[derive(Clone, Copy, Debug)]
pub struct Provider<'a> {
    pub(crate) entry: &'a Tool,
    pub(crate) traits: &'a ProviderDescriptor,
}

impl<'a> Provider<'a> {
    /// Such as `notes__index`.
    pub fn name(&self) -> &'a str {
        self.entry.name()
    }

    /// The plugin that exports it.
    pub fn plugin(&self) -> &'a str {
        self.entry.id().plugin()
    }

    /// The hash of that plugin's component.
    pub fn digest(&self) -> Option<Digest> {
        self.entry.digest()
    }

    /// What it gives.
    pub fn description(&self) -> &'a str {
        self.entry.description()
    }

    /// Whether it belongs in every prompt. The others are read on request.
    pub fn is_global(&self) -> bool {
        self.traits.global
    }

    /// The URI that it asks to have as an MCP resource. Each `{part}` is a member of the request.
    pub fn uri(&self) -> Option<&'a str> {
        self.traits.uri.as_deref()
    }

    /// For example `text/markdown`.
    pub fn media_type(&self) -> &'a str {
        let default = if self.is_binary() { "application/octet-stream" } else { "text/plain" };
        self.traits.media_type.as_deref().unwrap_or(default)
    }

    /// Whether its text is bytes in base64.
    pub fn is_binary(&self) -> bool {
        self.traits.binary
    }
}

/// Methods of [`Provider`] for Toolcell's own crates.
#[ext(ProviderExt)]
pub impl<'a> Provider<'a> {
    fn entry(&self) -> &'a Tool {
        self.entry
    }
}
