//! Sends a message at most once: the row is written first, and whatever happens then is written to it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::sleep;
use toolcell::{Call, CancellationToken, Error, ErrorKind, Output, Result};
use toolcell_catalog::internal::{CallExt, ErrorExt, SchemaExt, Share};
use toolcell_store::Store;
use toolcell_store::internal::{LEASE, MessageFilter, MessagesExt};

use crate::connector::{BoundConnector, parse_answer, with_timeout};
use crate::idempotency::{self, IDEMPOTENCY_KEY};
use crate::message::{Content, Message, Status, media_of, normalize_id, text_of};
use crate::record::Record;
use crate::{Delivery, json, log, shapes, templates, time};

const REPEAT_PAUSE: Duration = Duration::from_millis(50);
/// How many times the outcome of a send is written, a second apart. The provider's answer is known nowhere else, so it
/// is worth waiting out a restart of the database.
const RECORDING_ATTEMPTS: u32 = 60;

struct SendTask {
    store: Store,
    tool: Arc<Record>,
    bound: BoundConnector,
    call: Call,
    /// This send's share of the budget for sends that go on without their callers.
    orphans: Mutex<Share>,
}

pub(crate) async fn send(
    delivery: &Delivery,
    tool: &Arc<Record>,
    bound: BoundConnector,
    call: &Call,
) -> Result<Output> {
    let orphans = delivery.0.orphans.share(call.scope().tenant()).into();
    let sending =
        SendTask { store: delivery.0.store.clone(), tool: tool.clone(), bound, call: call.clone(), orphans };
    // The send runs in a task of its own, so that the row is finished even if the caller leaves.
    let caller_left = CancellationToken::new();
    let _on_leaving = caller_left.clone().drop_guard();
    let sent = delivery.0.tasks.spawn(sending.run(caller_left)).await;
    sent.map_err(|_| {
        Error::new(ErrorKind::Internal, "the host failed while it sent the message; see its log")
    })?
    .map(Output::from)
}

impl SendTask {
    async fn run(self, caller_left: CancellationToken) -> Result<Value> {
        let arguments = json::with_numbers_as_text(self.call.arguments_json());
        let idempotency_key = text_of(&arguments[IDEMPOTENCY_KEY]);
        let [to, from, subject, body] = ["to", "from", "subject", "body"].map(|key| text_of(&arguments[key]));
        let content = Content {
            arguments_digest: idempotency_key
                .as_ref()
                .map(|_| idempotency::digest(self.call.arguments_json())),
            idempotency_key,
            to,
            from,
            subject,
            body,
            media_urls: media_of(&arguments),
            ..Content::default()
        };
        let mut message = Message::new(&self.tool, Status::Pending, content);
        message.row.user = self.call.user().map(str::to_owned);
        let cancelled = || Error::new(ErrorKind::Cancelled, "the call was cancelled");
        if self.call.is_erased() {
            return Err(cancelled());
        }
        if self.store.add_messages(self.call.scope(), &[message.to_row()]).await?.is_empty() {
            let first = self.first_with_key(&message.content, &arguments);
            return caller_left.run_until_cancelled(first).await.ok_or_else(cancelled)?;
        }

        let request = json::without_member(self.call.arguments_json(), IDEMPOTENCY_KEY);
        let sent = tokio::select! {
            biased;
            () = self.abandoned(&caller_left) => Err(cancelled()),
            sent = with_timeout(&self.call, &self.tool, self.bound.perform(&self.call, "send", &request)) => sent,
            never = self.keep_alive(&message.row.id) => never,
        };
        let failure = match sent.and_then(|output| parse_answer::<Box<RawValue>>(&output, "send")) {
            Ok(receipt) => {
                self.apply_receipt(&mut message, &receipt).await;
                None
            }
            Err(error) => Some(self.apply_failure(&mut message, error)),
        };
        let recorded = self.record(&mut message).await;
        let id = json!({"message_id": message.row.id});
        match (failure, recorded) {
            (None, Ok(())) => Ok(message.to_json()),
            (Some(failure), _) => Err(failure.with_details(id)),
            (None, Err(error)) => {
                let text = format!(
                    "the provider accepted the message, so do not send it again. The log lacks that: {error}"
                );
                Err(Error::new(ErrorKind::Unavailable, text).with_details(id))
            }
        }
    }

    /// Returns when the send should be given up because its caller left. Once the request has gone out, only the
    /// provider's answer can give the row its id, so the send goes on if the budget has room.
    async fn abandoned(&self, caller_left: &CancellationToken) {
        caller_left.cancelled().await;
        if self.call.made_request() && self.orphans.lock().grow_to(1) {
            std::future::pending().await
        }
    }

