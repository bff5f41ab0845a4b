//! Every message between rmcp and a server passes here as text, on any transport.
//!
//! rmcp would round long numbers, and would start a task for each notification, in any order and without limit.
//! So a call's result and progress go straight to the call, and rmcp sees no notification.

use std::borrow::Cow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, GetMeta};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::Notify;
use toolcell_catalog::Call;
use toolcell_catalog::internal::long_numbers;
use toolcell_catalog::internal::text::clip;

use super::malformed;
use super::rate_limit::TokenBucket;

pub(super) const MAX_MESSAGE: usize = 16 << 20;
/// The cost of a server's request, in bytes. It is high because each needs a task and an answer.
pub(super) const REQUEST_COST: usize = 64 << 10;
/// The code of the error that takes the place of a response with `NaN` or `Infinity` in it.
pub(super) const NOT_JSON: i32 = -32_422;
/// The least cost, in bytes, of a message that is not a request.
const MESSAGE_COST: usize = 128;
const MAX_PROGRESS_MESSAGE: usize = 1024;

pub(super) struct Wire {
    pub rate_limit: TokenBucket,
    tools_changed: Arc<Notify>,
    /// How many requests have had no response. That many responses are free of charge.
    unanswered: AtomicUsize,
    calls: Mutex<Vec<SentCall>>,
}

/// A call that waits for its result. Its request carries a `Weak` of this as an extension.
pub(super) struct PendingCall {
    pub call: Call,
    pub result: Mutex<Option<String>>,
}

struct SentCall {
    id: String,
    progress_token: Option<String>,
    pending: Weak<PendingCall>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress<'a> {
    #[serde(borrow)]
    progress_token: &'a RawValue,
    progress: f64,
    total: Option<f64>,
    message: Option<String>,
}

impl Wire {
    pub fn new(tools_changed: Arc<Notify>) -> Self {
        Self { rate_limit: TokenBucket::new(), tools_changed, unanswered: 0.into(), calls: Mutex::default() }
    }

    /// The text to send for a message of rmcp's.
    pub fn outgoing(&self, message: &ClientJsonRpcMessage) -> serde_json::Result<String> {
        if let ClientJsonRpcMessage::Request(request) = message {
            self.unanswered.fetch_add(1, Relaxed);
            if let Some(pending) = request.request.extensions().get::<Weak<PendingCall>>() {
                let progress_token =
                    request.request.get_meta().get_progress_token().map(|it| it.0.to_string());
                let mut calls = self.calls.lock();
                calls.retain(|call| call.pending.strong_count() > 0);
                calls.push(SentCall { id: request.id.to_string(), progress_token, pending: pending.clone() });
            }
        }
        Ok(long_numbers::restore(&serde_json::to_string(message)?).into_owned())
    }

    /// What rmcp should see of a server's message, if anything. This waits if the server sends too much.
    pub async fn incoming(&self, text: &str) -> Option<String> {
        let (passed_on, cost) = self.route(text.trim_start_matches('\u{feff}').trim());
        self.rate_limit.spend(cost).await;
        passed_on
    }

    /// Returns what rmcp should see of a message, and the message's cost.
    fn route(&self, text: &str) -> (Option<String>, usize) {
        let cost = text.len().max(MESSAGE_COST);
        if !text.starts_with('{') {
            return (None, cost);
        }
        let Ok(message) = serde_json::from_str::<Message>(text) else {
            let Some(error) = error_for_non_finite(text) else { return (None, cost) };
            return (Some(error), self.response_cost(cost));
        };
        match (message.id, message.method.as_deref()) {
            (Some(_), Some(_)) => {
                ((text.len() <= REQUEST_COST).then(|| text.to_owned()), cost.max(REQUEST_COST))
            }
            (None, Some(method)) => {
                match method {
                    "notifications/tools/list_changed" => self.tools_changed.notify_one(),
                    "notifications/progress" => _ = self.report_progress(message.params),
                    _ => {}
                }
                (None, cost)
            }
            (id, None) => {
                let passed_on =
                    self.deliver(id, message.result).or_else(|| repaired_list(id, message.result));
                (Some(passed_on.unwrap_or_else(|| text.to_owned())), self.response_cost(cost))
            }
        }
    }

    /// Counts a response, which is free if one was due.
    fn response_cost(&self, cost: usize) -> usize {
        let is_due = self.unanswered.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)).is_ok();
        if is_due { 0 } else { cost }
    }

    /// Hands a result to its call, and returns the empty response that ends the request for rmcp.
    fn deliver(&self, id: Option<&RawValue>, result: Option<&RawValue>) -> Option<String> {
        let (id, result) = id.zip(result)?;
        let pending = self.find(|call| call.id == unquoted(id))?;
        *pending.result.lock() = Some(result.get().to_owned());
        Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[]}}}}"#))
    }

    fn report_progress(&self, params: Option<&RawValue>) -> Option<()> {
        let Progress { progress_token, progress, total, message } =
            serde_json::from_str(params?.get()).ok()?;
        let pending = self.find(|call| call.progress_token.as_deref() == Some(unquoted(progress_token)))?;
        pending.call.progress(
            progress,
            total,
            message.map(|it| clip(&it, MAX_PROGRESS_MESSAGE).into_owned()),
        );
        Some(())
    }

    fn find(&self, is_wanted: impl Fn(&SentCall) -> bool) -> Option<Arc<PendingCall>> {
        self.calls.lock().iter().find(|call| is_wanted(call))?.pending.upgrade()
    }
}

/// The response that rmcp is to see for a list with malformed tools.
fn repaired_list(id: Option<&RawValue>, result: Option<&RawValue>) -> Option<String> {
    let (id, result) = (id?, malformed::with_placeholders(result?)?);
    Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#))
}

/// Python writes `NaN` and `Infinity`, which are not JSON. The request gets this error, or it would wait in vain.
fn error_for_non_finite(text: &str) -> Option<String> {
    // Only the id is read from this, so a change within a string does no harm.
    let readable = text.replace("NaN", "0").replace("Infinity", "0");
    let message = serde_json::from_str::<Message>(&readable).ok().filter(|it| it.method.is_none())?;
    let id = message.id?;
    let error =
        json!({"code": NOT_JSON, "message": "its answer has NaN or Infinity, which JSON does not allow"});
    Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#))
}

/// An id without quotes, since some servers return a number as a string.
fn unquoted(id: &RawValue) -> &str {
    id.get().trim_matches('"')
}
