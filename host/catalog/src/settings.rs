//! A plugin's settings and grants as data, and the traits through which a host supplies plugins, secrets and storage.

mod hosts;
mod keyvalue;
mod plugin;
mod plugin_store;
mod resolved_path;
mod secret;

pub use self::hosts::{Destination, HostPattern, HostPatternExt};
pub use self::keyvalue::{Bucket, KeyValue};
pub use self::plugin::{
    DirGrant, Isolation, Plugin, PluginExt, PluginSettings, PluginSettingsExt, PluginSource,
};
pub use self::plugin_store::{DatabaseVersion, PluginLevel, PluginRow, PluginStore, StoredComponent};
pub use self::resolved_path::ResolvedPath;
pub use self::secret::{Secret, SecretScheme, SecretSource, Secrets};
