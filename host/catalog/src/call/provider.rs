//! Context providers: entries of a catalog that return text for a prompt.

use easy_ext::ext;

use crate::call::Tool;
use crate::model::Digest;
use crate::schema::ProviderDescriptor;

/// A named source of text for a model's prompt. [`Catalog::provide`](crate::Catalog::provide) reads it.
#[derive(Clone, Copy, Debug)]
pub struct Provider<'a> {
    pub(crate) entry: &'a Tool,
    pub(crate) descriptor: &'a ProviderDescriptor,
}

impl<'a> Provider<'a> {
    /// The provider's name in the catalog, such as `notes__index`.
    pub fn name(&self) -> &'a str {
        self.entry.name()
    }

    /// The plugin that exports the provider.
    pub fn plugin(&self) -> &'a str {
        self.entry.id().plugin()
    }

    /// The hash of the plugin's component.
    pub fn digest(&self) -> Option<Digest> {
        self.entry.digest()
    }

    /// Describes the text that the provider returns.
    pub fn description(&self) -> &'a str {
        self.entry.description()
    }

    /// Whether the provider's text belongs in every prompt. Other providers are read on request.
    pub fn is_global(&self) -> bool {
        self.descriptor.global
    }

    /// The URI that the provider asks to have as an MCP resource. Each `{part}` is a member of the request.
    pub fn uri(&self) -> Option<&'a str> {
        self.descriptor.uri.as_deref()
    }

    /// The media type of the provider's content, such as `text/markdown`.
    pub fn media_type(&self) -> &'a str {
        let default = if self.is_binary() { "application/octet-stream" } else { "text/plain" };
        self.descriptor.media_type.as_deref().unwrap_or(default)
    }

    /// Whether the provider's text is bytes in base64.
    pub fn is_binary(&self) -> bool {
        self.descriptor.binary
    }
}

/// Methods of [`Provider`] for Toolcell's own crates.
#[ext(ProviderExt)]
pub impl<'a> Provider<'a> {
    /// The catalog entry through which the provider is called.
    fn entry(&self) -> &'a Tool {
        self.entry
    }
}
