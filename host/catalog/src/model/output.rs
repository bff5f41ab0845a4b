//! A call's result, with its attachments and usage.

use std::fmt;
use std::sync::Arc;

use easy_ext::ext;
use serde::Deserialize;
use serde_json::Value;

use crate::model::call_id::CallId;
use crate::model::json::value_of;
use crate::model::{Budget, Share, TenantId, Usage};

/// Results up to this size do not count against a budget, since the limit on requests bounds their total.
const UNCOUNTED: usize = 4 << 10;

/// Bytes that travel beside a result, such as an image.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attachment {
    /// The content's media type, such as `image/png`.
    pub media_type: String,
    /// The content.
    pub data: Vec<u8>,
}

/// What an upstream MCP server answered, for passing on to an MCP client unchanged.
#[derive(Clone, Debug)]
pub struct UpstreamContent {
    /// The JSON array of the answer's content blocks.
    pub blocks: String,
    /// Whether the result is the server's structured content, and not the text of its blocks.
    pub is_structured: bool,
}

/// A call's result. The result is kept as the JSON text that the tool wrote, and displays as that text.
#[derive(Clone, Debug)]
pub struct Output {
    pub(crate) json: String,
    pub(crate) usage: Usage,
    pub(crate) call_id: Option<CallId>,
    attachments: Vec<Attachment>,
    upstream: Option<Box<UpstreamContent>>,
    share: Option<Arc<Share>>,
}

impl Output {
    /// Creates a result from JSON text. The dispatcher checks the text before the caller receives it.
    pub fn from_json(json: String) -> Self {
        Self {
            json,
            usage: Usage::default(),
            call_id: None,
            attachments: Vec::new(),
            upstream: None,
            share: None,
        }
    }

    /// Adds an attachment.
    pub fn with_attachment(mut self, media_type: impl Into<String>, data: Vec<u8>) -> Self {
        self.attachments.push(Attachment { media_type: media_type.into(), data });
        self
    }

    /// The result as JSON text.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// The result as a JSON value.
    pub fn value(&self) -> Value {
        value_of(&self.json)
    }

    /// Deserialises the result into a `T`.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(&self.json)
    }

    /// The attachments that came with the result.
    pub fn attachments(&self) -> &[Attachment] {
        &self.attachments
    }

    /// The call's id in the audit trail. The id is set once the call has ended.
    pub fn call_id(&self) -> Option<&str> {
        self.call_id.as_ref().map(CallId::as_str)
    }

    /// What the call used.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub(crate) fn count_against(&mut self, budget: &Arc<Budget>, tenant: &TenantId) {
        let held = self.size() as usize + self.upstream.as_ref().map_or(0, |it| it.blocks.len());
        if held > UNCOUNTED {
            self.json.shrink_to_fit();
            let mut share = budget.share(tenant);
            share.set(held);
            self.share = Some(Arc::new(share));
        }
    }
}

/// Methods of [`Output`] for Toolcell's own crates.
#[ext(OutputExt)]
pub impl Output {
    /// Attaches an upstream server's answer. Its blocks repeat the result and the attachments, so they do not count
    /// against the output limit.
    fn with_upstream_content(self, content: UpstreamContent) -> Self {
        Self { upstream: Some(Box::new(content)), ..self }
    }

    /// The upstream MCP server's answer, if the result came from one.
    fn upstream_content(&self) -> Option<&UpstreamContent> {
        self.upstream.as_deref()
    }

    /// The bytes that count against the output limit.
    fn size(&self) -> u64 {
        let attached =
            self.attachments.iter().map(|it| size_of_val(it) + it.media_type.len() + it.data.len());
        (self.json.len() + attached.sum::<usize>()) as u64
    }
}

impl From<Value> for Output {
    fn from(value: Value) -> Self {
        Self::from_json(value.to_string())
    }
}

impl PartialEq<Value> for Output {
    fn eq(&self, other: &Value) -> bool {
        self.value() == *other
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.json)
    }
}
