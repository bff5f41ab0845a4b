//! Interprets an upstream's `finish_reason`.

/// The reasons with which servers say that the model has ended its answer itself.
const WHOLE: [&str; 8] =
    ["stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn", "tool_use"];
/// The reasons with which servers say that an answer has run out of tokens.
const LENGTH: [&str; 3] = ["length", "model_length", "max_tokens"];

/// An unknown reason counts as cut off, so that no call is released that may be incomplete.
pub(super) fn is_cut_off(reason: &str) -> bool {
    !WHOLE.iter().any(|whole| whole.eq_ignore_ascii_case(reason))
}

pub(super) fn is_length(reason: &str) -> bool {
    LENGTH.iter().any(|length| length.eq_ignore_ascii_case(reason))
}
