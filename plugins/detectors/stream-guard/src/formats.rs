//! The ways in which models write tool calls. To add one, write a module and list it in [`ALL`].

mod deepseek;
mod deepseek_dsml;
mod gemma4;
mod glm;
mod harmony;
mod hermes;
mod hunyuan;
mod invoke_xml;
mod kimi_k2;
mod kimi_k3;
mod lfm2;
mod llama3_json;
mod mimo;
mod minimax_m3;
mod mistral;
mod muse;
mod pythonic;
mod qwen3_xml;

use crate::scan::Format;

pub(crate) const ALL: [&Format; 18] = [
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
    &deepseek_dsml::FORMAT,
    &gemma4::FORMAT,
    &mimo::FORMAT,
    &hunyuan::FORMAT,
    &minimax_m3::FORMAT,
    &kimi_k3::FORMAT,
    &muse::FORMAT,
    &lfm2::FORMAT,
];

/// Every format's call ends with one of these.
pub(crate) const LAST_CHARACTERS: &str = "}>)]`";

pub(crate) fn named(name: &str) -> Result<&'static Format, String> {
    let normalized = name.trim().replace('_', "-");
    ALL.into_iter().find(|format| format.name.eq_ignore_ascii_case(&normalized)).ok_or_else(|| {
        format!("unknown format '{name}'. The formats are {}", ALL.map(|format| format.name).join(", "))
    })
}
