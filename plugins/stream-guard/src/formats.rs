//! The ways in which models write tool calls. To add one, write a module and list it in [`ALL`].

mod deepseek;
mod glm;
mod harmony;
mod hermes;
mod invoke_xml;
mod kimi_k2;
mod llama3_json;
mod mistral;
mod python_literal;
mod pythonic;
mod qwen3_xml;

use std::pin::Pin;

use crate::scan::Input;
use crate::vet::IdShape;

pub(crate) const ALL: [&Format; 10] = [
    &hermes::FORMAT,
    &qwen3_xml::FORMAT,
    &llama3_json::FORMAT,
    &pythonic::FORMAT,
    &mistral::FORMAT,
    &deepseek::FORMAT,
    &glm::FORMAT,
    &kimi_k2::FORMAT,
    &harmony::FORMAT,
    &invoke_xml::FORMAT,
];

/// Every format's call ends with one of these.
pub(crate) const LAST_CHARACTERS: &str = "}>)]`";

const THINK: (&str, &str) = ("<think>", "</think>");

pub(crate) struct Format {
    pub name: &'static str,
    /// For a model that has written a malformed call.
    pub example: &'static str,
    /// Reads from an opener on. Until it [commits](Input::commit), the opener is taken for text; after that,
    /// None is a call that is malformed or cut off.
    pub read: fn(&Input) -> Reading<'_>,
    pub openers: &'static [&'static str],
    /// Whether `read` is also tried where the content starts.
    pub needs_no_opener: bool,
    /// Pairs of markers that are dropped with what they enclose, if they are in no call.
    pub blocks: &'static [(&'static str, &'static str)],
    /// Other markers that are dropped if they are in no call.
    pub strays: &'static [&'static str],
    pub thinking: &'static [(&'static str, &'static str)],
    pub ids: IdShape,
}

type Reading<'a> = Pin<Box<dyn Future<Output = Option<()>> + 'a>>;

impl Format {
    const USUAL: Self = Self {
        name: "",
        example: "",
        read: |_| Box::pin(async { None }),
        openers: &[],
        needs_no_opener: false,
        blocks: &[],
        strays: &[],
        thinking: &[THINK],
        ids: IdShape::OpenAi,
    };

    /// All that is looked for outside calls.
    pub fn markers(&self) -> impl Iterator<Item = &'static str> {
        let blocks = self.blocks.iter().flat_map(|(open, close)| [open, close]);
        self.openers.iter().chain(blocks).chain(self.strays).copied()
    }

    /// A lone bracket is too common in prose to promise a closing marker.
    pub fn has_closer(&self, marker: &str) -> bool {
        (marker.len() > 1 && self.openers.contains(&marker))
            || self.blocks.iter().any(|(open, _)| *open == marker)
    }
}

pub(crate) fn named(name: &str) -> Result<&'static Format, String> {
    let spelled = name.trim().replace('_', "-");
    ALL.into_iter().find(|format| format.name.eq_ignore_ascii_case(&spelled)).ok_or_else(|| {
        format!("unknown format '{name}'. The formats are {}", ALL.map(|format| format.name).join(", "))
    })
}
