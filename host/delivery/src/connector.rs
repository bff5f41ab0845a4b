//! Runs a connector with one tool's definition, and with the network access and credentials of that tool's record.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolcell::{
    Arguments, Call, CallOptions, Catalog, Digest, Error, ErrorKind, Hints, Limits, Output, Result, Tool,
    ToolId, async_trait,
};
use toolcell_catalog::internal::text::{clip, duration, one_line};
use toolcell_catalog::internal::{
    CallExt, CatalogExt, Connector, ConnectorGrant, ConnectorRequest, Definition, Handler, ToolExt,
};

use crate::Delivery;
use crate::credentials::{self, Credentials, MASK};
use crate::origin::Origin;
use crate::pointer::{insert, take};
use crate::record::Record;

/// The body type of the connector that renders templates. No tool may have it.
pub(crate) const RENDERER: &str = "liquid";
/// The plugin name that hooks and metrics see for background work, such as checks and polls.
const BACKGROUND_PLUGIN: &str = "delivery";

static ANY_OBJECT: LazyLock<Arc<Definition>> = LazyLock::new(|| {
    let definition = Definition::new(String::new(), json!({"type": "object"}), None, Hints::default());
    Arc::new(definition.expect("that is a schema"))
});

#[derive(Clone)]
pub(crate) struct BoundConnector {
    pub connector: Arc<dyn Connector>,
    definition: Arc<str>,
    grant: Option<Arc<ConnectorGrant>>,
    credentials: Arc<Credentials>,
}

impl BoundConnector {
    /// Binds a connector to a definition, with no network access and no credentials.
    pub fn new(connector: &Arc<dyn Connector>, definition: &Value) -> Self {
        Self {
            connector: connector.clone(),
            definition: definition.to_string().into(),
            grant: None,
            credentials: Arc::default(),
        }
    }

    /// Lets a native connector check the credentials of a tool that is not stored yet.
    pub fn with_credentials(self, credentials: &Credentials) -> Self {
        match self.connector.is_native() {
            true => Self { credentials: Arc::new(credentials.clone()), ..self },
            false => self,
        }
    }

    /// Binds a stored tool's connector, with the access that the current policy allows.
    pub async fn of_tool(
        delivery: &Delivery,
        catalog: &Catalog,
        user: Option<&str>,
        tool: &Record,
        updater: Option<&Record>,
    ) -> Result<Self> {
        let mut credentials = tool.credentials(catalog.scope(), &delivery.0.key).await?;
        let definition =
            connectors_view(&tool.definition, credentials.keys(), updater.map(|it| &it.definition));
        let bound = Self::new(connector_of(catalog, tool)?, &definition);
        let origin = tool.prepared.origin.as_deref().and_then(|it| Origin::of(it, &*bound.connector));
        let Some(origin) = origin else { return Ok(bound) };
        let hosts = origin.applicable(delivery.allowed_hosts(catalog.scope().tenant()));
        origin.check(&hosts).map_err(|why| Error::new(ErrorKind::Denied, why))?;
        let mut stored = Vec::new();
        for credential in credentials.values_mut() {
            stored.extend(delivery.fill_in_stored(credential, catalog.scope(), user, &origin.to).await?);
        }
        let credential = credentials::assemble(&tool.prepared.auth, &credentials).map_err(|why| {
            Error::new(
                ErrorKind::Unavailable,
                format!("the tool's authentication {why}. Save the tool again."),
            )
        })?;
        let login = credentials::database_login(&tool.prepared.auth, &credentials).ok();
        let url = login.and_then(|(user, password)| origin.database_url(user, password));
        let database = url.map(|url| (url, !tool.prepared.read_only));
        let version =
            json!([tool.id, tool.prepared.origin, tool.prepared.auth, tool.sealed, credentials, database])
                .to_string();
        // A provider may repeat a stored secret without the text that its credential has around it.
        credentials
            .extend(stored.iter().enumerate().map(|(index, it)| (format!("stored {index}"), it.clone())));
        let grant = ConnectorGrant {
            tool: tool.slug.clone(),
            version: Digest::of(version),
            origin: origin.to,
            hosts,
            credential,
            database,
            stored,
        };
        Ok(Self { grant: Some(Arc::new(grant)), credentials: credentials.into(), ..bound })
    }

    /// Performs an action as part of `call`.
    pub async fn perform(&self, call: &Call, action: &str, request: &str) -> Result<Output> {
        self.run(call, Some((action, request))).await
    }

