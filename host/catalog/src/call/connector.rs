//! What the host knows of a connector, the plugin behind the configured tools of one body type.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::call::Call;
use crate::model::{Digest, Output, Result};
use crate::schema::{Schema, SchemaExt};
use crate::settings::{Destination, HostPattern, SecretScheme};

/// A plugin that exports `connector`, or the host's own code in such a plugin's place.
#[async_trait]
pub trait Connector: Send + Sync + 'static {
    /// The plugin's name.
    fn name(&self) -> &str;

    /// Whether the connector ships with the host, as opposed to being installed by an operator.
    fn is_bundled(&self) -> bool {
        false
    }

    /// Whether the connector is the host's own code. Only such a connector is given credentials, and may have an
    /// origin that is not HTTP.
    fn is_native(&self) -> bool {
        false
    }

    /// The body type that the connector serves, which is known without loading the plugin.
    fn body_type(&self) -> &str;

    /// Returns what the connector declares in `describe`.
    async fn descriptor(&self) -> Result<Arc<ConnectorDescriptor>>;

    /// Runs a request within what is left of the call's limits. A failure that the connector calls uncertain has
    /// the kind `unavailable`.
    async fn run(&self, call: &Call, request: ConnectorRequest<'_>) -> Result<Output>;
}

/// A connector's answer to `describe`, with its schemas compiled.
#[derive(Deserialize)]
pub struct ConnectorDescriptor {
    /// The body type of the configured tools that the connector serves.
    pub body_type: String,
    /// The intents that the connector supports, such as `sms`.
    pub intents: Vec<String>,
    /// The schema of a configured tool's body.
    #[serde(deserialize_with = "compiled")]
    pub body: Schema,
    /// Present if the connector can poll for the status of messages.
    pub updater: Option<UpdaterDescriptor>,
}

/// What a polling connector declares about the updaters that use it.
#[derive(Deserialize)]
pub struct UpdaterDescriptor {
    /// The body type of those updaters.
    pub body_type: String,
    /// The schema of an updater's body.
    #[serde(deserialize_with = "compiled")]
    pub body: Schema,
    /// Whether each poll is given the external ids of unfinished messages to ask about.
    #[serde(default)]
    pub by_message: bool,
    /// The ready-made event mappings, by their `type`.
    #[serde(default)]
    pub templates: BTreeMap<String, String>,
}

fn compiled<'de, D: Deserializer<'de>>(source: D) -> Result<Schema, D::Error> {
    let compiled = Schema::compile(Value::deserialize(source)?);
    compiled.map_err(|why| serde::de::Error::custom(format!("a schema {why}")))
}

/// One request to a connector.
#[derive(Clone, Copy)]
pub struct ConnectorRequest<'a> {
    /// The configured tool's definition, as JSON.
    pub definition: &'a str,
    /// An action's name and its request as JSON. With `None`, the connector only checks the definition.
    pub action: Option<(&'a str, &'a str)>,
    /// The connector's network access. With `None`, it has none.
    pub grant: Option<&'a ConnectorGrant>,
    /// For a [native](Connector::is_native) connector, the credentials by their JSON pointers into the body.
    pub credentials: Option<&'a BTreeMap<String, String>>,
}

/// The network access that a configured tool grants its connector.
#[derive(Clone)]
pub struct ConnectorGrant {
    /// The configured tool's slug, for error messages.
    pub tool: String,
    /// A hash of the tool's id, origin and credentials. Requests share instances only if their hashes are equal.
    pub version: Digest,
    /// The only host and port that the connector may send requests to.
    pub origin: Destination,
    /// The operator's policy, which must allow the origin too.
    pub hosts: Vec<HostPattern>,
    /// The credential that the host attaches to the connector's requests, and how it does so.
    pub credential: Option<(SecretScheme, String)>,
    /// If the origin is a database, its URL with the credentials, and whether the connector may write. The connector
    /// then has that database, and no HTTP.
    pub database: Option<(String, bool)>,
    /// The stored secrets within the credential, which are scrubbed from replies by themselves too.
    pub stored: Vec<String>,
}

/// Picks the connector for a body type. A plugin that is named after the type comes first, so that no other plugin
/// can take a bundled or native type over.
pub(crate) fn pick_connector<'a>(
    all: &'a [Arc<dyn Connector>],
    body_type: &str,
) -> Option<&'a Arc<dyn Connector>> {
    let mut serving = all.iter().filter(|it| it.body_type() == body_type);
    let is_named = |it: &&Arc<dyn Connector>| it.name().replace('-', "_").eq_ignore_ascii_case(body_type);
    serving.clone().filter(is_named).min_by_key(|it| it.is_native()).or_else(|| serving.next())
}
