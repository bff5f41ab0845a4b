//! The world `tool` of 0.1.0, with both optional exports. It uses every import.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

use serde_json::{Value, json};

use self::exports::toolcell::plugin::connector::{self, ConnectorError};
use self::exports::toolcell::plugin::{operations, providers};
use self::toolcell::plugin::host::{Context, Level};
use self::toolcell::plugin::types::{Attachment, CallError, Failure, FieldError, Output};
use self::wasi::keyvalue::atomics::{self, Cas, CasError};
use self::wasi::keyvalue::store;

wit_bindgen::generate!({
    path: "../released/0.1.0/wit",
    inline: "
        package toolcell:released;
        world everything {
            include toolcell:plugin/tool@0.1.0;
            import wasi:keyvalue/store@0.2.0-draft2;
            import wasi:keyvalue/atomics@0.2.0-draft2;
            export toolcell:plugin/providers@0.1.0;
            export toolcell:plugin/connector@0.1.0;
        }
    ",
    world: "toolcell:released/everything",
    generate_all,
});

struct Released;

impl operations::Guest for Released {
    fn describe() -> String {
        let operation = |name: &str| {
            json!({
                "name": name, "description": "Of 0.1.0.",
                "parameters": {"type": "object"}, "result": {"type": "object"},
                "read_only": false, "destructive": false, "idempotent": true,
            })
        };
        let operations = ["context", "echo", "keyvalue", "nested", "refuse"].map(operation);
        let requests = json!({
            "calls": ["released__echo", "released__refuse"], "secrets": ["token"], "keyvalue": true,
            "hosts": [], "dirs": [], "env": [],
        });
        json!({"operations": operations, "requests": requests}).to_string()
    }

    fn invoke(context: &Context, operation: String, arguments: String) -> Result<Output, Failure> {
        match operation.as_str() {
            "context" => Ok(output(use_context(context))),
            "echo" => {
                let attachment = Attachment { media_type: "image/png".to_owned(), data: vec![0, 255] };
                Ok(Output { value: arguments, attachments: vec![attachment] })
            }
            "keyvalue" => Ok(output(use_keyvalue().unwrap())),
            "nested" => Ok(output(call_others(context))),
            _ => Err(Failure { retry_after_ms: Some(1500), ..blame("/size") }),
        }
    }
}

fn use_context(context: &Context) -> Value {
    for level in [Level::Debug, Level::Info, Level::Warn, Level::Error] {
        context.log(level, "a line");
    }
    context.progress(1.0, Some(2.0), Some("half"));
    json!({
        "scope": [context.tenant(), context.environment()],
        "settings": parse(&context.settings()),
        "secrets": [context.has_secret("token"), context.has_secret("other")],
    })
}

fn call_others(context: &Context) -> Value {
    let Output { value, attachments } = context.call("released__echo", r#"{"n": 1}"#).unwrap();
    let CallError { kind, failure } = context.call("released__refuse", "{}").unwrap_err();
    json!({
        "echo": [parse(&value), attachments[0].media_type, attachments[0].data],
        "refuse": [kind, failure.fields[0].pointer, failure.retry_after_ms],
    })
}

fn use_keyvalue() -> Result<Value, store::Error> {
    let bucket = store::open("default")?;
    bucket.set("gone", b"soon")?;
    bucket.delete("gone")?;
    let sum = atomics::increment(&bucket, "count", 7)?;
    let (first, second) = (Cas::new(&bucket, "count")?, Cas::new(&bucket, "count")?);
    let swapped = atomics::swap(first, &[0, 255]).is_ok();
    let Err(CasError::CasFailed(again)) = atomics::swap(second, b"late") else {
        panic!("a swap from an old value did not fail");
    };
    let (current, value) = (again.current()?, bucket.get("count")?);
    let (exists, page) = (bucket.exists("gone")?, bucket.list_keys(None)?);
    let has_no_other = matches!(store::open("other"), Err(store::Error::NoSuchStore));
    Ok(json!({
        "sum": sum, "swapped": swapped, "current": current, "value": value, "exists": exists,
        "keys": page.keys, "cursor": page.cursor, "has_no_other": has_no_other,
    }))
}

impl providers::Guest for Released {
    fn describe() -> String {
        json!({"providers": [{"name": "greeting", "description": "Of 0.1.0.", "global": false}]}).to_string()
    }

    fn provide(context: &Context, name: String, request: String) -> Result<String, Failure> {
        let request = parse(&request);
        let whom = request["whom"].as_str().ok_or_else(|| blame("/whom"))?;
        Ok(format!("A {name} for {whom} of {}", context.tenant()))
    }
}

impl connector::Guest for Released {
    fn describe() -> String {
        let body = json!({"type": "object", "properties": {"sender": {"type": "string"}}});
        json!({"body_type": "released", "intents": ["sms"], "body": body}).to_string()
    }

    fn check(_: &Context, definition: String) -> Result<(), Failure> {
        if parse(&definition)["body"]["sender"] == "nobody" { Err(blame("/body/sender")) } else { Ok(()) }
    }

    fn perform(
        _: &Context,
        definition: String,
        action: String,
        request: String,
    ) -> Result<Output, ConnectorError> {
        match (action.as_str(), parse(&request)["body"].as_str()) {
            ("prepare", _) => Ok(output(json!({"parameters": {"type": "object"}}))),
            (_, Some("refused")) => Err(ConnectorError::Refused(failure())),
            (_, Some("uncertain")) => Err(ConnectorError::Uncertain(failure())),
            _ => Ok(output(json!({"external_id": "m1", "from": parse(&definition)["body"]["sender"]}))),
        }
    }
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn output(value: Value) -> Output {
    Output { value: value.to_string(), attachments: Vec::new() }
}

fn failure() -> Failure {
    Failure { message: "not this time".to_owned(), fields: Vec::new(), retry_after_ms: None }
}

fn blame(pointer: &str) -> Failure {
    let field = FieldError { pointer: pointer.to_owned(), message: "is wrong".to_owned() };
    Failure { fields: vec![field], ..failure() }
}

export!(Released);
