//! The program's own functions, as tools, the hook and approvers. Each is run by asking the call's [`Caller`].

use serde::Deserialize;
use serde_json::{Value, json};
use toolcell::{Approval, Call, Decision, Error, ErrorKind, Hints, Limits, Output, Result, Tool};
use toolcell_catalog::internal::{ApprovalExt, approval_question};

use crate::Answer;
use crate::call::Seconds;
use crate::mailbox::Caller;

/// Who decided, in the audit trail, if an approver does not say.
const UNNAMED: &str = "host";

/// A function of the program, described as a tool.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolDescription {
    plugin: String,
    name: String,
    #[serde(default)]
    description: String,
    parameters: Option<Value>,
    result: Option<Value>,
    #[serde(default)]
    hints: Hints,
    #[serde(default)]
    needs_approval: bool,
    timeout: Option<Seconds>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum HookAnswer {
    Plain(bool),
    Reason(String),
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum ApproverAnswer {
    Nobody,
    Plain(bool),
    Named {
        granted: bool,
        by: Option<String>,
        #[serde(default, alias = "forScript")]
        for_script: bool,
    },
}

impl ToolDescription {
    /// Makes the tool that the program knows by this index.
    pub fn into_tool(self, index: usize) -> Result<Tool> {
        let mut limits = Limits::default();
        (limits.memory, limits.timeout) = (0, self.timeout.map_or(limits.timeout, |it| it.0));
        let mut tool = Tool::builder(&self.plugin, &self.name)
            .description(self.description)
            .hints(self.hints)
            .limits(limits);
        if let Some(schema) = self.parameters {
            tool = tool.parameters(schema);
        }
        if let Some(schema) = self.result {
            tool = tool.result(schema);
        }
        if self.needs_approval {
            tool = tool.needs_approval();
        }
        tool.run(move |call: Call| async move {
            match ask(&call, json!(index), None).await {
                Answer::Returned(json) => Ok(Output::from_json(json)),
                Answer::Refused(message) => Err(Error::tool(message)),
                Answer::Crashed => {
                    let message =
                        format!("the host's function behind '{}' failed; see its log", call.tool().name());
                    Err(Error::new(ErrorKind::Internal, message))
                }
            }
        })
    }
}

/// Only a plain yes allows a call, so that a hook which forgets to answer lets nothing through.
pub(crate) async fn hook(call: Call) -> Decision {
    let name = call.tool().name();
    Decision::Deny(match ask(&call, json!("hook"), None).await {
        Answer::Returned(json) => match serde_json::from_str(&json) {
            Ok(HookAnswer::Plain(true)) => return Decision::Allow,
            Ok(HookAnswer::Plain(false)) => format!("the host does not allow this call of '{name}'"),
            Ok(HookAnswer::Reason(reason)) => reason,
            Err(_) => format!(
                "'{name}' has not run, since the host's hook must return true, false or a reason to deny"
            ),
        },
        Answer::Refused(reason) => reason,
        Answer::Crashed => format!("'{name}' has not run, since the host's hook failed; see its log"),
    })
}

/// Asks the program's approver of this name: the runtime's, or a call's own.
pub(crate) async fn approver(call: Call, function: &str) -> Approval {
    let denied = |why: &str| {
        Error::new(
            ErrorKind::Denied,
            format!("'{}' has not run, since the host's approver {why}", call.tool().name()),
        )
        .into()
    };
    match ask(&call, json!(function), Some(approval_question(&call))).await {
        Answer::Returned(json) => match serde_json::from_str(&json) {
            Ok(ApproverAnswer::Nobody) => Approval::unanswered(),
            Ok(ApproverAnswer::Plain(granted)) => Approval::decided(granted, UNNAMED.to_owned(), None),
            Ok(ApproverAnswer::Named { granted, by, for_script }) => {
                Approval::decided(granted, by.unwrap_or(UNNAMED.to_owned()), None).for_script(for_script)
            }
            Err(_) => denied("must return true, false, an approval or nothing"),
        },
        Answer::Refused(reason) => Error::new(ErrorKind::Denied, reason).into(),
        Answer::Crashed => denied("failed; see its log"),
    }
}

/// Puts `{"function", "call", "arguments"}` to the call's caller. The arguments stay text, so numbers keep their digits.
async fn ask(call: &Call, function: Value, question: Option<String>) -> Answer {
    let Some(caller) = call.data::<Caller>() else { return Answer::Crashed };
    let (tool, scope) = (call.tool(), call.scope());
    let described = json!({
        "tenant": scope.tenant().as_str(),
        "env": scope.env().as_str(),
        "user": call.user(),
        "session": call.session(),
        "call_id": call.call_id(),
        "name": tool.name(),
        "plugin": tool.id().plugin(),
        "operation": tool.id().operation(),
        "read_only": tool.hints().read_only,
        "is_nested": call.is_nested(),
        "question": question,
    });
    caller
        .ask(json!({"function": function, "call": described, "arguments": call.arguments_json()}).to_string())
        .await
}
