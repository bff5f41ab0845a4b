//! Tools, the catalogs that list them, and the one way to call a tool or to guard a stream.

pub(crate) mod audit;
pub(crate) mod catalog;
pub(crate) mod connector;
pub(crate) mod context;
pub(crate) mod dispatch;
pub(crate) mod filter;
pub(crate) mod plan;
pub(crate) mod provider;
pub(crate) mod queues;
pub(crate) mod quota;
pub(crate) mod registry;
pub(crate) mod scope;
pub(crate) mod source;
pub(crate) mod stream;
pub(crate) mod tool;

pub use self::audit::{Audit, CallRecord, CallRecordExt};
pub use self::catalog::{Catalog, CatalogExt};
pub use self::connector::{
    Connector, ConnectorDescriptor, ConnectorGrant, ConnectorRequest, UpdaterDescriptor,
};
pub use self::context::{Call, CallExt};
pub use self::dispatch::Decision;
pub use self::filter::ToolFilter;
pub use self::plan::{CODE_EXEC, OpenWorkspace, Plan, PlanOptions, PlanPolicy, Runner};
pub use self::provider::{Provider, ProviderExt};
pub use self::quota::QuotaTableExt;
pub use self::quota::{Account, Quota, QuotaTable, Quotas, Rate};
pub use self::registry::{Registry, RegistryBuilder, RegistryExt, WeakRegistry};
pub use self::scope::{Scope, ScopeExt};
pub use self::source::{Diagnostic, DiagnosticExt, DiagnosticKind, Listing, ListingExt, ToolSource};
pub use self::stream::GuardOptionsExt;
pub use self::stream::{
    Detector, DetectorInput, DetectorStream, GuardOptions, GuardStream, Rejection, STREAM_GUARD, StreamEvent,
    StreamLimits, StreamStats,
};
pub use self::tool::{Handler, Tool, ToolBuilder, ToolExt, ToolKind, WeakTool};
