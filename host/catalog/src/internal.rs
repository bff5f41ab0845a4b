//! What Toolcell's other crates need beyond the public API. **Any release may change it.**
//!
//! A trait whose name ends in `Ext` adds internal methods to a public type, as [`CallExt`] does to
//! [`Call`](crate::Call).

pub use crate::call::{
    Account, CODE_EXEC, CallExt, CallRecordExt, CatalogExt, Connector, ConnectorDescriptor, ConnectorGrant,
    ConnectorRequest, Detector, DetectorInput, DetectorStream, DiagnosticExt, GuardOptionsExt, Handler,
    ListingExt, OpenWorkspace, Plan, PlanOptions, PlanPolicy, ProviderExt, QuotaTableExt, RegistryExt,
    Runner, STREAM_GUARD, ScopeExt, ToolExt, ToolKind, UpdaterDescriptor, WeakRegistry, WeakTool,
};
pub use crate::capacity::{TenantSemaphores, workers};
pub use crate::model::{
    Budget, CallOptionsExt, DigestExt, ErrorExt, LimitsExt, OutputExt, Share, Sweeper, ToolIdExt,
    UpstreamContent, check_name, json, long_numbers, text,
};
pub use crate::schema::{Definition, ProviderDescriptor, SchemaExt};
pub use crate::settings::{
    DatabaseVersion, Destination, HostPatternExt, PluginExt, PluginLevel, PluginRow, PluginSettingsExt,
    PluginStore, ResolvedPath, StoredComponent,
};
