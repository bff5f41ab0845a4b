use connector_kit::testing::{MASK, changed, outcome, requests};
use toolcell_sdk::Connector;

use super::*;

const FUNCTIONS: &str = "https://lambda.eu-west-1.amazonaws.com/2015-03-31/functions";

#[track_caller]
fn check(changes: Value, path: &str, reply: Response, expected: Value) {
    let invocation_type = changes["invocation_type"].as_str().unwrap_or("RequestResponse").to_owned();
    let body = json!({"function_name": "f", "region": "eu-west-1", "access_key_id": MASK, "secret_access_key": MASK});
    let record = json!({"intent": "data_exchange", "body": changed(body, changes)});
    let context = Context::for_test().with_reply("POST", &format!("{FUNCTIONS}/{path}"), reply);
    assert_eq!(outcome(Exported::perform(&context, record, "call", json!({"a": 1}))), expected);
    assert_eq!(requests(&context), [format!(r#"POST {FUNCTIONS}/{path} {{"a":1}}"#)]);
    assert_eq!(context.requests()[0].header("x-amz-invocation-type"), Some(&*invocation_type));
}

#[test]
fn the_reply_is_the_result_or_the_error() {
    let failed = Response::new(200).with_header("X-Amz-Function-Error", "Unhandled");
    let thrown = json!({"errorType": "KeyError", "errorMessage": "'b'", "stackTrace": ["main.py"]});
    let missing = Response::new(404).with_header("x-amzn-ErrorType", "ResourceNotFoundException");
    for (reply, expected) in [
        (Response::new(200).with_json(json!({"b": 2})), json!({"b": 2})),
        (Response::new(200).with_body("done"), json!("done")),
        (Response::new(200), json!(null)),
        (failed.clone().with_json(thrown), json!({"refused": "the function ran and failed (KeyError): 'b'"})),
        (failed.with_body("Killed"), json!({"refused": "the function ran and failed: Killed"})),
        (
            missing.with_json(json!({"Message": "No f"})),
            json!({"refused": "AWS Lambda answered with status 404 (ResourceNotFoundException): No f"}),
        ),
    ] {
        check(json!({}), "f/invocations", reply, expected);
    }
}

#[test]
fn the_body_says_what_to_invoke_and_how() {
    for (changes, path, expected) in [
        (json!({"function_name": "1:function:f"}), "1%3Afunction%3Af/invocations", json!(null)),
        (json!({"qualifier": "$LATEST"}), "f/invocations?Qualifier=%24LATEST", json!(null)),
        (json!({"invocation_type": "Event"}), "f/invocations", json!({"accepted": true, "request_id": "r"})),
    ] {
        check(changes, path, Response::new(202).with_header("x-amzn-RequestId", "r"), expected);
    }
}

#[test]
fn a_long_number_keeps_its_digits_and_a_cut_reply_reaches_no_extractor() {
    let payload = r#"{"iccid":89014103211118510720}"#;
    let url = format!("{FUNCTIONS}/f/invocations");
    let call = |reply: &str| {
        let body = json!({"function_name": "f", "region": "eu-west-1"});
        let record =
            json!({"intent": "data_exchange", "body": body, "response_extractor": {"type": "identity"}});
        let context = Context::for_test().with_reply("POST", &url, Response::new(200).with_body(reply));
        let outcome = outcome(Exported::perform(&context, record, "call", exact::parse(payload).unwrap()));
        assert_eq!(requests(&context), [format!("POST {url} {payload}")]);
        outcome
    };
    assert_eq!(exact::to_string(&call(payload)), payload);
    assert!(call(&payload[..12])["uncertain"].is_string());
}
