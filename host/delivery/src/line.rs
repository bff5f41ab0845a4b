//! A connector, joined to one definition and to what its record grants.

use std::sync::{Arc, LazyLock};

use http::Uri;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolcell::{
    Arguments, Call, CallOptions, Catalog, Digest, Error, ErrorKind, Hints, HostPattern, Limits, Output,
    Result, Tool, ToolId, async_trait,
};
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{
    CatalogExt, Connector, ConnectorGrant, ConnectorRequest, Definition, Destination, Handler, ToolExt,
};

use crate::Delivery;
use crate::credentials::{self, Credentials, MASK};
use crate::faults::place;
use crate::record::Record;

/// Whose tools the hook and the metrics see for work that no call to a configured tool asked for.
const CHORES: &str = "delivery";

static ANY_OBJECT: LazyLock<Arc<Definition>> = LazyLock::new(|| {
    let definition = Definition::new(String::new(), json!({"type": "object"}), None, Hints::default());
    Arc::new(definition.expect("that is a schema"))
});

#[derive(Clone)]
pub(crate) struct Line {
    pub connector: Arc<dyn Connector>,
    definition: Arc<str>,
    grant: Option<Arc<ConnectorGrant>>,
    credentials: Arc<Credentials>,
}

impl Line {
    /// It has no network.
    pub fn new(connector: &Arc<dyn Connector>, definition: &Value) -> Self {
        Self {
            connector: connector.clone(),
            definition: definition.to_string().into(),
            grant: None,
            credentials: Arc::default(),
        }
    }

    /// For a stored tool, under the policy as it is now.
    pub async fn of_tool(
        delivery: &Delivery,
        catalog: &Catalog,
        tool: &Record,
        updater: Option<&Record>,
    ) -> Result<Self> {
        let credentials = tool.credentials(catalog.scope(), &delivery.0.key).await?;
        let definition =
            connectors_view(&tool.definition, credentials.keys(), updater.map(|it| &it.definition));
        let line = Self::new(connector_of(catalog, tool)?, &definition);
        let Some(origin) = tool.prepared.origin.as_deref().and_then(Origin::of) else { return Ok(line) };
        let hosts = delivery.allowed_hosts(catalog.scope().tenant());
        origin.check(&hosts).map_err(|why| Error::new(ErrorKind::Denied, why))?;
        let credential = credentials::assemble(&tool.prepared.auth, &credentials).map_err(|why| {
            Error::new(
                ErrorKind::Unavailable,
                format!("the tool's authentication {why}. Save the tool again."),
            )
        })?;
        let version = json!([tool.id, tool.prepared.origin, tool.prepared.auth, tool.sealed]).to_string();
        let grant = ConnectorGrant {
            tool: tool.slug.clone(),
            version: Digest::of(version),
            origin: origin.to,
            hosts,
            credential,
        };
        Ok(Self { grant: Some(Arc::new(grant)), credentials: credentials.into(), ..line })
    }

    /// As part of a call.
    pub async fn perform(&self, call: &Call, action: &str, request: &str) -> Result<Output> {
        self.run(call, Some((action, request))).await
    }

    /// As a call of its own, which is admitted and limited like any other, but is not the tenant's.
    pub async fn perform_alone<T: DeserializeOwned>(
        &self,
        catalog: &Catalog,
        action: &'static str,
        request: impl Into<Arguments>,
        limits: Limits,
    ) -> Result<T> {
        answer(&self.chore(catalog, Some(action), request, limits).await?, action)
    }

    /// Fails with a field for each fault of the definition.
    pub async fn check(&self, catalog: &Catalog) -> Result<()> {
        self.chore(catalog, None, &json!({}), Limits::default()).await.map(drop)
    }

    async fn chore(
        &self,
        catalog: &Catalog,
        action: Option<&'static str>,
        request: impl Into<Arguments>,
        limits: Limits,
    ) -> Result<Output> {
        // Compiling it does not count against the time limit.
        self.connector.traits().await?;
        let id = ToolId::new(CHORES, action.unwrap_or("check"))?;
        let tool =
            Tool::from_parts(id, true, ANY_OBJECT.clone(), limits, Arc::new(Chore(self.clone(), action)));
        catalog.call_unlisted(tool, request.into(), CallOptions::new().background()).await
    }

    async fn run(&self, call: &Call, action: Option<(&str, &str)>) -> Result<Output> {
        let errand = ConnectorRequest { definition: &self.definition, action, grant: self.grant.as_deref() };
        credentials::masked(self.connector.run(call, errand).await, &self.credentials)
    }
}

struct Chore(Line, Option<&'static str>);

#[async_trait]
impl Handler for Chore {
    async fn run(&self, call: &Call) -> Result<Output> {
        self.0.run(call, self.1.map(|action| (action, call.arguments_json()))).await
    }
}

pub(crate) fn answer<T: DeserializeOwned>(output: &Output, action: &str) -> Result<T> {
    output.parse().map_err(|error| {
        let why = one_line(&clip(&error.to_string(), 200));
        Error::new(ErrorKind::Output, format!("the connector's answer to `{action}` cannot be read: {why}"))
    })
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
    credentials.for_each(|pointer| _ = place(&mut body, pointer, MASK.into()));
    let mut view = json!({"name": tool["name"], "intent": tool["intent"], "body": body});
    for (key, member) in
        [("parameters", Some(tool)), ("response_extractor", Some(tool)), ("updater_body", updater)]
    {
        member.and_then(|it| it.get(key)).into_iter().for_each(|member| view[key] = member.clone());
    }
    for tag in ["/body/tool_body_type", "/updater_body/updater_body_type"] {
        crate::faults::take(&mut view, tag);
    }
    view
}

#[derive(PartialEq)]
pub(crate) struct Origin {
    is_encrypted: bool,
    to: Destination,
}

impl Origin {
    pub fn of(url: &str) -> Option<Self> {
        let uri: Uri = url.trim().parse().ok()?;
        let is_encrypted = uri.scheme() == Some(&http::uri::Scheme::HTTPS);
        let is_web = is_encrypted || uri.scheme() == Some(&http::uri::Scheme::HTTP);
        let to = Destination::new(uri.host()?, uri.port_u16().unwrap_or(if is_encrypted { 443 } else { 80 }));
        (is_web && !uri.authority()?.as_str().contains('@')).then_some(Self { is_encrypted, to })
    }

    pub fn can_carry_credentials(&self) -> bool {
        self.is_encrypted || self.to.is_loopback()
    }

    /// Where a name leads is checked again with each connection.
    pub fn check(&self, hosts: &[HostPattern]) -> Result<(), String> {
        let may_be_local = || self.to.may_resolve_to([127, 0, 0, 1].into(), hosts);
        if self.to.is_in(hosts) && (self.to.name != "localhost" || may_be_local()) {
            return Ok(());
        }
        let entry = self.to.entry();
        Err(format!(
            "this tenant's tools may not reach {entry}. To allow it, the operator adds to the file of --config:  \
             [delivery] hosts = [{entry:?}]"
        ))
    }
}
