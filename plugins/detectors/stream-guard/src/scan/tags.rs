//! The tags of the formats whose values are raw text, and the names and keys in them.

use super::Input;
use super::section::Section;

/// Bounds the attributes that are read after a name or key. No format's tag has this many.
const MAX_ATTRIBUTES: usize = 4;

/// How a format writes calls. Each list has the spellings of one tag.
#[derive(Clone, Copy)]
pub(crate) struct Tags<'a> {
    pub section: Section<'a>,
    /// Whether each call has a section of its own, so that more calls may follow a section's closer.
    pub wraps_each_call: bool,
    pub name: Label<'a>,
    /// The markers that a call may have between its name and its parameters.
    pub after_name: &'a [&'a str],
    pub parameter_opens: &'a [&'a str],
    pub key: Label<'a>,
    /// Whether a line break at each end of a value is layout.
    pub pads_values: bool,
    pub value_ends: &'a [&'a str],
    /// The markers around a JSON object that a call may have in place of its parameters.
    pub object: Option<(&'a str, &'a str)>,
    pub call_ends: &'a [&'a str],
}

/// How a name or a key is written after its tag's opener.
#[derive(Clone, Copy)]
pub(crate) enum Label<'a> {
    /// The label is plain text, followed by these tags.
    Bare(&'a [&'a str]),
    /// The label is the value of an attribute. More attributes may follow, up to `end`.
    Attribute { end: &'a str, has_entities: bool },
}

/// The type that a parameter's tag declares for its value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WireType {
    Unspecified,
    Text,
    Json,
}

impl Label<'_> {
    pub const XML: Self = Self::Attribute { end: ">", has_entities: false };

    async fn read(self, input: &Input, is_name: bool) -> Option<(String, WireType)> {
        match self {
            Self::Bare(tags) => {
                let text = if is_name {
                    input.skip_space().await;
                    let name = input.name("<>{").await?;
                    // A name at the very end of the output may have been cut.
                    input.peek().await.map(|_| name)?
                } else {
                    input.short_text(|it| !matches!(it, '\n' | '<') && !tags[0].starts_with(it)).await?
                };
                for tag in tags {
                    input.expect(tag).await?;
                }
                Some((text.trim().to_owned(), WireType::Unspecified))
            }
            Self::Attribute { end, has_entities } => {
                let text = attribute_value(input).await?;
                let wire_type = further_attributes(input, end).await?;
                let text =
                    if has_entities { text.replace("&quot;", "\"").replace("&amp;", "&") } else { text };
                Some((text.trim().to_owned(), wire_type))
            }
        }
    }
}

impl Tags<'_> {
    pub const DEFAULT: Self = Self {
        section: Section { opens: &[], call_opens: &[], closes: &[] },
        wraps_each_call: false,
        name: Label::XML,
        after_name: &[],
        parameter_opens: &[],
        key: Label::XML,
        pads_values: false,
        value_ends: &[],
        object: None,
        call_ends: &[],
    };

    /// Reads from a call's opener to its parameters.
    pub async fn read_name(&self, input: &Input) -> Option<String> {
        let (name, _) = self.name.read(input, true).await?;
        if !self.after_name.is_empty() {
            input.close(self.after_name).await;
        }
        Some(name)
    }

    /// Like [`read_name`](Self::read_name), but fails unless a parameter or the end of the call comes next.
    pub async fn read_head(&self, input: &Input) -> Option<String> {
        let name = self.read_name(input).await?;
        let next = async {
            input.expect_any(self.parameter_opens).await.is_some()
                || input.expect_any(self.call_ends).await.is_some()
                || self.sees_object(input).await
        };
        input.ahead(next).await.then_some(name)
    }

    /// Reads the start of a call, with or without a section's opener, and returns the tool's name.
    pub(super) async fn read_start(&self, input: &Input) -> Option<String> {
        input.expect_any(self.section.opens).await;
        input.expect_any(self.section.call_opens).await?;
        self.read_head(input).await
    }

    /// Reads from a parameter's opener to its value.
    pub(super) async fn read_key(&self, input: &Input) -> Option<(String, WireType)> {
        self.key.read(input, false).await
    }

    pub(super) async fn sees_object(&self, input: &Input) -> bool {
        let Some((open, _)) = self.object else { return false };
        input.ahead(async { input.expect(open).await.is_some() && input.expect("{").await.is_some() }).await
    }
}

/// Reads a value in double quotes, in single quotes or in none.
async fn attribute_value(input: &Input) -> Option<String> {
    let Some(quote) = input.expect_any(&["\"", "'"]).await else { return input.name("<>").await };
    let value = input.short_text(|it| !matches!(it, '\n' | '<') && !quote.starts_with(it)).await?;
    input.eat(quote).await.then_some(value)
}

async fn further_attributes(input: &Input, end: &str) -> Option<WireType> {
    let mut wire_type = WireType::Unspecified;
    for _ in 0..MAX_ATTRIBUTES {
        if input.expect(end).await.is_some() {
            return Some(wire_type);
        }
        let name = input.name("=<>").await?;
        input.expect("=").await?;
        wire_type = match (&*name, &*attribute_value(input).await?) {
            ("string", "true") | ("type", "string") => WireType::Text,
            ("string", "false") | ("type", _) => WireType::Json,
            _ => wire_type,
        };
    }
    None
}
