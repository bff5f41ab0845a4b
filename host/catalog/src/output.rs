//! A call's result, with its attachments and usage.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use crate::Usage;
use crate::call_id::CallId;

/// Bytes that travel beside a result, such as an image.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attachment {
    /// For example `image/png`.
    pub media_type: String,
    /// The content.
    pub data: Vec<u8>,
}

/// A call's result. It is kept as the text that the tool wrote, and displays as that text.
#[derive(Clone, Debug)]
pub struct Output {
    pub(crate) json: String,
    pub(crate) usage: Usage,
    pub(crate) call_id: Option<CallId>,
    attachments: Vec<Attachment>,
}

impl Output {
    /// A result that is JSON text already. The caller gets it only once it has been checked.
    pub fn from_json(json: String) -> Self {
        Self { json, usage: Usage::default(), call_id: None, attachments: Vec::new() }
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
        crate::json::value_of(&self.json)
    }

    /// The result as a type of the caller's.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(&self.json)
    }

    /// What came with the result.
    pub fn attachments(&self) -> &[Attachment] {
        &self.attachments
    }

    /// The id under which the audit trail has the call. A result has it once its call has ended.
    pub fn call_id(&self) -> Option<&str> {
        self.call_id.as_ref().map(CallId::as_str)
    }

    /// What the call used.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The bytes that count against the output limit.
    #[doc(hidden)]
    pub fn size(&self) -> u64 {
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
