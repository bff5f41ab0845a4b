//! Serves one request: asks the model, and asks again after a call that is rejected or missing, or a round of tools.

use serde_json::{Value, json};
use tokio::sync::mpsc;
use toolcell::{CallOptions, Catalog};

use super::agent::{Agent, OwnCall};
use super::outlet::{Outlet, Piece};
use super::preamble::Preamble;
use super::relay::relay;
use super::request::{Question, Request};
use super::retry::{self, Shown};
use super::turn::{Outcome, Turn};
use super::{ChatError, Object, finish, object};

pub(crate) struct Exchange {
    request: Request,
    agent: Agent,
    outlet: Outlet,
    had_effects: bool,
}

/// One of the client's choices, over all of its turns.
#[derive(Default)]
pub(super) struct Choice {
    index: usize,
    later_messages: Vec<Value>,
    /// Since the last round.
    retries: u64,
    rounds: u64,
    preamble: Preamble,
    outcome: Outcome,
    has_sent_calls: bool,
}

impl Exchange {
    pub fn new(
        request: Request,
        catalog: Catalog,
        options: CallOptions,
        sender: mpsc::Sender<Piece>,
    ) -> Self {
        Self { request, agent: Agent::new(catalog, options), outlet: Outlet::new(sender), had_effects: false }
    }

    pub async fn run(mut self) -> Result<(), ChatError> {
        self.serve().await.map_err(|mut error| {
            error.log(self.agent.catalog.scope().tenant().as_str());
            error.had_effects = self.had_effects;
            error
        })
    }

    async fn serve(&mut self) -> Result<(), ChatError> {
        if self.request.model.agent {
            self.agent.equip(&mut self.request).await;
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
                self.outlet.send(choice.index, json!({}), end).await;
            } else {
                self.outlet.close(choice.index, end, self.request.wants_usage).await;
            }
        }
        Ok(())
    }

    /// Asks one question for choices that are all at the same point. Gives how many the server has answered, since
    /// not every server knows `n`.
    async fn ask(&mut self, choices: &mut [Choice]) -> Result<usize, ChatError> {
        let Self { request, agent, outlet, .. } = self;
        let (model, Choice { later_messages, retries, rounds, .. }) = (&request.model, &choices[0]);
        let tool_choice = match &request.tool_choice {
            _ if *rounds == model.rounds => Some("none".into()),
            // A call that is forced in every round would never let the model answer.
            Some(forced) if *rounds > 0 => {
                Some(if forced["type"] == "allowed_tools" { forced.clone() } else { "auto".into() })
            }
            choice => choice.clone(),
        };
        let question = Question { later_messages, tool_choice, choices: choices.len() };
        let (options, mut turns) = (request.guard_options(&question), Vec::new());
        for _ in 0..question.choices {
            turns.push(Turn::new(
                agent.catalog.guard(options.clone()).await?,
                model,
                agent,
                *retries < model.retries,
            ));
        }
        let answer = request.upstream.ask(request.body_for(&question)).await?;
        if later_messages.is_empty() {
            outlet.accept().await;
        }
        for choice in &mut *choices {
            choice.preamble.begin_answer(choice.retries > 0, choice.demanded(request).is_some());
        }
        let answered = relay(answer, &mut turns, choices, outlet, model).await?;
        outlet.end_answer(request.is_translated);
        for (choice, turn) in choices.iter_mut().zip(turns) {
            (choice.has_sent_calls, choice.outcome) = (turn.has_sent_calls(), turn.outcome);
        }
        Ok(answered)
    }

    /// Runs the calls that are the proxy's, and tells the model what was wrong. False if the choice has ended.
    async fn prepare_next_turn(&mut self, choice: &mut Choice) -> bool {
        // The client's next request would lack these results, so beside a call of the client's, none is run.
        if choice.has_sent_calls || choice.outcome.was_cut_off() {
            return false;
        }
        let Outcome { own_calls, rejection, stop, .. } = &choice.outcome;
        if own_calls.is_empty() && rejection.is_none() {
            let may_retry = stop.is_none() && choice.retries < self.request.model.retries;
            let Some(tool) = choice.demanded(&self.request).filter(|_| may_retry) else { return false };
            choice.later_messages.extend([said(&choice.outcome, None), retry::demand(&tool)]);
            choice.retries += 1;
            return true;
        }
        if own_calls.is_empty() {
            choice.retries += 1;
        } else if choice.rounds == self.request.model.rounds {
            return false;
        } else {
            (choice.rounds, choice.retries) = (choice.rounds + 1, 0);
        }
        choice.flush(&mut self.outlet).await;
        let Outcome { own_calls, rejection, .. } = &choice.outcome;
        let shown = rejection.as_deref().map(retry::shown);
        choice.later_messages.push(said(&choice.outcome, shown.as_ref()));
        for call in own_calls {
            self.had_effects |= self.agent.has_effects(call);
            choice.later_messages.push(self.agent.run(call).await);
        }
        choice
            .later_messages
            .extend(rejection.as_ref().zip(shown).map(|(it, shown)| retry::correction(it, &shown)));
        true
    }

    /// Shows the hint, and gives what the choice's last chunk says.
    async fn end_of(&mut self, choice: &mut Choice) -> Object {
        choice.flush(&mut self.outlet).await;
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
                .send(&mut self.outlet, json!({"content": choice.outcome.paragraph(&notice)}), Object::new())
                .await;
        }
        let outcome @ Outcome { stop, hint, finish_reason, .. } = &choice.outcome;
        let is_out_of_rounds = choice.rounds == self.request.model.rounds && stop.is_some();
        let reason = match finish_reason.as_deref() {
            Some(reason) if finish::is_length(reason) => "length",
            Some(reason) if outcome.was_cut_off() => reason,
            // These clients would drop the calls of an answer that has run out.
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

impl Choice {
    pub async fn send(&mut self, outlet: &mut Outlet, mut delta: Value, rest: Object) {
        if delta.get("tool_calls").is_some() {
            self.flush(outlet).await;
        }
        if let Some(Value::String(text)) = delta.get_mut("content") {
            *text = self.preamble.pass(std::mem::take(text));
            if text.is_empty() && rest.is_empty() {
                return;
            }
        }
        outlet.send(self.index, delta, rest).await;
    }

    async fn flush(&mut self, outlet: &mut Outlet) {
        let text = self.preamble.flush();
        if !text.is_empty() {
            outlet.send(self.index, json!({"content": text}), Object::new()).await;
        }
    }

    /// What the model must call. A call that is forced in every round would never let it answer.
    fn demanded(&self, request: &Request) -> Option<String> {
        request
            .tool_choice
            .as_ref()
            .filter(|_| self.rounds == 0 && !request.tools.is_empty())
            .and_then(retry::demanded)
    }
}

/// The model's answer as a message of the conversation, with the call that was rejected.
fn said(outcome: &Outcome, rejected: Option<&Shown>) -> Value {
    let (mut content, mut calls) = (outcome.content.clone(), Vec::from_iter(&outcome.own_calls));
    match rejected {
        Some(Shown::Call(call)) => calls.push(call),
        Some(Shown::Text(text)) => content.push_str(text),
        None => {}
    }
    let mut said = json!({"role": "assistant", "content": content});
    if !calls.is_empty() {
        said["tool_calls"] = calls.into_iter().map(OwnCall::to_json).collect();
        // Some servers refuse a call without the reasoning that led to it.
        if !outcome.reasoning.is_empty() {
            said[outcome.reasoning_key()] = outcome.reasoning.as_str().into();
        }
    }
    said
}
