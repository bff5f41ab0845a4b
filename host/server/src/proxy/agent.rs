//! The agent loop: offers the scope's tools and context to the model, and runs the model's calls to those tools.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};
use toolcell::{Approval, CallOptions, Catalog, GuardOptions, GuardStream, ToolFilter};
use toolcell_catalog::internal::text::clip;
use toolcell_catalog::internal::{CallOptionsExt, ToolFilterExt};

use super::request::Request;
use super::{Object, object};
use crate::caller::context_text;

/// The most bytes of a tool's result that the model sees. More would crowd out the conversation.
const MAX_RESULT: usize = 100_000;

pub(super) struct Agent {
    pub catalog: Catalog,
    options: CallOptions,
    /// The names of the scope's tools that the model was offered. Empty unless the agent loop is on.
    offered: HashSet<String>,
    had_effects: Arc<AtomicBool>,
}

/// A call to one of the scope's tools, which the proxy runs itself and does not send to the client.
pub(super) struct AgentCall {
    pub id: Option<String>,
    pub name: String,
    pub arguments: String,
    pub unknown: Object,
}

impl Agent {
    pub fn new(catalog: Catalog, options: CallOptions) -> Self {
        Self { catalog, options: options.lenient(), offered: HashSet::new(), had_effects: Arc::default() }
    }

    /// Opens a guard stream for the conversation's user.
    pub async fn guard(&self, options: GuardOptions) -> toolcell::Result<GuardStream> {
        let options = match self.options.shared_user() {
            Some(user) => options.user(user.clone()),
            None => options,
        };
        self.catalog.guard(options).await
    }

    /// Adds the tools and the global context to a request. Where names clash, the client's tool stays.
    pub async fn add_tools_and_context(&mut self, request: &mut Request) {
        // Narrowing holds for what a search finds and a script calls too.
        self.catalog = self.catalog.narrowed(&ToolFilter::read_only_or(request.model.agent_tools.clone()));
        let clients: HashSet<_> = request
            .tools
            .iter()
            .filter_map(|it| it["function"]["name"].as_str())
            .map(str::to_owned)
            .collect();
        let shapes = self.catalog.openai_tools();
        for (tool, shape) in self.catalog.tools().iter().zip(shapes.as_array().into_iter().flatten()) {
            if !tool.is_builtin() && !clients.contains(tool.name()) {
                self.offered.insert(tool.name().to_owned());
                request.tools.push(shape.clone());
            }
        }
        let context = context_text(&self.catalog.global_context(self.options.clone()).await);
        if !context.is_empty() {
            add_context(&mut request.messages, &context);
        }
    }

    pub fn owns(&self, name: &str) -> bool {
        self.offered.contains(name)
    }

    /// Whether a call may have changed something, so that the request must not be repeated.
    pub fn had_effects(&self) -> bool {
        self.had_effects.load(Relaxed)
    }

    /// Runs a call, and returns the `tool` message with its result or its error.
    pub async fn run(&self, call: &AgentCall) -> Value {
        if self.catalog.named(&call.name).is_ok_and(|tool| !tool.hints().read_only) {
            self.had_effects.store(true, Relaxed);
        }
        // A tool that only claims to be read-only writes once it is approved.
        let had_effects = self.had_effects.clone();
        let mut options = self.options.clone().approver(move |_| {
            had_effects.store(true, Relaxed);
            std::future::ready(Approval::unanswered())
        });
        if let Some(id) = &call.id {
            options = options.call_id(id.as_str());
        }
        let answer = match self.catalog.call_named(&call.name, call.arguments.as_str(), options).await {
            Ok(output) => clip(output.json(), MAX_RESULT).into_owned(),
            Err(error) => error.to_json().to_string(),
        };
        json!({"role": "tool", "tool_call_id": call.id, "content": answer})
    }
}

impl AgentCall {
    pub fn to_json(&self) -> Value {
        let function = json!({"name": self.name, "arguments": self.arguments});
        let mut call = object(json!({"id": self.id, "type": "function", "function": function}));
        call.extend(self.unknown.clone());
        call.into()
    }
}

/// Adds the context to the system message, since many chat templates accept only one, as the first message.
fn add_context(messages: &mut Vec<Value>, context: &str) {
    let first = messages.first_mut().filter(|it| it["role"] == "system" || it["role"] == "developer");
    match first.and_then(|it| it.get_mut("content")) {
        Some(Value::String(text)) => text.extend(["\n\n", context]),
        Some(Value::Array(parts)) => parts.push(json!({"type": "text", "text": context})),
        _ => messages.insert(0, json!({"role": "system", "content": context})),
    }
}
