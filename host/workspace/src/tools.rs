//! The six tools as a model sees them, and what each needs of the policy.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolcell_catalog::internal::text::nearest;
use toolcell_catalog::internal::{Definition, Handler, ToolExt};
use toolcell_catalog::{
    Approve, CancellationToken, Error, ErrorKind, Hints, Limits, Output, Result, Tool, ToolId,
};

use crate::plan::Effects;
use crate::root::{Root, quoted};
use crate::{Workspace, ast, list, patch, read, search};

const PLUGIN: &str = "workspace";
/// The time limit of any tool, to which a command's own time is added.
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ToolKind {
    Read,
    List,
    Search,
    ApplyPatch,
    AstSearch,
    Bash,
}

/// One call of a tool, on a thread that may block.
pub(crate) struct Job<'a> {
    pub policy: &'a Workspace,
    pub root: &'a Root,
    pub stop: CancellationToken,
}

impl Job<'_> {
    pub fn check_running(&self) -> Result<()> {
        if self.stop.is_cancelled() {
            Err(Error::new(ErrorKind::Cancelled, "the plan has ended"))
        } else {
            Ok(())
        }
    }
}

impl ToolKind {
    pub const ALL: [Self; 6] =
        [Self::Read, Self::List, Self::Search, Self::ApplyPatch, Self::AstSearch, Self::Bash];

