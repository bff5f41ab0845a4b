//! Reads a plan, and checks what its schema cannot: which fields go with which op.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::bindings::toolcell::plugin::types::{Failure, FieldError};
use crate::budget::MIN_OUTPUT_BYTES;

/// A kind of op: the host tool that runs it, and the fields that it takes.
pub(crate) struct OpKind {
    pub name: &'static str,
    pub tool: Option<&'static str>,
    pub is_read_only: bool,
    required: Option<&'static str>,
    optional: &'static [&'static str],
}

const OP_KINDS: [OpKind; 7] = [
    OpKind::new("repo-read", Some("read"), true, Some("path"), &["start_line", "end_line"]),
    OpKind::new("repo-list", Some("list"), true, None, &["path", "glob", "depth", "max_results", "start"]),
    OpKind::new(
        "repo-search",
        Some("search"),
        true,
        Some("pattern"),
        &["path", "glob", "context", "max_results"],
    ),
    OpKind::new("repo-patch", Some("apply_patch"), false, Some("patch"), &[]),
    OpKind::new(
        "ast-search",
        Some("ast_search"),
        true,
        Some("query"),
        &["kind", "path", "glob", "max_results"],
    ),
    OpKind::new("verify-run", Some("bash"), false, Some("command"), &["verifier", "timeout_ms"]),
    OpKind::new("trace-note", None, true, Some("note"), &[]),
];

impl OpKind {
    const fn new(
        name: &'static str,
        tool: Option<&'static str>,
        is_read_only: bool,
        required: Option<&'static str>,
        optional: &'static [&str],
    ) -> Self {
        Self { name, tool, is_read_only, required, optional }
    }
}

pub(crate) struct Request<'a> {
    pub text: &'a RawValue,
    pub cell_id: Option<String>,
    pub max_output_bytes: usize,
    pub atomic: bool,
    pub ops: Vec<Op>,
}

pub(crate) struct Op {
    pub kind: &'static OpKind,
    /// The arguments for the op's tool, as JSON.
    pub arguments: String,
    pub verifier: Option<String>,
    /// The range that was asked for: a listing's `start`, and a read's `end_line`.
    pub start: u64,
    pub end_line: u64,
}

/// A request as the model wrote it. The limits are floats because they are clamped, so any number will do.
#[derive(Deserialize)]
struct RawRequest<'a> {
    cell_id: Option<String>,
    max_ops: Option<f64>,
    max_output_bytes: Option<f64>,
    atomic: Option<bool>,
    #[serde(borrow)]
    ops: Vec<&'a RawValue>,
}

impl<'a> Request<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Failure> {
        let unreadable = |error| invalid(String::new(), format!("the plan cannot be read: {error}"));
        let RawRequest { cell_id, max_ops, max_output_bytes, atomic, ops } =
            serde_json::from_str(text).map_err(unreadable)?;
        let max_ops = max_ops.map_or(100, |asked| asked as usize).clamp(1, 1000);
        if ops.len() > max_ops {
            let why = format!("code_exec requested {} ops but max_ops is {max_ops}", ops.len());
            return Err(invalid("/ops".to_owned(), why));
        }
        let op = |(index, op): (_, &RawValue)| {
            Op::parse(index, serde_json::from_str(op.get()).map_err(unreadable)?)
        };
        Ok(Self {
            ops: ops.into_iter().enumerate().map(op).collect::<Result<_, _>>()?,
            text: serde_json::from_str(text).map_err(unreadable)?,
            max_output_bytes: max_output_bytes
                .map_or(128 << 10, |asked| asked as usize)
                .clamp(MIN_OUTPUT_BYTES, 512 << 10),
            atomic: atomic.unwrap_or(false),
            cell_id,
        })
    }
}

impl Op {
    fn parse(index: usize, mut fields: Map<String, Value>) -> Result<Self, Failure> {
        let op_error = |key: &str, problem: String| {
            invalid(format!("/ops/{index}/{key}"), format!("op {index} {problem}"))
        };
        let name = fields.shift_remove("op").unwrap_or_default();
        let kind = OP_KINDS.iter().find(|kind| name == kind.name);
        let kind @ OpKind { name, required, optional, .. } =
            kind.ok_or_else(|| op_error("op", format!("is unknown: {name}")))?;
        let known = [required.as_slice(), optional].concat();
        // A model that must fill in every field of the schema gives the others as null.
        fields.retain(|_, value| !value.is_null());
        if let Some(key) = fields.keys().find(|key| !known.contains(&key.as_str())) {
            return Err(op_error(
                key,
                format!("is {name}, to which `{key}` is unknown. It takes {}", known.join(", ")),
            ));
        }
        if let Some(key) = required.filter(|key| !fields.contains_key(*key)) {
            return Err(op_error(key, format!("is {name}, and is missing its `{key}`")));
        }
        let label = fields.shift_remove("verifier");
        let verifier = known
            .contains(&"verifier")
            .then(|| label.as_ref().and_then(Value::as_str).unwrap_or("command").into());
        let number = |key| fields.get(key).and_then(Value::as_f64).map(|number| number as u64);
        let start = number("start").unwrap_or(0);
        let end_line = number("end_line").unwrap_or(u64::MAX);
        Ok(Self { kind, arguments: Value::Object(fields).to_string(), verifier, start, end_line })
    }
}

fn invalid(pointer: String, message: String) -> Failure {
    Failure { fields: vec![FieldError { pointer, message: message.clone() }], message, retry_after_ms: None }
}