    /// Performs an action as a background call, which is admitted and limited like any other, but is not the tenant's.
    pub async fn perform_in_background<T: DeserializeOwned>(
        &self,
        catalog: &Catalog,
        action: &'static str,
        request: impl Into<Arguments>,
        limits: Limits,
    ) -> Result<T> {
        parse_answer(&self.run_in_background(catalog, Some(action), request, limits).await?, action)
    }

    /// Has the connector check the definition. The error has a field for each invalid part.
    pub async fn check(&self, catalog: &Catalog) -> Result<()> {
        self.run_in_background(catalog, None, &json!({}), Limits::default()).await.map(drop)
    }

    async fn run_in_background(
        &self,
        catalog: &Catalog,
        action: Option<&'static str>,
        request: impl Into<Arguments>,
        limits: Limits,
    ) -> Result<Output> {
        // The connector is compiled first, so that compiling does not count against the time limit.
        self.connector.descriptor().await?;
        let id = ToolId::new(BACKGROUND_PLUGIN, action.unwrap_or("check"))?;
        let handler = Arc::new(BackgroundHandler { bound: self.clone(), action });
        let tool = Tool::from_parts(id, true, ANY_OBJECT.clone(), limits, handler);
        catalog.call_unlisted(tool, request.into(), CallOptions::new().background()).await
    }

    async fn run(&self, call: &Call, action: Option<(&str, &str)>) -> Result<Output> {
        let request = ConnectorRequest {
            definition: &self.definition,
            action,
            grant: self.grant.as_deref(),
            credentials: self.connector.is_native().then_some(&*self.credentials),
        };
        let answer = self.connector.run(call, request).await;
        match self.grant.as_ref().is_some_and(|grant| grant.database.is_some()) {
            // A database repeats what the caller wrote, so a mask would confirm a guess, and spoil rows.
            true => answer,
            false => credentials::masked(answer, &self.credentials),
        }
    }
}

/// The handler of a background call. Without an action, the connector checks the definition.
struct BackgroundHandler {
    bound: BoundConnector,
    action: Option<&'static str>,
}

#[async_trait]
impl Handler for BackgroundHandler {
    async fn run(&self, call: &Call) -> Result<Output> {
        self.bound.run(call, self.action.map(|action| (action, call.arguments_json()))).await
    }
}

pub(crate) fn parse_answer<T: DeserializeOwned>(output: &Output, action: &str) -> Result<T> {
    output.parse().map_err(|error| {
        let why = one_line(&clip(&error.to_string(), 200));
        Error::new(ErrorKind::Output, format!("the connector's answer to `{action}` cannot be read: {why}"))
    })
}

/// Ends `work` at the record's timeout, and always a little before the call's, so that there is time to record that.
pub(crate) async fn with_timeout<T>(
    call: &Call,
    tool: &Record,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let left = call.deadline().saturating_duration_since(Instant::now());
    let timeout = tool.duration("/timeout").min(left - (left / 5).min(Duration::from_secs(1)));
    tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| {
        Err(Error::new(
            ErrorKind::Timeout,
            format!("the provider did not answer within {}", duration(timeout)),
        ))
    })
}

/// The body types that a tool may have.
pub(crate) fn body_types(catalog: &Catalog) -> BTreeSet<&str> {
    catalog.connectors().iter().map(|it| it.body_type()).filter(|it| *it != RENDERER).collect()
}

pub(crate) fn connector_of<'a>(catalog: &'a Catalog, tool: &Record) -> Result<&'a Arc<dyn Connector>> {
    let body_type = tool.text("/body/tool_body_type");
    catalog.connector(body_type).ok_or_else(|| {
        let message = format!(
            "no connector serves the body type '{body_type}'. The operator must put its plugin back."
        );
        Error::new(ErrorKind::Unavailable, message)
    })
}

/// A tool's definition as its connector gets it, with a mask for each credential.
pub(crate) fn connectors_view<'a>(
    tool: &Value,
    credentials: impl Iterator<Item = &'a String>,
    updater: Option<&Value>,
) -> Value {
    let mut body = tool.get("body").cloned().unwrap_or_else(|| json!({}));
    for pointer in credentials {
        insert(&mut body, pointer, MASK.into());
    }
    let mut view = json!({"name": tool["name"], "intent": tool["intent"], "body": body});
    for (key, source) in [
        ("parameters", Some(tool)),
        ("data_source_id", Some(tool)),
        ("response_extractor", Some(tool)),
        ("updater_body", updater),
    ] {
        if let Some(member) = source.and_then(|it| it.get(key)) {
            view[key] = member.clone();
        }
    }
    for tag in ["/body/tool_body_type", "/updater_body/updater_body_type"] {
        take(&mut view, tag);
    }
    view
}
