//! The `connector` world: runs a connector for one configured tool, with that tool's grants and none of its own.

use std::sync::Arc;

use async_trait::async_trait;
use toolcell_catalog::internal::{
    Connector, ConnectorDescriptor, ConnectorGrant, ConnectorRequest, check_name,
};
use toolcell_catalog::{
    BoxError, Call, DatabaseGrant, Digest, ErrorKind, Output, PluginSettings, Result, ScopeId, Secret,
    SecretSource, Secrets,
};
use wasmtime::component::{
    Component as Compiled, ComponentExportIndex, ComponentType, Lift, Resource, TypedFunc,
};

use super::component::Component;
use super::describe::{Candidate, Interface, invalid_description, off_thread};
use super::handler::{BoundPlugin, Work};
use super::results::{guest_error, guest_output, tool_error};
use super::{Described, World, context};
use crate::bindings::host::Context;
use crate::bindings::types::{self, Failure};
use crate::compile::descriptor;
use crate::instance::{Code, Instance};
use crate::store::{PluginBinding, PluginLocation, Services};

const CONNECTOR: &str = "toolcell:plugin/connector@0.1.0";
/// The name under which a connector finds its record's database.
const DATABASE: &str = "database";

/// The world of a component that exports only a connector. A component of any other world may export one too.
pub(super) struct ConnectorWorld;

/// A component's `connector` interface, linked and described.
pub(super) struct ConnectorCode {
    pub code: Arc<Code>,
    check: ComponentExportIndex,
    perform: ComponentExportIndex,
    descriptor: Arc<ConnectorDescriptor>,
}

struct ConnectorPlugin {
    name: String,
    component: Component,
    connector: Arc<ConnectorCode>,
}

pub(super) struct ConnectorCall<'a> {
    pub connector: &'a ConnectorCode,
    pub request: ConnectorRequest<'a>,
}

#[derive(ComponentType, Lift)]
#[component(variant)]
enum ConnectorError {
    #[component(name = "refused")]
    Refused(Failure),
    #[component(name = "uncertain")]
    Uncertain(Failure),
}

type Check<'a> = TypedFunc<(Resource<Context>, &'a str), (Result<(), Failure>,)>;
type Perform<'a> =
    TypedFunc<(Resource<Context>, &'a str, &'a str, &'a str), (Result<types::Output, ConnectorError>,)>;

#[async_trait]
impl World for ConnectorWorld {
    fn name(&self) -> Option<&'static str> {
        Some("connector")
    }

    fn matches(&self, compiled: &Compiled) -> Result<bool> {
        Ok(Interface::find(compiled, CONNECTOR).is_some())
    }

    /// There is nothing more to describe, since [`ConnectorCode::find`] runs for every component.
    async fn describe(&self, _: &Candidate<'_>) -> Result<Arc<dyn Described>> {
        Ok(Arc::new(Self))
    }
}

impl Described for ConnectorWorld {}

impl ConnectorCode {
    /// Describes a component's connector, if it exports one.
    pub async fn find(candidate: &Candidate<'_>) -> Result<Option<Arc<Self>>> {
        let Some(interface) = Interface::find(candidate.compiled(), CONNECTOR) else { return Ok(None) };
        let describe = interface.function("describe")?;
        let (perform, check) = (interface.function("perform")?, interface.function("check")?);
        let description = candidate.call_describe(&|store, it| it.get_typed_func(store, describe)).await?;
        let descriptor =
            off_thread(move || parse_descriptor(&description).map_err(invalid_description)).await?;
        Ok(Some(Arc::new(Self { code: Arc::new(candidate.code()), check, perform, descriptor })))
    }
}

fn parse_descriptor(text: &str) -> Result<Arc<ConnectorDescriptor>, String> {
    let descriptor: ConnectorDescriptor = descriptor::read(text)?;
    check_name(&descriptor.body_type).map_err(|error| format!("its body type was refused: {error}"))?;
    Ok(Arc::new(descriptor))
}

impl Component {
    /// Returns the component as a connector with this name, if it exports one.
    pub fn connector(&self, name: &str) -> Option<Arc<dyn Connector>> {
        let connector = self.0.connector.clone()?;
        Some(Arc::new(ConnectorPlugin { name: name.to_owned(), component: self.clone(), connector }))
    }
}