    /// Returns the row of the earlier call that this one repeats, waiting while that row is `pending`.
    async fn first_with_key(&self, new: &Content, arguments: &Value) -> Result<Value> {
        let idempotency_key = new.idempotency_key.as_deref();
        let filter = MessageFilter {
            tool: Some(&self.tool.id),
            idempotency_key,
            idempotency_user: self.call.user(),
            ..MessageFilter::default()
        };
        loop {
            let deleted =
                || Error::tool("the message with this idempotency key was just deleted; call again");
            let first = log::find(&self.store, self.call.scope(), &filter).await?.ok_or_else(deleted)?;
            idempotency::check_call(&first.content, new, arguments, &self.tool)?;
            if first.status != Status::Pending {
                return Ok(first.to_json());
            }
            sleep(REPEAT_PAUSE).await;
        }
    }

    async fn keep_alive<T>(&self, id: &str) -> T {
        loop {
            sleep(LEASE / 4).await;
            // If this keeps failing the row turns `unknown`, which the outcome then replaces.
            let _ = self.store.renew_message(id).await;
        }
    }

    async fn apply_receipt(&self, message: &mut Message, raw_receipt: &RawValue) {
        let receipt = json::with_numbers_as_text(raw_receipt.get());
        message.status = Status::Sent;
        message.content.from = text_of(&receipt["from"]).or(message.content.from.take());
        message.content.note = text_of(&receipt["note"]);
        let mut external_id = text_of(&receipt["external_id"]);
        if let Some(extractor) = self.tool.definition.get("response_extractor") {
            let response = json::members(raw_receipt.get()).remove("response").unwrap_or(raw_receipt);
            match with_timeout(&self.call, &self.tool, self.extract(extractor, response)).await {
                Ok(extracted) => {
                    if let Some(id) = text_of(&extracted["external_id"]) {
                        // If the receipt had no id, its note is taken to be about that, and no longer applies.
                        if external_id.is_none() {
                            message.content.note = None;
                        }
                        external_id = Some(id);
                    }
                    if let Some(details) = extracted.as_object() {
                        message.apply_details(details);
                    }
                }
                Err(error) => message.content.note = text_of(&error.message().into()),
            }
        }
        message.content.external_id = external_id.as_deref().map(normalize_id);
    }

    async fn extract(&self, extractor: &Value, response: &RawValue) -> Result<Value> {
        let extracted = templates::extract(&self.call, extractor, response).await?;
        let mut errors = match extractor.get("output_schema") {
            Some(schema) => shapes::compile(schema).await.map_err(Error::tool)?.violations(&extracted),
            None => Vec::new(),
        };
        if let Err(why) = shapes::check_small(&extracted) {
            errors.push((String::new(), why));
        }
        let Some((pointer, why)) = errors.first() else { return Ok(extracted) };
        Err(Error::tool(format!("what the response_extractor gave is refused at '{pointer}': {why}")))
    }

    fn apply_failure(&self, message: &mut Message, error: Error) -> Error {
        let is_refusal =
            matches!(error.kind(), ErrorKind::Tool | ErrorKind::InvalidArguments | ErrorKind::Denied);
        message.content.error = text_of(&error.message().into());
        if is_refusal || !self.call.made_request() {
            message.status = Status::Failed;
            return match message.content.idempotency_key {
                Some(_) => {
                    let cause = error.message().trim_end_matches('.');
                    let text = format!("{cause}. Another try needs a new idempotency_key.");
                    error.with_message(text)
                }
                None => error,
            };
        }
        message.status = Status::Unknown;
        let cause = error.message().trim_end_matches('.');
        Error::new(
            error.kind(),
            format!("{cause}. The message may have gone out, so do not send it again unchecked."),
        )
    }

    /// Writes the outcome to the row. It replaces an `unknown` that was set meanwhile, but any other change stands.
    async fn record(&self, message: &mut Message) -> Result<()> {
        let scope = self.call.scope();
        let mut outcome = Ok(());
        message.content.updated_ms = time::now();
        for _ in 0..RECORDING_ATTEMPTS {
            let attempt = async {
                while self.store.replace_messages(scope, &[message.to_row()]).await?.is_empty() {
                    let filter = MessageFilter { id: Some(&message.row.id), ..MessageFilter::default() };
                    match log::find(&self.store, scope, &filter).await? {
                        Some(stored) if stored.status == Status::Unknown => {
                            message.row.version = stored.row.version
                        }
                        _ => break,
                    }
                }
                Ok(())
            };
            outcome = attempt.await;
            if outcome.is_ok() {
                break;
            }
            sleep(Duration::from_secs(1)).await;
        }
        outcome
    }
}
