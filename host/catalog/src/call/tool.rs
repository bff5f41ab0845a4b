//! One entry of a catalog, and the code behind it.

mod native;
mod stand_in;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use easy_ext::ext;
use serde_json::{Value, json};

pub use self::native::ToolBuilder;
pub use self::stand_in::StandIn;
use crate::call::Call;
use crate::model::{Digest, Limits, MAX_CATALOG_NAME, Output, Result, ToolId};
use crate::schema::{Definition, Hints, ProviderDescriptor, Schema};

/// What kind of code is behind a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolKind {
    /// A Rust function of the embedding host.
    Native,
    /// One of Toolcell's own tools, such as `list_tools`.
    Builtin,
    /// A tool of an upstream MCP server.
    Upstream,
    /// A WebAssembly component.
    Component {
        /// The component's hash.
        digest: Digest,
        /// Whether the plugin keeps an instance for each session.
        sessions: bool,
        /// Whether a scope's users share the plugin's instances.
        is_shared: bool,
        /// Whether calls are recorded, so that those which fail can be replayed.
        records_failures: bool,
    },
}

/// The code behind a tool.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    /// Runs a call that has been checked, allowed and admitted. The future is dropped at the call's
    /// deadline or cancellation, so it must not block.
    async fn run(&self, call: &Call) -> Result<Output>;

    /// What kind of code the handler runs.
    fn kind(&self) -> ToolKind {
        ToolKind::Native
    }

    /// Describes a component's origin, and what it asks for and is granted. Other handlers return `None`.
    fn profile(&self) -> Option<Value> {
        None
    }

    /// Whether the handler records and replays a call that asks for it.
    fn can_be_taped(&self) -> bool {
        false
    }

    /// The key of a [`StandIn`].
    fn stand_in_key(&self) -> Option<Digest> {
        None
    }
}

/// A tool that a catalog lists: its name, schemas and limits, and the code behind it. Cloning a tool is cheap.
#[derive(Clone)]
pub struct Tool(Arc<Entry>);

/// A reference that does not keep its tool alive, so that a cache can hand the next scope the same tool.
#[derive(Default)]
pub struct WeakTool(Weak<Entry>);

impl WeakTool {
    /// Creates a weak reference to `tool`.
    pub fn of(tool: &Tool) -> Self {
        Self(Arc::downgrade(&tool.0))
    }

    /// Returns the tool, unless it has been dropped.
    pub fn upgrade(&self) -> Option<Tool> {
        self.0.upgrade().map(Tool)
    }
}

struct Entry {
    id: ToolId,
    name: String,
    prefixed: bool,
    kind: ToolKind,
    definition: Arc<Definition>,
    limits: Limits,
    handler: Arc<dyn Handler>,
}

impl Tool {
    /// The plugin and operation.
    pub fn id(&self) -> &ToolId {
        &self.0.id
    }

    /// The name for models and MCP clients, such as `jq__query`. It fits `[A-Za-z0-9_-]{1,48}`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The tool's name for people, if it has one.
    pub fn title(&self) -> Option<&str> {
        self.0.definition.title.as_deref()
    }

    /// What the tool does.
    pub fn description(&self) -> &str {
        &self.0.definition.description
    }

    /// The schema of the tool's arguments.
    pub fn parameters(&self) -> &Schema {
        &self.0.definition.parameters
    }

    /// The schema of the tool's result, if it declares one.
    pub fn result(&self) -> Option<&Schema> {
        self.0.definition.result.as_deref()
    }

    /// What the tool declares about its effects.
    pub fn hints(&self) -> Hints {
        self.0.definition.hints
    }

    /// Whether a person must approve each call.
    pub fn needs_approval(&self) -> bool {
        self.0.definition.needs_approval
    }

    /// The tool's limits, before a call's options and the host's ceilings are applied.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Returns `{"plugin", "operation", "name", "description", "parameters", "hints"}`, with the schema as declared.
    pub fn to_json(&self) -> Value {
        json!({
            "plugin": self.id().plugin(),
            "operation": self.id().operation(),
            "name": self.name(),
            "description": self.description(),
            "parameters": self.parameters().as_json(),
            "hints": self.hints(),
        })
    }

    /// The hash of the tool's component, if it has one.
    pub fn digest(&self) -> Option<Digest> {
        match self.0.kind {
            ToolKind::Component { digest, .. } => Some(digest),
            _ => None,
        }
    }

    /// Whether the tool is one of Toolcell's own, such as `list_tools`.
    pub fn is_builtin(&self) -> bool {
        self.0.kind == ToolKind::Builtin
    }

    /// Whether only the tool's author says that it is read-only.
    pub(crate) fn claims_read_only(&self) -> bool {
        let definition = &self.0.definition;
        definition.hints.read_only && !definition.is_vouched
    }

    /// Whether the tool's settings have `approve = "writes"`, and spare it only because it is read-only.
    pub(crate) fn asks_before_writes(&self) -> bool {
        self.0.definition.asks_before_writes
    }

    pub(crate) fn is_exclusive(&self) -> bool {
        self.0.definition.is_exclusive
    }

    /// The name as it would be if it were not shortened.
    pub(crate) fn full_name(&self) -> Cow<'_, str> {
        match self.name().len() {
            ..MAX_CATALOG_NAME => self.name().into(),
            _ => self.id().full_name(self.is_prefixed()).into(),
        }
    }

    pub(crate) fn is_prefixed(&self) -> bool {
        self.0.prefixed
    }

    pub(crate) fn handler(&self) -> &dyn Handler {
        &*self.0.handler
    }
}

/// Methods of [`Tool`] for Toolcell's own crates.
#[ext(ToolExt)]
pub impl Tool {
    /// Creates a tool from parts that other tools may share. Unless it is `prefixed`, its name is the bare operation.
    fn from_parts(
        id: ToolId,
        prefixed: bool,
        definition: Arc<Definition>,
        limits: Limits,
        handler: Arc<dyn Handler>,
    ) -> Self {
        let name = id.catalog_name(prefixed);
        Self(Arc::new(Entry { id, name, prefixed, kind: handler.kind(), definition, limits, handler }))
    }

    /// Whether the calls of one session run in order on one instance.
    fn keeps_sessions(&self) -> bool {
        // A provider is excluded, so that it can neither end a session nor be the call that is told of its loss.
        matches!(self.0.kind, ToolKind::Component { sessions: true, .. })
            && self.provider_descriptor().is_none()
    }

    /// Whether the two are clones of one tool.
    fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// What kind of code is behind the tool.
    fn kind(&self) -> ToolKind {
        self.0.kind
    }

    /// The provider's descriptor, if this entry is a context provider rather than a tool.
    fn provider_descriptor(&self) -> Option<&ProviderDescriptor> {
        self.0.definition.provider.as_ref()
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.name()).finish()
    }
}
