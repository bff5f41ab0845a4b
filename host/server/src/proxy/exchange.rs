//! Serves one request: asks the model, and asks again after a call that is rejected or missing, or a round of tools.

use serde_json::{Value, json};
use tokio::sync::mpsc;
use toolcell::{CallOptions, Catalog};

use super::agent::{Agent, AgentCall};
use super::choice::Choice;
use super::chunk_writer::{ChunkWriter, ExchangeEvent};
use super::relay::relay;
use super::request::{Request, TurnRequest};
use super::retry::{self, RejectedCall};
use super::turn::{Outcome, Turn};
use super::{ChatError, Object, finish, object};

pub(crate) struct Exchange {
    request: Request,
    agent: Agent,
    chunk_writer: ChunkWriter,
}

impl Exchange {
    pub fn new(
        request: Request,
        catalog: Catalog,
        options: CallOptions,
        sender: mpsc::Sender<ExchangeEvent>,
    ) -> Self {
        Self { request, agent: Agent::new(catalog, options), chunk_writer: ChunkWriter::new(sender) }
    }

    pub async fn run(mut self) -> Result<(), ChatError> {
        self.serve().await.map_err(|mut error| {
            error.log(self.agent.catalog.scope().tenant().as_str());
            error.had_effects = self.agent.had_effects();
            error
        })
    }

    async fn serve(&mut self) -> Result<(), ChatError> {
        if self.request.model.agent {
            self.agent.add_tools_and_context(&mut self.request).await;
        }
        let mut choices =
            Vec::from_iter((0..self.request.choices).map(|index| Choice { index, ..Choice::default() }));
        let answered = self.ask(&mut choices).await?;
        for choice in &mut choices[..answered] {
            while self.prepare_next_turn(choice).await {
                self.ask(std::slice::from_mut(choice)).await?;
            }
            let end = self.end_of(choice).await;
            if choice.index + 1 < answered {
                self.chunk_writer.send(choice.index, json!({}), end).await;
            } else {
                self.chunk_writer.close(choice.index, end, self.request.wants_usage).await;
            }
        }
        Ok(())
    }

    /// Sends one request to the upstream, for choices whose conversations are the same so far. Returns how many choices
    /// the upstream answered, since not every server supports `n`.
    async fn ask(&mut self, choices: &mut [Choice]) -> Result<usize, ChatError> {
        let Self { request, agent, chunk_writer, .. } = self;
        let model = &request.model;
        let Choice { later_messages, retries, rounds, .. } = &choices[0];
        let tool_choice = match &request.tool_choice {
            _ if *rounds == model.rounds => Some("none".into()),
            // A call that is forced in every round would never let the model answer.
            Some(forced) if *rounds > 0 => {
                Some(if forced["type"] == "allowed_tools" { forced.clone() } else { "auto".into() })
            }
            choice => choice.clone(),
        };
        let turn_request = TurnRequest { later_messages, tool_choice, choices: choices.len() };
        let options = request.guard_options(&turn_request);
        let mut turns = Vec::new();
        for _ in 0..turn_request.choices {
            turns.push(Turn::new(
                agent.guard(options.clone()).await?,
                model,
                agent,
                *retries < model.retries,
            ));
        }
        let answer = request.upstream.ask(request.body_for(&turn_request)).await?;
        if later_messages.is_empty() {
            chunk_writer.accept().await;
        }
        for choice in &mut *choices {
            choice.visible_content.begin_answer(choice.retries > 0, choice.demanded(request).is_some());
        }
        let answered = relay(answer, &mut turns, choices, chunk_writer, model).await?;
        chunk_writer.end_answer(request.is_translated);
        for (choice, turn) in choices.iter_mut().zip(turns) {
            choice.has_sent_calls = turn.has_sent_calls();
            choice.outcome = turn.outcome;
        }
        Ok(answered)
    }

