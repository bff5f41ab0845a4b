//! What the proxy knows of model families: the format for a model's name, and the quirks of chat templates.

use std::sync::LazyLock;

use regex::RegexSet;

use super::model::Thinking::{self, Always, Never, Off, On};

/// The most bytes of a model's name that are matched, since a client may send a name of any length.
const MAX_NAME: usize = 1024;
/// Each row has a pattern for model names, the format, and when the family's template opens the reasoning block. The
/// first match wins. Patterns list versions, since a family's next version may write calls differently.
const FAMILIES: [(&str, &str, Thinking); 27] = [
    (r"deepseek-?r1", "deepseek", Always),
    (r"deepseek-?(chat-)?v3\.2-exp", "deepseek", Off),
    (r"deepseek-?(chat-)?v3\.2", "deepseek-dsml", Off),
    (r"deepseek-?(chat-)?v3(\.1)?", "deepseek", Off),
    (r"deepseek-?v4(\.?1)?", "deepseek-dsml", On),
    (r"hermes-?(2-pro|3|4)", "hermes", Never),
    (r"nemotron-?3", "qwen3-xml", On),
    (r"qwen-?3-coder", "qwen3-xml", Never),
    (r"qwen-?3\.[568]", "qwen3-xml", On),
    (r"(qwen-?3-(.*-)?thinking|qwq)", "hermes", Always),
    (r"qwen-?(2\.5|3)", "hermes", Never),
    (r"llama-?4", "pythonic", Never),
    (r"llama-?3\.[123]", "llama3-json", Never),
    (r"(mistral|mixtral|ministral|magistral|devstral|codestral)", "mistral", Never),
    (r"glm-?4\.[56]v?", "glm", Never),
    (r"glm-?(4\.7|5(\.\d)?)", "glm", On),
    (r"kimi-?k2\.\d", "kimi-k2", On),
    (r"kimi-?k2", "kimi-k2", Never),
    (r"kimi-?k3", "kimi-k3", On),
    (r"gpt-oss", "harmony", Never),
    (r"minimax-?m2(\.\d)?", "invoke-xml", Always),
    (r"minimax-?m3(\.1)?", "minimax-m3", Off),
    (r"gemma-?4", "gemma4", Off),
    (r"mimo-?v2(\.[0-6])?", "mimo", Never),
    (r"(hy|hunyuan)-?[34]", "hunyuan", Off),
    (r"muse-?(glimmer|spark)", "muse", Never),
    (r"lfm-?2(\.5)?", "lfm2", Never),
];

/// The ways in which a family's chat template differs from most.
#[derive(Clone, Copy)]
pub(super) struct Quirks {
    /// The template refuses a user message directly after a tool's result.
    pub needs_alternating_roles: bool,
    /// The prompt opens the reasoning block only after a tool's result. Elsewhere the model opens it.
    pub opens_reasoning_only_after_tool: bool,
    /// A `reasoning_effort` turns thinking on. Clients send one to any model, so elsewhere it can only turn it off.
    pub effort_enables_thinking: bool,
}

const NO_QUIRKS: Quirks = Quirks {
    needs_alternating_roles: false,
    opens_reasoning_only_after_tool: false,
    effort_enables_thinking: false,
};
/// The formats whose chat templates have quirks.
const QUIRKS: [(&str, Quirks); 3] = [
    ("mistral", Quirks { needs_alternating_roles: true, ..NO_QUIRKS }),
    ("gemma4", Quirks { opens_reasoning_only_after_tool: true, ..NO_QUIRKS }),
    ("hunyuan", Quirks { effort_enables_thinking: true, ..NO_QUIRKS }),
];

pub(super) fn quirks_of(format: Option<&str>) -> Quirks {
    let format = format.unwrap_or_default();
    QUIRKS.iter().find(|(name, _)| name.eq_ignore_ascii_case(format)).map_or(NO_QUIRKS, |(_, quirks)| *quirks)
}

/// Returns a model's format and thinking mode. The name may be a hub's, a file's or a server's, such as
/// `Qwen/Qwen3-8B`, `Qwen3-8B.Q4_K_M.gguf` or `qwen3:8b`.
pub(super) fn family_of(name: &str) -> Option<(&'static str, Thinking)> {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        let whole_words = FAMILIES.map(|(pattern, ..)| format!(r"(^|[-.]){pattern}($|-|\.[a-z])"));
        RegexSet::new(whole_words).expect("the patterns are fixed")
    });
    let name = name
        .get(..name.floor_char_boundary(MAX_NAME))?
        .trim()
        .to_ascii_lowercase()
        .replace(['_', ' ', ':', '@'], "-")
        .replace('\\', "/");
    // A file's own name may say nothing, while its folder's does.
    let found = name.rsplit('/').find_map(|part| PATTERNS.matches(part).into_iter().next())?;
    Some((FAMILIES[found].1, FAMILIES[found].2))
}

#[cfg(test)]
mod tests {
    use super::family_of;

    #[test]
    fn a_name_gives_its_format_and_an_unknown_version_none() {
        for (name, format) in [
            ("Qwen/Qwen3-8B", Some("hermes")),
            ("qwen2.5-coder:7b", Some("hermes")),
            ("unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF:Q4_K_M", Some("qwen3-xml")),
            ("/models/Qwen3.5-27B.Q4_K_M.gguf", Some("qwen3-xml")),
            ("NousResearch/Hermes-3-Llama-3.1-8B", Some("hermes")),
            ("deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", Some("deepseek")),
            ("deepseek-ai/DeepSeek-V3.2-Exp", Some("deepseek")),
            ("deepseek-ai/DeepSeek-V3.2", Some("deepseek-dsml")),
            ("DeepSeek-V4.1-Flash", Some("deepseek-dsml")),
            ("llama3.1:8b", Some("llama3-json")),
            ("google/gemma-4-31B-it", Some("gemma4")),
            ("XiaomiMiMo/MiMo-V2.5", Some("mimo")),
            ("tencent/Hy3-preview", Some("hunyuan")),
            ("MiniMaxAI/MiniMax-M2.5", Some("invoke-xml")),
            ("MiniMaxAI/MiniMax-M3", Some("minimax-m3")),
            ("moonshotai/Kimi-K2.5", Some("kimi-k2")),
            ("kimi_k3", Some("kimi-k3")),
            ("LiquidAI/LFM2.5-8B-A1B", Some("lfm2")),
            ("gemma-3-4b", None),
            ("Qwen1.5-7B", None),
            ("qwen4", None),
            ("DeepSeek-V3.7", None),
            ("glm-4-9b", None),
            ("claude-sonnet-4-5", None),
            ("", None),
        ] {
            assert_eq!(family_of(name).map(|(format, _)| format), format, "{name}");
        }
    }
}
