//! Where tools come from, and what a source reports of those that did not load.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use easy_ext::ext;

use crate::call::{Connector, Detector, Handler, Interpreter, OpenWorkspace, Pins, Runner, Tool};
use crate::model::text::one_line;
use crate::model::{BoxError, Digest, ScopeId};

/// Supplies tools to catalogs. A `Vec<Tool>` is a source that gives every scope the same ones.
#[async_trait]
pub trait ToolSource: Send + Sync + 'static {
    /// Returns the tools of one scope. The registry calls this once for each catalog that it builds. An error, a
    /// panic or a timeout loses only this source's tools, and becomes a diagnostic.
    async fn list(&self, scope: &ScopeId) -> Result<Listing, BoxError>;

    /// Names the source in diagnostics.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }

    /// How long [`list`](Self::list) may take.
    fn timeout(&self) -> Duration {
        Duration::from_secs(30)
    }
}

#[async_trait]
impl ToolSource for Vec<Tool> {
    async fn list(&self, _: &ScopeId) -> Result<Listing, BoxError> {
        Ok(self.clone().into())
    }

    fn name(&self) -> &str {
        "the host's tools"
    }
}

/// What a source found: the tools that work, and what is wrong with the rest.
#[derive(Default)]
pub struct Listing {
    pub(crate) detectors: Vec<Arc<dyn Detector>>,
    pub(crate) connectors: Vec<Arc<dyn Connector>>,
    pub(crate) runner: Option<Arc<dyn Runner>>,
    pub(crate) interpreter: Option<Arc<dyn Interpreter>>,
    pub(crate) workspace: Option<Arc<dyn OpenWorkspace>>,
    pub(crate) tools: Vec<(Tool, Option<String>)>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The plugin names that this source reserves. Later sources' tools under these names are not offered.
    pub(crate) claims: Vec<String>,
    pub(crate) uploads: Option<Box<Listing>>,
    pub(crate) pins: Vec<Pins>,
    pub(crate) handlers: Vec<(Digest, Arc<dyn Handler>)>,
}

impl Listing {
    /// Adds a tool. `origin`, such as a file, is named in the diagnostic if the tool's name clashes with another's.
    pub fn add(&mut self, origin: &str, tool: Tool) {
        self.tools.push((tool, Some(origin.to_owned())));
    }

    /// Leaves out the plugins that an earlier source has claimed.
    pub(crate) fn remove_claimed(&mut self, claims: &[String], own_name: &str, rival: &str) {
        let is_claimed = |plugin: &str| claims.iter().any(|it| it.eq_ignore_ascii_case(plugin));
        self.diagnostics.retain(|it| !it.plugin.as_deref().is_some_and(is_claimed));
        for (tool, origin) in self.tools.extract_if(.., |(tool, _)| is_claimed(tool.id().plugin())) {
            let why = format!("it is not offered, since {rival} has its name. Remove one of them.");
            let warning = Diagnostic::warning(origin.as_deref().unwrap_or(own_name), why);
            self.diagnostics.push(warning.about(tool.id().plugin()));
        }
    }

    /// Adds a diagnostic.
    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }
}

/// Methods of [`Listing`] for Toolcell's own crates.
#[ext(ListingExt)]
pub impl Listing {
    /// Adds a detector, which takes precedence over an earlier one with the same name in this listing.
    fn add_detector(&mut self, detector: Arc<dyn Detector>) {
        self.detectors.push(detector);
    }

    /// Adds a connector, which takes precedence over an earlier one with the same name in this listing.
    fn add_connector(&mut self, connector: Arc<dyn Connector>) {
        self.connectors.push(connector);
    }

    /// Sets the plugin that runs plans. If several sources set one, the earliest source's counts.
    fn set_runner(&mut self, runner: Arc<dyn Runner>) {
        self.runner = Some(runner);
    }

    /// Sets the plugin that runs scripts. If several sources set one, the earliest source's counts.
    fn set_interpreter(&mut self, interpreter: Arc<dyn Interpreter>) {
        self.interpreter = Some(interpreter);
    }

    /// Sets the scope's workspace. If several sources set one, the earliest source's counts.
    fn set_workspace(&mut self, workspace: Arc<dyn OpenWorkspace>) {
        self.workspace = Some(workspace);
    }

    /// Sets the plugins that the tenant has uploaded. Each yields to any other plugin of its name.
    fn set_uploads(&mut self, uploads: Listing) {
        self.uploads = Some(Box::new(uploads));
    }

    /// Adds the handler behind the [stand-in](crate::internal::StandIn) with this key.
    fn add_handler(&mut self, key: Digest, handler: Arc<dyn Handler>) {
        self.handlers.push((key, handler));
    }