    /// Runs the agent's calls, and tells the model what was wrong with its answer. Returns false if the choice has
    /// ended.
    async fn prepare_next_turn(&mut self, choice: &mut Choice) -> bool {
        // If the client got a call, the agent's calls are not run: the client's next request would lack their results.
        if choice.has_sent_calls || choice.outcome.was_cut_off() {
            return false;
        }
        let Outcome { agent_calls, rejection, stop, .. } = &choice.outcome;
        if agent_calls.is_empty() && rejection.is_none() {
            let may_retry = stop.is_none() && choice.retries < self.request.model.retries;
            let Some(tool) = choice.demanded(&self.request).filter(|_| may_retry) else { return false };
            choice.later_messages.extend([assistant_message(&choice.outcome, None), retry::demand(&tool)]);
            choice.retries += 1;
            return true;
        }
        if agent_calls.is_empty() {
            choice.retries += 1;
        } else if choice.rounds == self.request.model.rounds {
            return false;
        } else {
            choice.rounds += 1;
            choice.retries = 0;
        }
        choice.flush(&mut self.chunk_writer).await;
        let Outcome { agent_calls, rejection, .. } = &choice.outcome;
        let shown = rejection.as_deref().map(retry::rejected_call);
        choice.later_messages.push(assistant_message(&choice.outcome, shown.as_ref()));
        for call in agent_calls {
            choice.later_messages.push(self.agent.run(call).await);
        }
        if let (Some(rejection), Some(shown)) = (rejection, &shown) {
            choice.later_messages.push(retry::correction(rejection, shown));
        }
        true
    }

    /// Sends the hint or the notice of a missing call, and returns the fields of the choice's last chunk.
    async fn end_of(&mut self, choice: &mut Choice) -> Object {
        choice.flush(&mut self.chunk_writer).await;
        let outcome = &choice.outcome;
        let has_no_call = !choice.has_sent_calls && outcome.stop.is_none() && !outcome.was_cut_off();
        let mut notice = outcome.hint.clone().filter(|_| self.request.model.hints);
        if let Some(tool) = choice.demanded(&self.request).filter(|_| has_no_call) {
            notice = Some(format!(
                "Tool call missing: tool_choice demands a call to {tool}, and the model made none"
            ));
            choice.outcome.stop = Some("no_call".to_owned());
        }
        if let Some(notice) = notice {
            choice
                .send(
                    &mut self.chunk_writer,
                    json!({"content": choice.outcome.paragraph(&notice)}),
                    Object::new(),
                )
                .await;
        }
        let outcome @ Outcome { stop, hint, finish_reason, .. } = &choice.outcome;
        let is_out_of_rounds = choice.rounds == self.request.model.rounds && stop.is_some();
        let reason = match finish_reason.as_deref() {
            Some(reason) if finish::is_length(reason) => "length",
            Some(reason) if outcome.was_cut_off() => reason,
            // Clients of the translated APIs would drop the calls of an answer that ends with `length`.
            _ if outcome.client_calls > 0 && self.request.is_translated => "tool_calls",
            _ if stop.as_deref() == Some("truncated") || is_out_of_rounds => "length",
            _ if outcome.client_calls > 0 => "tool_calls",
            _ => "stop",
        };
        let mut end = object(json!({"finish_reason": reason}));
        if stop.is_some() || hint.is_some() {
            end.insert("toolcell".into(), json!({"stop": stop, "hint": hint}));
        }
        end
    }
}

/// The model's answer as a message of the conversation, with the call that was rejected.
fn assistant_message(outcome: &Outcome, rejected: Option<&RejectedCall>) -> Value {
    let mut content = outcome.content.clone();
    let mut calls = Vec::from_iter(&outcome.agent_calls);
    match rejected {
        Some(RejectedCall::Call(call)) => calls.push(call),
        Some(RejectedCall::Text(text)) => content.push_str(text),
        None => {}
    }
    let mut message = json!({"role": "assistant", "content": content});
    if !calls.is_empty() {
        message["tool_calls"] = calls.into_iter().map(AgentCall::to_json).collect();
        // Some servers refuse a call without the reasoning that led to it.
        if !outcome.reasoning.is_empty() {
            message[outcome.reasoning_key()] = outcome.reasoning.as_str().into();
        }
    }
    message
}