#[async_trait]
impl Connector for ConnectorPlugin {
    fn name(&self) -> &str {
        &self.name
    }

    fn body_type(&self) -> &str {
        &self.connector.descriptor.body_type
    }

    async fn descriptor(&self) -> Result<Arc<ConnectorDescriptor>> {
        Ok(self.connector.descriptor.clone())
    }

    async fn run(&self, call: &Call, request: ConnectorRequest<'_>) -> Result<Output> {
        let grants = request.grant.map(|it| (it.version, &it.hosts));
        let plugin = BoundPlugin {
            component: self.component.clone(),
            code: self.connector.code.clone(),
            binding: Arc::new(self.binding(request.grant)),
            fingerprint: Digest::of(format!("{:?}", (&self.name, self.component.0.digest, grants))),
        };
        let work = ConnectorCall { connector: &self.connector, request };
        plugin.run_without_session(call, &work, true).await.map_err(|error| plugin.with_cause(call, error))
    }
}

impl ConnectorPlugin {
    fn binding(&self, grant: Option<&ConnectorGrant>) -> PluginBinding {
        let (mut settings, mut services) = (PluginSettings::default(), Services::default());
        let mut location =
            PluginLocation { component: format!("the connector '{}'", self.name), settings: String::new() };
        if let Some(grant) = grant {
            location.component = format!("the configured tool '{}'", grant.tool);
            settings.hosts.clone_from(&grant.hosts);
            if let Some((url, write)) = grant.database.clone() {
                let mut database = DatabaseGrant::new(DATABASE, SecretSource::Vault(String::new()));
                (database.hosts, database.write) = (Some(grant.hosts.clone()), write);
                settings.databases.push(database);
                services.secrets = Some(Arc::new(OneSecret(url)));
            } else if let Some((scheme, value)) = grant.credential.clone() {
                let mut secret = Secret::new(SecretSource::Vault(String::new()), grant.hosts.clone());
                secret.scheme = scheme;
                settings.secrets.insert("credentials".to_owned(), secret);
                services.secrets = Some(Arc::new(OneSecret(value)));
            }
        }
        let origins =
            Some(Vec::from_iter(grant.filter(|it| it.database.is_none()).map(|it| it.origin.clone())));
        let scrubbed = grant.map(|it| it.stored.clone()).unwrap_or_default();
        PluginBinding {
            origins,
            scrubbed,
            ..PluginBinding::new(&self.name, settings, location, Arc::new(services))
        }
    }
}

/// A vault that holds only the configured tool's credential.
struct OneSecret(String);

#[async_trait]
impl Secrets for OneSecret {
    async fn secret(&self, _: &ScopeId, _: &str) -> Result<Option<String>, BoxError> {
        Ok(Some(self.0.clone()))
    }
}

impl Work for ConnectorCall<'_> {
    async fn run(&self, instance: &mut Instance, code: &Code, _: &Call) -> wasmtime::Result<Result<Output>> {
        let ConnectorRequest { definition, action, .. } = self.request;
        let (store, started) = instance.start(code, |_, started| Ok(started)).await?;
        let Some((action, request)) = action else {
            let check: Check = started.get_typed_func(&mut *store, code.export(self.connector.check))?;
            let (verdict,) = check.call_async(store, (context::handle(), definition)).await?;
            return Ok(verdict.map(|()| Output::from_json("null".to_owned())).map_err(guest_error));
        };
        let perform: Perform = started.get_typed_func(&mut *store, code.export(self.connector.perform))?;
        let (answer,) = perform.call_async(store, (context::handle(), definition, action, request)).await?;
        Ok(answer.map(guest_output).map_err(|error| match error {
            ConnectorError::Refused(failure) => guest_error(failure),
            ConnectorError::Uncertain(failure) => {
                let error = tool_error(ErrorKind::Unavailable, &failure.message);
                match guest_error(failure).retry_after() {
                    Some(wait) => error.with_retry_after(wait),
                    None => error,
                }
            }
        }))
    }
}