    fn name(self) -> &'static str {
        ["read", "list", "search", "apply_patch", "ast_search", "bash"][self as usize]
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let guess = nearest(name, Self::ALL.map(Self::name)).unwrap_or_default();
            Error::new(
                ErrorKind::UnknownTool,
                format!("a workspace has no tool {}. Did you mean '{guess}'?", quoted(name)),
            )
        })
    }

    pub fn is_read_only(self) -> bool {
        !matches!(self, Self::ApplyPatch | Self::Bash)
    }

    pub fn check_allowed(self, policy: &Workspace) -> Result<()> {
        let (what, right) = match self {
            Self::ApplyPatch if !policy.write => ("patches", "write"),
            Self::Bash if !policy.run => ("commands", "run"),
            _ => return Ok(()),
        };
        let fix =
            format!("The operator can allow them with `--allow {right}`, or `{right} = true` in its policy");
        Err(Error::new(ErrorKind::Denied, format!("{what} are not allowed in this workspace. {fix}")))
    }

    /// Builds the catalog's tool. `wait` is how long a call may first have to wait for the workspace.
    pub fn tool(
        self,
        policy: &Workspace,
        wait: Duration,
        approve: &Approve,
        handler: Arc<dyn Handler>,
    ) -> Result<Tool> {
        static DEFINITIONS: LazyLock<[Result<Arc<Definition>>; 6]> =
            LazyLock::new(|| ToolKind::ALL.map(|kind| kind.definition().map(Arc::new)));
        let command = if self == Self::Bash { policy.max_timeout } else { Duration::ZERO };
        let mut limits = Limits::default();
        limits.timeout = command.saturating_add(wait + TIMEOUT);
        limits.output = 16 << 20;
        let mut definition = DEFINITIONS[self as usize].clone()?;
        if approve.covers(self.name(), definition.hints()) {
            definition = Arc::unwrap_or_clone(definition).with_approval(true).into();
        }
        Ok(Tool::from_parts(ToolId::new(PLUGIN, self.name())?, true, definition, limits, handler))
    }

    /// The outcome, if it can be had without blocking. Handing a small read to a thread takes longer than the read.
    pub fn run_at_once(self, job: &Job, arguments: &str) -> Option<Result<Output>> {
        match self {
            Self::Read => read::run_at_once(job, request(arguments).ok()?),
            _ => None,
        }
    }

    pub fn run(self, job: &Job, arguments: &str, effects: &Mutex<Effects>) -> Result<Output> {
        match self {
            Self::Read => read::run(job, request(arguments)?),
            Self::List => list::run(job, request(arguments)?),
            Self::Search => search::run(job, request(arguments)?),
            Self::AstSearch => ast::run(job, request(arguments)?),
            Self::ApplyPatch => patch::run(job, request(arguments)?, effects.lock().journal.as_mut()),
            #[cfg(unix)]
            Self::Bash => crate::command::run(job, request(arguments)?, &mut effects.lock()),
            #[cfg(not(unix))]
            Self::Bash => Err(Error::new(ErrorKind::Unavailable, "commands can run only on Unix")),
        }
    }

    fn definition(self) -> Result<Definition> {
        let text = |about| json!({"type": "string", "description": about});
        let optional = |about| json!({"type": ["string", "null"], "description": about});
        let number = |about| json!({"type": ["integer", "null"], "minimum": 1, "description": about});
        let within = optional("A file or folder to search in. By default, all.");
        let most = number("By default, 200.");
        let glob = optional(
            "Only paths that fit, such as `*.rs` or `src/**/*.{ts,tsx}`. `!tests` leaves those out.",
        );
        let (description, properties) = match self {
            Self::Read => (
                "Reads a text file of the workspace, or a range of its lines. If it stops early, go on at next_start_line.",
                json!({
                    "path": text("Relative to the workspace."),
                    "start_line": number("The first line, from 1."),
                    "end_line": number("The last line to include."),
                }),
            ),
            Self::List => (
                "Lists the files, folders and links that git does not ignore, in the order of their paths.",
                json!({
                    "path": optional("The folder to list. By default, the workspace."),
                    "glob": glob,
                    "depth": number("How many levels to list. By default, all."),
                    "max_results": number("By default, 1000."),
                    "start": {"type": ["integer", "null"], "minimum": 0, "description": "An earlier next_start."},
                }),
            ),
            Self::Search => (
                "Finds the lines that match a regular expression, in the files that git does not ignore.",
                json!({
                    "pattern": text("In ripgrep's syntax."),
                    "path": within,
                    "glob": glob,
                    "context": {
                        "type": ["integer", "null"],
                        "minimum": 0,
                        "maximum": search::MAX_CONTEXT,
                        "description": "How many lines to give before and after each match.",
                    },
                    "max_results": most,
                }),
            ),
            Self::ApplyPatch => (
                "Changes files of the workspace, all or none.",
                json!({"patch": text("A unified or git diff, or a text from `*** Begin Patch` to `*** End Patch`.")}),
            ),
            Self::AstSearch => (
                "Finds definitions by name, or code by structure, in Rust, Python, JavaScript, TypeScript and Go.",
                json!({
                    "query": text("A name such as `parse` or `Parser::new`, or a pattern such as `$X.unwrap()`."),
                    "kind": optional("Only definitions of this kind, such as function, class, struct or type."),
                    "path": within,
                    "glob": glob,
                    "max_results": most,
                }),
            ),
            Self::Bash => (
                "Runs a shell command in the workspace, with no input. It fails unless the command exits with 0.",
                json!({"command": text("For `bash -c`."), "timeout_ms": number("When to end it.")}),
            ),
        };
        let first = properties.as_object().and_then(|it| it.keys().next());
        let required = Vec::from_iter(first.filter(|_| self != Self::List));
        let parameters = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        let mut hints = Hints::default();
        (hints.read_only, hints.idempotent) = (self.is_read_only(), self.is_read_only());
        hints.destructive = !self.is_read_only();
        Definition::new(description.to_owned(), parameters, None, hints)
    }
}

/// Parses a tool's arguments. Floats become integers first, since the schema accepts `3.0` and `1e30` and serde does
/// not.
fn request<T: DeserializeOwned>(arguments: &str) -> Result<T> {
    let parsed = serde_json::from_str(arguments).and_then(|mut arguments: Value| {
        for value in
            arguments.as_object_mut().into_iter().flat_map(|it| it.values_mut()).filter(|it| it.is_f64())
        {
            *value = (value.as_f64().unwrap_or_default() as u64).into();
        }
        serde_json::from_value(arguments)
    });
    parsed.map_err(|error| {
        Error::new(ErrorKind::InvalidArguments, format!("the arguments were refused: {error}"))
    })
}

pub(crate) fn output(value: &impl Serialize) -> Result<Output> {
    let json =
        serde_json::to_string(value).map_err(|error| Error::new(ErrorKind::Internal, error.to_string()));
    json.map(Output::from_json)
}
