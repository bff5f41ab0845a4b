//! Makes the JSON Schema of a tool's arguments, with as much detail as fits the host's limits.

mod keywords;
mod measure;
mod rewrite;
mod translate;

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;

pub use self::keywords::is_file;
use self::translate::{Detail, Failure, Shared, Translator};
use crate::source::Source;
use crate::tree::Node;

/// The size of the largest schema that the host compiles.
pub const MAX_SIZE: usize = 256 << 10;

/// What is tried, until a schema fits. Leaving detail out only lets more through, and the API checks the rest itself.
const DETAILS: [Detail; 8] = [
    Detail { depth: None, described_depth: usize::MAX },
    Detail { depth: None, described_depth: 1 },
    Detail { depth: Some(6), described_depth: 1 },
    Detail { depth: Some(4), described_depth: 1 },
    Detail { depth: Some(3), described_depth: 1 },
    Detail { depth: Some(2), described_depth: 1 },
    Detail { depth: Some(1), described_depth: 0 },
    Detail { depth: Some(0), described_depth: 0 },
];

/// A property of the schema: a parameter, the body, or a field of the body.
pub struct Argument<'a> {
    pub name: String,
    pub is_required: bool,
    pub is_deprecated: bool,
    pub description: Option<Cow<'a, str>>,
    pub shape: Shape<'a>,
}

pub enum Shape<'a> {
    Schema(&'a Node<'a>),
    /// The schema of a multipart body, whose binary fields are files.
    Multipart(&'a Node<'a>),
    /// The fields of a form in version 2.0.
    Fields(Vec<Argument<'a>>),
    Text,
    /// Text of this media type, such as XML, which the caller writes itself.
    Document(String),
    File,
}

pub struct Schema {
    pub json: Value,
    /// About how many bytes its text has.
    pub size: usize,
    /// The fields of a multipart body that are files.
    pub files: BTreeSet<String>,
}

/// The schema of an object with these properties. It is over `max_size` only if it has no detail left to lose.
pub fn of<'a>(
    source: &Source<'a>,
    arguments: &[Argument<'a>],
    has_parts: bool,
    max_size: usize,
) -> Result<Schema, String> {
    let (mut shared, mut files) = (Shared::default(), BTreeSet::new());
    for detail in DETAILS {
        let max_size = if detail.depth == Some(0) { MAX_SIZE } else { max_size };
        let mut translate = |shared: &mut Shared<'a>| {
            Translator::new(source, detail, max_size, shared, &mut files).arguments(arguments, has_parts)
        };
        let known = shared.len();
        let mut translated = translate(&mut shared);
        // A schema that turned out to be shared was written out at its first use, which a second pass undoes.
        if shared.len() > known {
            translated = translate(&mut shared);
        }
        match translated {
            Ok((json, size)) if measure::fits(&json, size) => return Ok(Schema { json, size, files }),
            Ok(_) | Err(Failure::TooLarge) => {}
            Err(Failure::Broken(why)) => return Err(why),
        }
    }
    Err(format!("its parameters alone are over a schema's limit of {} KiB; shorten them", MAX_SIZE >> 10))
}
