//! Runs a plan of repository work, op by op. The plugin has no files and no processes: the host does each step, if its
//! policy allows.

mod budget;
mod request;
mod shorten;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::bindings::exports::toolcell::plugin::runner::{Failure, Guest};
use self::bindings::toolcell::plugin::plans::Plan;
use self::budget::Budget;
use self::request::{Op, Request};

#[allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]
mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "code-exec" });

    #[cfg(target_family = "wasm")]
    use super::CodeExec;
    #[cfg(target_family = "wasm")]
    export!(CodeExec with_types_in self);
}

struct CodeExec;

#[derive(Deserialize)]
struct Policy {
    max_result_bytes: usize,
}

#[derive(Deserialize)]
struct HostError {
    error: String,
}

#[derive(Serialize)]
struct Outcome<'a> {
    schema_version: u32,
    cell_id: Option<&'a str>,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_op: Option<usize>,
    /// Whether the rollback succeeded. This is set only for an atomic plan that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    rolled_back: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rollback_error: Option<String>,
    ops_executed: usize,
    results: Vec<Step<'a>>,
    artifact: &'a RawValue,
}

#[derive(Serialize)]
struct Step<'a> {
    index: usize,
    op: &'static str,
    tool: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verifier: Option<&'a str>,
    ok: bool,
    output: Box<RawValue>,
    output_truncated: bool,
}

impl Guest for CodeExec {
    fn describe() -> String {
        include_str!("descriptor.json").to_owned()
    }

    fn run(text: String) -> Result<String, Failure> {
        let request = Request::parse(&text)?;
        let read_only = request.ops.iter().all(|op| op.kind.is_read_only);
        let options = format!(r#"{{"atomic":{},"read_only":{read_only}}}"#, request.atomic);
        let plan = Plan::open(&options).map_err(|error| failure(message(error)))?;
        let Policy { max_result_bytes } = serde_json::from_str(&plan.policy()).map_err(failure)?;

        let mut budget = Budget::new(&request, max_result_bytes);
        let mut results = Vec::new();
        for (index, op) in request.ops.iter().enumerate() {
            results.push(step(&plan, index, op, &mut budget)?);
            if !results[index].ok {
                break;
            }
        }
        let failed_op = results.last().filter(|last| !last.ok).map(|last| last.index);
        let rollback = (request.atomic && failed_op.is_some()).then(|| plan.roll_back().map_err(message));
        if request.atomic && failed_op.is_none() {
            plan.commit().map_err(|error| failure(message(error)))?;
        }
        let outcome = Outcome {
            schema_version: 1,
            cell_id: request.cell_id.as_deref(),
            status: if failed_op.is_none() { "passed" } else { "failed" },
            failed_op,
            rolled_back: rollback.as_ref().map(Result::is_ok),
            rollback_error: rollback.and_then(Result::err),
            ops_executed: results.len(),
            results,
            artifact: request.text,
        };
        serde_json::to_string(&outcome).map_err(failure)
    }
}

fn step<'a>(plan: &Plan, index: usize, op: &'a Op, budget: &mut Budget) -> Result<Step<'a>, Failure> {
    let answer = match op.kind.tool {
        Some(tool) => plan.invoke(&format!("code-exec-{}", index + 1), tool, &op.arguments),
        None => Ok(op.arguments.clone()),
    };
    let ok = answer.is_ok();
    let (output, output_truncated) = budget.fit(op, answer.unwrap_or_else(|error| error));
    let output = RawValue::from_string(output).map_err(failure)?;
    let verifier = op.verifier.as_deref();
    Ok(Step { index, op: op.kind.name, tool: op.kind.tool, verifier, ok, output, output_truncated })
}

fn message(error: String) -> String {
    serde_json::from_str(&error).map_or(error.clone(), |HostError { error }| error)
}

fn failure(why: impl ToString) -> Failure {
    Failure { message: why.to_string(), fields: Vec::new(), retry_after_ms: None }
}
