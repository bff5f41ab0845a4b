//! Serves one request: asks the model, and asks again after a rejected call or a round of tools.

use serde_json::{Value, json};
use tokio::sync::mpsc;
use toolcell::{CallOptions, Catalog};

use super::agent::Agent;
use super::outlet::{Outlet, Piece};
use super::relay::relay;
use super::request::{Question, Request};
use super::turn::{Outcome, Turn};
use super::{ChatError, Object, object};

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
    /// Whether the client has content that the next should be set off from.
    needs_break: bool,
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
        let answered = relay(answer, &mut turns, choices, outlet, model).await?;
        outlet.end_answer();
        for (choice, turn) in choices.iter_mut().zip(turns) {
            choice.needs_break |= !turn.outcome.content.is_empty();
            (choice.has_sent_calls, choice.outcome) = (turn.has_sent_calls(), turn.outcome);
        }
        Ok(answered)
    }

    /// Runs the calls that are the proxy's, and words a rejection for the model. False if the choice has ended.
    async fn prepare_next_turn(&mut self, choice: &mut Choice) -> bool {
        let Outcome { content, reasoning, own_calls, rejection, .. } = &choice.outcome;
        // The client's next request would lack these results, so beside a call of the client's, none is run.
        if choice.has_sent_calls
            || choice.outcome.was_cut_off()
            || (own_calls.is_empty() && rejection.is_none())
        {
            return false;
        }
        if own_calls.is_empty() {
            let said = if content.trim().is_empty() { "(a tool call)" } else { content };
            choice.later_messages.push(json!({"role": "assistant", "content": said}));
            choice.retries += 1;
        } else if choice.rounds == self.request.model.rounds {
            return false;
        } else {
            let calls = Value::from_iter(own_calls.iter().map(|call| call.to_json()));
            let mut said = json!({"role": "assistant", "content": content, "tool_calls": calls});
            // Some servers refuse a call without the reasoning that led to it.
            if !reasoning.is_empty() {
                said[choice.outcome.reasoning_key()] = reasoning.as_str().into();
            }
            choice.later_messages.push(said);
            (choice.rounds, choice.retries) = (choice.rounds + 1, 0);
        }
        for call in own_calls {
            self.had_effects |= self.agent.has_effects(call);
            choice.later_messages.push(self.agent.run(call).await);
        }
        if let Some(rejection) = rejection {
            choice
                .later_messages
                .push(json!({"role": "user", "content": format!("{rejection}. Correct this, and go on.")}));
        }
        true
    }

    /// Shows the hint, and gives what the choice's last chunk says.
    async fn end_of(&mut self, choice: &mut Choice) -> Object {
        if let Some(hint) = choice.outcome.hint.clone().filter(|_| self.request.model.hints) {
            choice.send(&mut self.outlet, json!({"content": hint}), Object::new()).await;
        }
        let outcome @ Outcome { stop, hint, finish_reason, .. } = &choice.outcome;
        let is_out_of_rounds = choice.rounds == self.request.model.rounds && stop.is_some();
        let reason = match finish_reason.as_deref() {
            Some(reason) if outcome.was_cut_off() => reason,
            _ if stop.as_deref() == Some("truncated") || is_out_of_rounds => "length",
            _ if outcome.client_calls > 0 => "tool_calls",
            Some("tool_calls" | "function_call") | None => "stop",
            Some(reason) => reason,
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
        if let Some(Value::String(text)) = delta.get_mut("content")
            && std::mem::take(&mut self.needs_break)
        {
            text.insert_str(0, "\n\n");
        }
        outlet.send(self.index, delta, rest).await;
    }
}
