//! What the host keeps of a running script. Its logs and calls are here, and not in the guest, so that they outlast a trap.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::declarations::{self, catalog_name};
use super::logs::Logs;
use super::search;
use crate::call::approval::Verdict;
use crate::call::audit::UnknownCall;
use crate::call::catalog::{CALL_TOOL, RUN_CODE_TOOL, SEARCH_TOOLS};
use crate::call::context::CallState;
use crate::call::{Call, CallExt, CatalogExt, Tool};
use crate::model::text::{clip, duration, one_line, size};
use crate::model::{Arguments, CallOptions, Error, ErrorExt, ErrorKind, Output, Result, ToolId};
use crate::settings::{Approve, CodeSettings};

const MAX_MESSAGE: usize = 4 << 10;
/// The most bytes that `calls` shows of a call's arguments or error, and that an error shows of the script's line.
const MAX_QUOTE: usize = 200;
/// A script is asked to stop when one part in this many of its fuel is left, or this much of its time.
const LAST_FUEL: u64 = 200;
const LAST_TIME: Duration = Duration::from_millis(20);
/// What the host's work for a search or a description is charged as.
const LOOKUP_FUEL: u64 = 5_000_000;

/// One run of `run_code`.
pub struct Script {
    settings: CodeSettings,
    logs: Mutex<Logs>,
    calls: Mutex<Vec<MadeCall>>,
    /// The limit for which the script was asked to stop.
    spent: OnceLock<ErrorKind>,
    /// Held while a person is asked about one of the script's calls.
    pub(crate) questions: tokio::sync::Mutex<()>,
    standing_grants: Mutex<Vec<(ToolId, Verdict)>>,
    /// Set once a wait for a decision by API has come to nothing, so that a loop does not wait for each of its calls.
    has_stopped_waiting: AtomicBool,
}

/// Why a script failed, as its interpreter tells it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ScriptFailure {
    message: String,
    line: Option<usize>,
    /// The number of the call whose error the script did not catch.
    call: Option<usize>,
    out_of_memory: bool,
}

struct MadeCall {
    tool: String,
    /// The start of the arguments, if the tool is not read-only.
    arguments: Option<String>,
    running: Weak<CallState>,
    /// Whether the tool had begun, and the error if it failed. `None` until the call has ended.
    end: Option<(bool, Option<Error>)>,
}

/// An entry of a report's `calls`.
#[derive(Serialize)]
struct CallReport {
    tool: String,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval_id: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    may_have_run: bool,
}

impl Script {
    pub(super) fn new(settings: &CodeSettings) -> Self {
        Self {
            settings: settings.clone(),
            logs: Mutex::new(Logs::new(settings.output.try_into().unwrap_or(usize::MAX))),
            calls: Mutex::default(),
            spent: OnceLock::new(),
            questions: tokio::sync::Mutex::new(()),
            standing_grants: Mutex::default(),
            has_stopped_waiting: AtomicBool::new(false),
        }
    }

