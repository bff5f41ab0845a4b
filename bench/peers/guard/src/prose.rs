//! Responses that yield no call: prose, and a call that the guard must hold until it knows that it is not meant.

use anyhow::{Result, ensure};
use toolcell::{Scope, StreamEvent};

use crate::sides;
use crate::work::{FORMATS, chunks_of, code};

const PARAGRAPH: &str = "The tide turns twice a day, and the table for `Bristol` (see below) gives both times. \
    High water is at 6:40, so leave the harbour an hour before that.\n\n";

/// Writes a response of about that many bytes, in the format `hermes`.
type Write = fn(usize) -> String;

pub const KINDS: [(&str, Write); 3] = [
    ("Prose", |bytes| PARAGRAPH.chars().cycle().take(bytes).collect()),
    ("A call in a fence", |bytes| format!("I will not run this:\n```\n{}\n```\nShall I?", call(bytes))),
    ("A call in reasoning", |bytes| format!("<think>Perhaps {} No.</think>Shall I?", call(bytes))),
];

fn call(bytes: usize) -> String {
    (FORMATS[0].write)(&code(bytes))
}

pub struct Prose {
    pub chunks: Vec<String>,
    /// The reasoning, and then the content.
    said: String,
}

impl Prose {
    pub fn new(text: &str) -> Self {
        Self { chunks: chunks_of(text), said: text.replace("<think>", "").replace("</think>", "") }
    }

    pub async fn read(&self, scope: &Scope, mode: &str) -> Result<()> {
        let mut said = String::new();
        let take = |event| {
            if let StreamEvent::Content(text) | StreamEvent::Reasoning(text) = event {
                said.push_str(&text);
            }
        };
        sides::guard(scope, FORMATS[0].name, mode, &self.chunks, take).await?;
        ensure!(said == self.said, "the guard misread the text: {said:.200}");
        Ok(())
    }
}
