//! What the host knows of a connector, the plugin behind the configured tools of one body type.
#![expect(missing_docs, reason = "docs/connectors.md has each field")]

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::call::Call;
use crate::model::{Digest, Output, Result};
use crate::schema::{Schema, SchemaExt};
use crate::settings::{Destination, HostPattern, SecretScheme};

/// A plugin that exports `connector`.
#[async_trait]
pub trait Connector: Send + Sync + 'static {
    /// The plugin's name.
    fn name(&self) -> &str;

    /// Whether it is part of the host, and not an operator's.
    fn is_bundled(&self) -> bool {
        false
    }

    /// Known without loading it.
    fn body_type(&self) -> &str;

    /// What it says of itself.
    async fn traits(&self) -> Result<Arc<ConnectorDescriptor>>;

    /// Runs within what is left of the call's limits. A failure that the connector calls uncertain is `unavailable`.
    async fn run(&self, call: &Call, errand: ConnectorRequest<'_>) -> Result<Output>;
}

/// The answer of `describe`, with its schemas compiled.
#[derive(Deserialize)]
pub struct ConnectorDescriptor {
    pub body_type: String,
    pub intents: Vec<String>,
    #[serde(deserialize_with = "compiled")]
    pub body: Schema,
    pub updater: Option<UpdaterDescriptor>,
}

/// What a poller says of the updaters that use it.
#[derive(Deserialize)]
pub struct UpdaterDescriptor {
    pub body_type: String,
    #[serde(deserialize_with = "compiled")]
    pub body: Schema,
    #[serde(default)]
    pub by_message: bool,
    #[serde(default)]
    pub templates: BTreeMap<String, String>,
}

fn compiled<'de, D: Deserializer<'de>>(source: D) -> Result<Schema, D::Error> {
    let compiled = Schema::compile(Value::deserialize(source)?);
    compiled.map_err(|why| serde::de::Error::custom(format!("a schema {why}")))
}

/// One use of a connector. The texts are JSON.
#[derive(Clone, Copy)]
pub struct ConnectorRequest<'a> {
    pub definition: &'a str,
    /// An action with its request. Without one, the definition is checked.
    pub action: Option<(&'a str, &'a str)>,
    /// Without one, it has no network.
    pub grant: Option<&'a ConnectorGrant>,
}

/// What a record grants its connector.
#[derive(Clone)]
pub struct ConnectorGrant {
    /// For messages.
    pub tool: String,
    /// Of the record as it now is. Instances are shared only where this is the same.
    pub version: Digest,
    pub origin: Destination,
    /// The operator's policy, which must allow the origin too.
    pub hosts: Vec<HostPattern>,
    pub credential: Option<(SecretScheme, String)>,
}

/// A plugin that is named after a body type comes first, so that no other can take a bundled type over.
pub(crate) fn pick<'a>(all: &'a [Arc<dyn Connector>], body_type: &str) -> Option<&'a Arc<dyn Connector>> {
    let mut serving = all.iter().filter(|it| it.body_type() == body_type);
    let is_named = |it: &&Arc<dyn Connector>| it.name().replace('-', "_").eq_ignore_ascii_case(body_type);
    serving.clone().find(is_named).or_else(|| serving.next())
}