    /// Adds pins, which hold for the tools of every source.
    fn add_pins(&mut self, pins: Pins) {
        self.pins.push(pins);
    }

    /// Reserves a plugin's name for this source, even while it has no tools to offer under that name.
    fn claim(&mut self, plugin: &str) {
        self.claims.push(plugin.to_owned());
    }

    /// The diagnostics that have been reported so far.
    fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl From<Vec<Tool>> for Listing {
    fn from(tools: Vec<Tool>) -> Self {
        Self { tools: tools.into_iter().map(|tool| (tool, None)).collect(), ..Self::default() }
    }
}

impl fmt::Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listing")
            .field("tools", &self.tools)
            .field("diagnostics", &self.diagnostics)
            .finish_non_exhaustive()
    }
}

/// The severity and category of a [`Diagnostic`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum DiagnosticKind {
    /// Something could not be loaded.
    Error,
    /// The machine failed to read a file or folder, as when descriptors have run out.
    #[doc(hidden)]
    MachineError,
    /// A plugin's context providers could not be loaded.
    #[doc(hidden)]
    ProviderError,
    /// An upstream MCP server cannot be used.
    #[doc(hidden)]
    UpstreamError,
    /// Something loaded, but perhaps not as it was meant.
    Warning,
    /// A warning: this name is enabled, but nothing has it.
    #[doc(hidden)]
    MissingEnabled(String),
    /// A warning: a plugin is missing only until a compilation ends.
    #[doc(hidden)]
    Compiling {
        /// Whether `Scope::catalog` waits for the compilation, as it does for a scope's first catalog.
        is_awaited: bool,
    },
}

/// Something that went wrong while a catalog was built.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The severity and category.
    pub kind: DiagnosticKind,
    /// The file or source that caused the problem.
    pub origin: String,
    /// The cause and the fix.
    pub message: String,
    /// The plugin that the diagnostic concerns. A call to that plugin is then told why it is missing.
    pub plugin: Option<String>,
    pub(crate) is_outage: bool,
    /// A further sentence that names the host's variables or files, and so is not for tenants.
    operator_note: Option<Box<str>>,
    is_starting: bool,
    pub(crate) is_of_pins: bool,
}

impl Diagnostic {
    /// Creates a diagnostic whose message starts with its origin.
    pub fn new(kind: DiagnosticKind, origin: impl Into<String>, message: impl fmt::Display) -> Self {
        let origin = origin.into();
        let message = one_line(&format!("{origin}: {message}"));
        Self {
            is_outage: kind == DiagnosticKind::MachineError,
            kind,
            origin,
            message,
            plugin: None,
            operator_note: None,
            is_starting: false,
            is_of_pins: false,
        }
    }

    /// Creates an error, for something that could not be loaded.
    pub fn error(origin: impl Into<String>, message: impl fmt::Display) -> Self {
        Self::new(DiagnosticKind::Error, origin, message)
    }

    /// Creates a warning, for something that loaded, but perhaps not as it was meant.
    pub fn warning(origin: impl Into<String>, message: impl fmt::Display) -> Self {
        Self::new(DiagnosticKind::Warning, origin, message)
    }

    /// Sets the plugin that the diagnostic concerns.
    pub fn about(self, plugin: &str) -> Self {
        Self { plugin: Some(plugin.to_owned()), ..self }
    }

    /// Adds a sentence that only [`for_operator`](Self::for_operator) shows.
    pub fn with_operator_note(self, note: &str) -> Self {
        Self { operator_note: Some(one_line(note).into()), ..self }
    }

    /// Returns the diagnostic with the operator's note appended to its message. Do not show the result to tenants.
    pub fn for_operator(&self) -> Self {
        let mut whole = self.clone();
        if let Some(note) = whole.operator_note.take() {
            whole.message.extend([" ", &*note]);
        }
        whole
    }

    /// Whether the diagnostic is an error rather than a warning.
    pub fn is_error(&self) -> bool {
        self.kind < DiagnosticKind::Warning
    }
}

/// Methods of [`Diagnostic`] for Toolcell's own crates.
#[ext(DiagnosticExt)]
pub impl Diagnostic {
    /// Marks the tools as missing only while a service is down. A call to one is then `unavailable`, not unknown.
    fn of_outage(self) -> Self {
        Self { is_outage: true, ..self }
    }

    /// Marks the origin as one that has yet to give its first answer.
    fn while_starting(self) -> Self {
        Self { is_starting: true, ..self }
    }

    /// Whether the origin has yet to give its first answer, which may be worth waiting for.
    fn is_starting(&self) -> bool {
        self.is_starting
    }

    /// Whether the tools have loaded, and are withheld only since they differ from their pins.
    fn is_of_pins(&self) -> bool {
        self.is_of_pins
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", if self.is_error() { "error" } else { "warning" }, self.message)
    }
}
