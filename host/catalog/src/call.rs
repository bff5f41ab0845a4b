//! Tools, the catalogs that list them, the dispatcher that calls them, and guard streams.

mod approval;
mod audit;
mod catalog;
mod code;
mod connector;
mod context;
mod dispatch;
mod erasures;
mod filter;
mod parallel;
mod pins;
mod plan;
mod provider;
mod queues;
mod quota;
mod read_only;
mod recorder;
mod registry;
mod scope;
mod source;
mod stream;
mod tool;
mod waits;

pub use self::approval::{Approval, ApprovalExt, MAX_APPROVAL_WAIT, approval_question, visible_json};
pub use self::audit::{Audit, CallRecord, CallRecordExt};
pub use self::catalog::{Catalog, CatalogExt};
pub use self::code::{Interpreter, RUN_CODE, Script, ScriptFailure};
pub use self::connector::{
    Connector, ConnectorDescriptor, ConnectorGrant, ConnectorRequest, UpdaterDescriptor,
};
pub use self::context::{Call, CallExt};
pub use self::dispatch::Decision;
pub use self::filter::{ToolFilter, ToolFilterExt};
pub use self::parallel::StartedCall;
pub use self::pins::{PinnedTool, Pins, PluginPins};
pub use self::plan::{CODE_EXEC, OpenWorkspace, Plan, PlanOptions, PlanPolicy, Runner};
pub use self::provider::{Provider, ProviderExt};
pub use self::quota::{
    Account, Quota, QuotaChanges, QuotaHolder, QuotaTable, QuotaTableExt, Quotas, Rate, TenantSettings,
};
pub use self::read_only::{RestrictionExt, Write};
pub use self::recorder::{Recorder, TapingExt};
pub use self::registry::{Registry, RegistryBuilder, RegistryExt, WeakRegistry};
pub use self::scope::{Scope, ScopeExt};
pub use self::source::{Diagnostic, DiagnosticExt, DiagnosticKind, Listing, ListingExt, ToolSource};
pub use self::stream::{
    Detector, DetectorInput, DetectorStream, GuardOptions, GuardOptionsExt, GuardStream, Rejection,
    STREAM_GUARD, StreamEvent, StreamLimits, StreamStats,
};
pub use self::tool::{Handler, StandIn, Tool, ToolBuilder, ToolExt, ToolKind, WeakTool};
pub use self::waits::Wait;
