//! A plugin's settings and grants as data, and the traits through which a host supplies plugins, secrets and storage.

mod code;
mod database;
mod dial;
mod hosts;
mod keyvalue;
mod plugin;
mod plugin_store;
mod resolved_path;
mod secret;

pub use self::code::CodeSettings;
pub use self::database::DatabaseGrant;
pub use self::dial::{DialError, Dialer};
pub use self::hosts::{Destination, HostPattern, HostPatternExt, normalize_path};
pub use self::keyvalue::{Bucket, KeyValue, USER_KEY_MARK, split_user_key, user_key_prefix};
pub use self::plugin::{
    Approve, ApproveExt, DirGrant, Isolation, Plugin, PluginExt, PluginSettings, PluginSettingsExt,
    PluginSource, StateOwner, covers_tool_name,
};
pub use self::plugin_store::{DatabaseVersion, PluginLevel, PluginRow, PluginStore, StoredComponent};
pub use self::resolved_path::ResolvedPath;
pub use self::secret::{
    Secret, SecretScheme, SecretSource, SecretStore, SecretValue, Secrets, StoredSecret, find_stored_secret,
};
