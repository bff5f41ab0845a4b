//! What Toolcell's other crates need beyond the public API. **Any release may change it.**
//!
//! A trait whose name ends in `Ext` adds internal methods to a public type, as [`CallExt`] does to
//! [`Call`](crate::Call).

pub use crate::call::{
    Account, ApprovalExt, CODE_EXEC, CallExt, CallRecordExt, CatalogExt, Connector, ConnectorDescriptor,
    ConnectorGrant, ConnectorRequest, Detector, DetectorInput, DetectorStream, DiagnosticExt,
    GuardOptionsExt, Handler, Interpreter, ListingExt, MAX_APPROVAL_WAIT, OpenWorkspace, PinnedTool, Pins,
    Plan, PlanOptions, PlanPolicy, PluginPins, ProviderExt, QuotaChanges, QuotaHolder, QuotaTableExt,
    RUN_CODE, Recorder, RegistryExt, RestrictionExt, Runner, STREAM_GUARD, ScopeExt, Script, ScriptFailure,
    StandIn, StartedCall, TapingExt, TenantSettings, ToolExt, ToolFilterExt, ToolKind, UpdaterDescriptor,
    Wait, WeakRegistry, WeakTool, Write, approval_question, visible_json,
};
pub use crate::capacity::{TenantSemaphores, workers};
pub use crate::model::{
    Budget, CallOptionsExt, DigestExt, Erasure, ErrorExt, LimitsExt, OutputExt, RecordedCall, RecordingExt,
    Replay, ReplayReport, Share, Span, Sweeper, Taping, ToolIdExt, Trace, UpstreamContent, check_name,
    check_user, fingerprint, json, long_numbers, mask, text, user_folder,
};
pub use crate::schema::{Definition, ProviderDescriptor, SchemaExt};
pub use crate::settings::{
    ApproveExt, DatabaseVersion, Destination, DialError, Dialer, HostPatternExt, PluginExt, PluginLevel,
    PluginRow, PluginSettingsExt, PluginStore, ResolvedPath, SecretStore, SecretValue, StoredComponent,
    USER_KEY_MARK, covers_tool_name, find_stored_secret, normalize_path, split_user_key, user_key_prefix,
};
