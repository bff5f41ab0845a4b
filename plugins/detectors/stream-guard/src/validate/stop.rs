//! Why the guard ends a response, and how it tells the model so.

use super::clip;

pub(super) enum Stop {
    Rejected(String),
    Truncated,
    Duplicate,
    /// The limit on calls in a row to one tool, which has been reached.
    SameName(usize),
    /// The limit on the number of calls, which has been reached.
    CallCap(usize),
}

impl Stop {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Rejected(_) => "rejected",
            Self::Truncated => "truncated",
            Self::Duplicate => "duplicate",
            Self::SameName(_) => "same_name",
            Self::CallCap(_) => "call_cap",
        }
    }

    /// The text for the model, which would otherwise take a dropped call for one that has run.
    pub fn message(&self, tool: Option<&str>) -> String {
        let call = tool.map_or_else(|| "a call".to_owned(), |tool| format!("the call to '{}'", clip(tool)));
        match self {
            Self::Rejected(why) => format!("Tool call rejected: {why}"),
            Self::Truncated => {
                format!("Tool call dropped: the output ended inside {call}, so it was not run")
            }
            Self::Duplicate => {
                format!(
                    "Tool call dropped: {call} repeats an earlier one, so neither it nor any later call was run"
                )
            }
            Self::SameName(limit) => format!(
                "Tool calls stopped: the limit on calls in a row to one tool is {limit}, so any later call was dropped and \
                 not run"
            ),
            Self::CallCap(limit) => format!(
                "Tool call dropped: the limit on calls in one answer is {limit}, so neither {call} nor any later one was run"
            ),
        }
    }
}