    /// The `limits` that the interpreter is given, as JSON.
    pub fn limits(&self, call: &Call) -> String {
        let CodeSettings { calls, output, .. } = self.settings;
        format!(r#"{{"calls":{calls},"output":{output},"memory":{}}}"#, call.limits().memory)
    }

    /// Adds a line to the logs.
    pub fn print(&self, line: &str) {
        self.logs.lock().add(line);
    }

    /// Returns the tools that fit a query, as a JSON list.
    pub async fn search(call: &Call, query: &str, limit: Option<u32>) -> String {
        call.charge(LOOKUP_FUEL, 0);
        search::find(call.catalog().callable(), query, limit.map(|it| it as usize)).await.to_string()
    }

    /// Returns one tool as a search does, but with all of its description.
    pub fn describe(call: &Call, name: &str) -> Result<String> {
        call.charge(LOOKUP_FUEL, 0);
        let catalog = call.catalog().callable();
        Ok(declarations::entry(catalog, catalog.named(&catalog_name(catalog, name))?, usize::MAX).to_string())
    }

    /// Returns the plugins that a script may call, or the operations of one.
    pub fn names(call: &Call, plugin: Option<&str>) -> Vec<String> {
        let catalog = call.catalog().callable();
        call.charge(100 * catalog.tools().len() as u64, 0);
        declarations::names(catalog, plugin)
    }

    /// Whether the script has so little fuel or time left that it should fail now.
    pub fn must_stop(&self, call: &Call) -> bool {
        if call.limits_left().fuel < call.limits().fuel / LAST_FUEL {
            self.spent.get_or_init(|| ErrorKind::Fuel);
        } else if call.deadline() < Instant::now() + LAST_TIME.min(call.limits().timeout / 20) {
            self.spent.get_or_init(|| ErrorKind::Timeout);
        }
        self.spent.get().is_some()
    }

    /// Whether the script may make no more calls.
    pub fn is_out_of_calls(&self) -> bool {
        self.calls.lock().len() >= self.settings.calls as usize
    }

    /// How long a call of the script may wait for a decision by API.
    pub fn approval_wait(&self) -> Duration {
        if self.has_stopped_waiting.load(Relaxed) { Duration::ZERO } else { self.settings.wait }
    }

    /// Makes a call of the script. It has the rights of the script's caller, and so never the whole catalog.
    pub(crate) fn nested(
        &self,
        caller: &Call,
        name: &str,
        arguments: Arguments,
        mut options: CallOptions,
    ) -> Result<Call> {
        let catalog = caller.catalog().callable();
        let name = catalog_name(catalog, name);
        options.is_lenient = caller.0.options.is_lenient;
        let instead = match name.strip_prefix("toolcell__").unwrap_or(&name) {
            RUN_CODE_TOOL => Some("Put the code into this script."),
            SEARCH_TOOLS => Some("Use search(query)."),
            CALL_TOOL => Some("Use tools[name](args)."),
            _ => None,
        };
        let nested = match instead.filter(|_| catalog.find_named(&name).is_none()) {
            None => caller.nested_named(catalog, &name, arguments, options),
            Some(instead) => {
                let error =
                    Error::new(ErrorKind::Denied, format!("a script cannot call '{name}'. {instead}"));
                let (scope, parent) = (caller.scope().clone(), Some(caller.clone()));
                let call = UnknownCall { scope, wanted: name.to_string(), arguments, options, parent };
                Err(catalog.dispatcher().record_unknown(call, error))
            }
        };
        let written = nested.as_ref().ok().filter(|call| !call.tool().hints().read_only);
        self.calls.lock().push(MadeCall {
            tool: clip(&name, 128).into_owned(),
            arguments: written.map(|call| clip(call.arguments_json(), MAX_QUOTE).into_owned()),
            running: nested.as_ref().map(|call| Arc::downgrade(&call.0)).unwrap_or_default(),
            end: nested.as_ref().err().map(|error| (false, Some(error.clone()))),
        });
        nested
    }

    /// Lists a call of a tool that claimed to be read-only as the write that it is.
    pub(crate) fn note_write(&self, call: &Call, number: u32) {
        if let Some(made) = self.calls.lock().get_mut(number as usize) {
            made.arguments = Some(clip(call.arguments_json(), MAX_QUOTE).into_owned());
        }
    }

    pub(crate) fn note_end(&self, call: &Call, number: u32, error: Option<&Error>) {
        if let Some(made) = self.calls.lock().get_mut(number as usize) {
            // A command's error has its output, which the report has no use for.
            let brief = |error: &Error| {
                let link = error.consent_url().map(|url| ("consent_url", url));
                let details = error.approval_id().map(|id| ("approval_id", id)).into_iter().chain(link);
                Error::new(error.kind(), clip(error.message(), MAX_QUOTE))
                    .with_details(Value::from_iter(details))
            };
            made.end = Some((call.0.has_started.load(Relaxed), error.map(brief)));
            made.running = Weak::new();
        }
    }

    /// Whether the script's calls of this tool need approval, whatever the tool's own settings say.
    pub(crate) fn asks_before(&self, tool: &Tool) -> bool {
        self.settings.approve.covers(tool.id().operation(), tool.hints())
    }

    pub(crate) fn asks_before_writes(&self) -> bool {
        self.settings.approve == Approve::Writes
    }

    pub(crate) fn standing_grant(&self, tool: &Tool) -> Option<Verdict> {
        self.standing_grants.lock().iter().find(|(id, _)| id == tool.id()).map(|(_, verdict)| verdict.clone())
    }

    pub(crate) fn note_answer(&self, tool: &Tool, answer: &Result<Verdict>) {
        match answer {
            Ok(verdict) if verdict.is_for_script => {
                self.standing_grants.lock().push((tool.id().clone(), verdict.clone()))
            }
            Err(error) if error.kind() == ErrorKind::ApprovalRequired => self.stop_waiting(),
            _ => {}
        }
    }

    pub(crate) fn stop_waiting(&self) {
        self.has_stopped_waiting.store(true, Relaxed);
    }

    /// Returns `{"result", "logs", "calls"}`, with the attachments that the script returned.
    pub(super) fn report(&self, mut returned: Output) -> Result<Output> {
        // The value is put into the report as text, so it must be one whole value.
        let is_value = serde_json::from_str::<serde::de::IgnoredAny>(returned.json()).is_ok();
        if !is_value || returned.json().len() as u64 > self.settings.output {
            let message = format!(
                "the plugin that runs scripts must return JSON of at most {}",
                size(self.settings.output)
            );
            return Err(Error::new(ErrorKind::Output, message));
        }
        let (logs, calls) = (json!(self.logs.lock().lines()), json!(self.call_reports()));
        returned.json = format!(r#"{{"result":{},"logs":{logs},"calls":{calls}}}"#, returned.json);
        Ok(returned)
    }

    /// Adds the logs and the calls to the error with which the script ended, whatever ended it.
    pub(crate) fn with_report(&self, error: Error) -> Error {
        let calls = self.call_reports();
        let has_effects =
            calls.iter().any(|it| it.arguments.is_some() && (it.outcome == "ok" || it.may_have_run));
        error
            .with_details(json!({"logs": self.logs.lock().lines(), "calls": calls}))
            .with_effects(has_effects)
    }

    /// Words a script's failure, with the line at which it happened.
    pub(super) fn explain(&self, call: &Call, code: &str, failure: ScriptFailure) -> Error {
        let quoted = failure.line.and_then(|line| Some((line, code.lines().nth(line.checked_sub(1)?)?)));
        // An interpreter that is interrupted may know only the line of its last call of a function.
        let at = if self.spent.get().is_some() { "at or after" } else { "at" };
        let place = quoted.map(|(line, _)| format!(" {at} line {line}")).unwrap_or_default();
        let quote =
            quoted.map(|(line, text)| format!("\n{line} | {}", one_line(&clip(text.trim(), MAX_QUOTE))));
        let (limits, quote) = (call.limits(), quote.unwrap_or_default());
        let passed = match self.spent.get() {
            Some(ErrorKind::Fuel) => {
                Some((ErrorKind::Fuel, format!("used up its fuel limit of {}", limits.fuel)))
            }
            Some(&kind) => Some((kind, format!("reached its time limit of {}", duration(limits.timeout)))),
            None if failure.out_of_memory => {
                Some((ErrorKind::Memory, format!("reached its memory limit of {}", size(limits.memory))))
            }
            None => None,
        };
        if let Some((kind, what)) = passed {
            return Error::new(
                kind,
                format!("the script {what}{place}. Look for an endless loop, or do less at once.{quote}"),
            );
        }
        let message = format!("the script failed{place}: {}{quote}", clip(&failure.message, MAX_MESSAGE));
        let uncaught = failure.call.and_then(|number| self.calls.lock().get(number)?.end.clone()?.1);
        // Any other kind would be taken for the script's own, and `busy` would have a client run it all again.
        let is_for_caller = |error: &Error| {
            matches!(error.kind(), ErrorKind::ApprovalRequired | ErrorKind::Denied)
                || error.consent_url().is_some()
        };
        uncaught.filter(is_for_caller).unwrap_or_else(|| Error::tool("")).with_message(message)
    }

    fn call_reports(&self) -> Vec<CallReport> {
        let report = |made: &MadeCall| {
            let (has_started, error) = made.end.clone().unwrap_or_else(|| {
                let has_started = made.running.upgrade().is_none_or(|call| call.has_started.load(Relaxed));
                (has_started, Some(Error::new(ErrorKind::Cancelled, "")))
            });
            let error = error.as_ref();
            CallReport {
                tool: made.tool.clone(),
                outcome: error.map_or("ok", |error| error.kind().as_str()),
                arguments: made.arguments.clone(),
                error: error
                    .filter(|it| it.kind() != ErrorKind::Cancelled)
                    .map(|it| clip(it.message(), MAX_QUOTE).into_owned()),
                approval_id: error.and_then(Error::approval_id).map(str::to_owned),
                may_have_run: has_started && error.is_some_and(|error| !error.kind().is_refusal()),
            }
        };
        self.calls.lock().iter().map(report).collect()
    }
}
