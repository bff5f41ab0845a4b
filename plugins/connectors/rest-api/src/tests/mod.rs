mod arguments;
mod calls;
mod polls;
mod records;
mod replies;

use connector_kit::testing::{MASK, changed, invalid_pointers, outcome, requests};
use toolcell_sdk::http::Response;
use toolcell_sdk::{Connector, Context, Value, exact, json};

use crate::Exported;

const ICCID: &str = "89014103211118510720";
const URL: &str = "https://api.example/v1/things";

/// A record whose body is `{"url": URL}` with these changes.
fn record(intent: &str, changes: Value) -> Value {
    json!({"name": "things", "intent": intent, "body": changed(json!({"url": URL}), changes)})
}

fn ok(body: Value) -> Response {
    Response::new(200).with_json(body)
}

/// Performs an action, and returns its outcome. `expected` is the method, URL and any body of its one request.
#[track_caller]
fn check(record: Value, action: &str, input: Value, expected: &str, reply: Response) -> Value {
    let mut words = expected.split(' ');
    let context = Context::for_test().with_reply(words.next().unwrap(), words.next().unwrap_or(URL), reply);
    let outcome = outcome(Exported::perform(&context, record, action, input));
    assert_eq!(requests(&context).join("\n"), expected, "{outcome}");
    outcome
}

/// Expects a refusal before any request.
#[track_caller]
fn check_refused(record: Value, action: &str, input: Value, part: &str) {
    let outcome = check(record, action, input, "", ok(json!({})));
    assert!(outcome["refused"].as_str().is_some_and(|message| message.contains(part)), "{outcome}");
}
