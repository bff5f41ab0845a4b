//! One entry of a catalog, and the code behind it.

mod native;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use easy_ext::ext;
use serde_json::{Value, json};

pub use self::native::ToolBuilder;
use crate::call::Call;
use crate::model::id::MAX_CATALOG_NAME;
use crate::model::{Digest, Limits, Output, Result, ToolId};
use crate::schema::{Definition, Hints, ProviderDescriptor, Schema};

/// What kind of code is behind a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolKind {
    /// A function of the host's.
    Native,
    /// One of Toolcell's own, such as `list_tools`.
    Builtin,
    /// A tool of an upstream MCP server.
    Upstream,
    /// A component.
    Component {
        /// Its hash.
        digest: Digest,
        /// Whether it keeps an instance for each session.
        sessions: bool,
    },
}

/// The code behind a tool.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    /// Runs a call that has been checked, allowed and admitted. The future is dropped at the call's
    /// deadline or cancellation, so it must not block.
    async fn run(&self, call: &Call) -> Result<Output>;

    /// What kind of code it is.
    fn kind(&self) -> ToolKind {
        ToolKind::Native
    }

    /// For a component: its origin, and what it asks for and is granted.
    fn profile(&self) -> Option<Value> {
        None
    }
}

/// One entry of a catalog. Cloning it is cheap.
#[derive(Clone)]
pub struct Tool(Arc<Entry>);

/// A tool that is not kept alive, so that the next scope can have the same one.
#[derive(Default)]
pub struct WeakTool(Weak<Entry>);

impl WeakTool {
    /// Refers to `tool`.
    pub fn of(tool: &Tool) -> Self {
        Self(Arc::downgrade(&tool.0))
    }

    /// The tool, unless no catalog has it any more.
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

    /// A name for people, if it has one.
    pub fn title(&self) -> Option<&str> {
        self.0.definition.title.as_deref()
    }

    /// What the tool does.
    pub fn description(&self) -> &str {
        &self.0.definition.description
    }

    /// The schema of its arguments.
    pub fn parameters(&self) -> &Schema {
        &self.0.definition.parameters
    }

    /// The schema of its result, if it declares one.
    pub fn result(&self) -> Option<&Schema> {
        self.0.definition.result.as_deref()
    }

    /// What it says of its effects.
    pub fn hints(&self) -> Hints {
        self.0.definition.hints
    }

    /// Its limits, before a call's options and the host's ceilings.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// `{"plugin", "operation", "name", "description", "parameters", "hints"}`, with the schema as it was declared.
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

    /// The hash of its component, if it has one.
    pub fn digest(&self) -> Option<Digest> {
        match self.0.kind {
            ToolKind::Component { digest, .. } => Some(digest),
            _ => None,
        }
    }

    /// Whether it is one of Toolcell's own, such as `list_tools`.
    pub fn is_builtin(&self) -> bool {
        self.0.kind == ToolKind::Builtin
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
    /// A tool from parts that others share. Unless it is `prefixed`, its name is the bare operation.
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
        // A provider stays out, so that it can neither end a session nor be the one that is told of its loss.
        matches!(self.0.kind, ToolKind::Component { sessions: true, .. })
            && self.provider_descriptor().is_none()
    }

    /// Whether the two are clones of one tool.
    fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn kind(&self) -> ToolKind {
        self.0.kind
    }

    fn profile(&self) -> Option<Value> {
        self.0.handler.profile()
    }

    fn provider_descriptor(&self) -> Option<&ProviderDescriptor> {
        self.0.definition.provider.as_ref()
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.name()).finish()
    }
}
