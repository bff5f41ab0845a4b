//! Runs a connector for one record, with that record's grants and none of its own.

use std::sync::Arc;

use async_trait::async_trait;
use toolcell_catalog::internal::{Connector, ConnectorDescriptor, ConnectorGrant, ConnectorRequest};
use toolcell_catalog::{
    BoxError, Call, Digest, Error, ErrorKind, Output, PluginSettings, Result, ScopeId, Secret, SecretSource,
    Secrets,
};
use wasmtime::component::{self, ComponentExportIndex, ComponentType, Lift, Resource, TypedFunc};

use crate::context::bindings::toolcell::plugin::host::Context;
use crate::context::bindings::toolcell::plugin::types::{self, Failure};
use crate::handler::{PluginHandler, Work, output, refusal, tool_error};
use crate::instance::{Code, Run};
use crate::role::{PluginLocation, Role};
use crate::{Component, Services};

/// A component's export `connector`, found and described.
pub(crate) struct Connection {
    pub code: Arc<Code>,
    pub check: ComponentExportIndex,
    pub perform: ComponentExportIndex,
    pub traits: Arc<ConnectorDescriptor>,
}

pub(crate) struct ConnectorPlugin {
    pub name: String,
    pub component: Component,
    pub connection: Arc<Connection>,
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
impl Connector for ConnectorPlugin {
    fn name(&self) -> &str {
        &self.name
    }

    fn body_type(&self) -> &str {
        &self.connection.traits.body_type
    }

    async fn traits(&self) -> Result<Arc<ConnectorDescriptor>> {
        Ok(self.connection.traits.clone())
    }

    async fn run(&self, call: &Call, errand: ConnectorRequest<'_>) -> Result<Output> {
        let grants = errand.grant.map(|it| (it.version, &it.hosts));
        let handler = PluginHandler {
            component: self.component.clone(),
            code: self.connection.code.clone(),
            function: None,
            role: Arc::new(self.role(errand.grant)),
            fingerprint: Digest::of(format!("{:?}", (&self.name, self.component.0.digest, grants))),
        };
        let answer = handler.run_alone(call, Work::ConnectorRequest(&self.connection, errand), true).await;
        answer.map_err(|error| handler.with_cause(call, error))
    }
}

impl ConnectorPlugin {
    fn role(&self, grant: Option<&ConnectorGrant>) -> Role {
        let (mut settings, mut services) = (PluginSettings::default(), Services::default());
        let mut site =
            PluginLocation { component: format!("the connector '{}'", self.name), settings: String::new() };
        if let Some(grant) = grant {
            site.component = format!("the configured tool '{}'", grant.tool);
            settings.hosts.clone_from(&grant.hosts);
            if let Some((scheme, value)) = grant.credential.clone() {
                let mut secret = Secret::new(SecretSource::Vault(String::new()), grant.hosts.clone());
                secret.scheme = scheme;
                settings.secrets.insert("credentials".to_owned(), secret);
                services.secrets = Some(Arc::new(OneSecret(value)));
            }
        }
        let origins = Some(grant.iter().map(|it| it.origin.clone()).collect());
        Role { origins, ..Role::new(&self.name, settings, site, Arc::new(services)) }
    }
}

struct OneSecret(String);

#[async_trait]
impl Secrets for OneSecret {
    async fn secret(&self, _: &ScopeId, _: &str) -> Result<Option<String>, BoxError> {
        Ok(Some(self.0.clone()))
    }
}

impl Connection {
    pub async fn call(
        &self,
        run: &mut Run<'_>,
        instance: component::Instance,
        ConnectorRequest { definition, action, .. }: ConnectorRequest<'_>,
    ) -> wasmtime::Result<Result<Output>> {
        let (store, context) = (&mut *run.store, Resource::new_borrow(0));
        let Some((action, request)) = action else {
            let check: Check = instance.get_typed_func(&mut *store, self.check)?;
            let (verdict,) = check.call_async(store, (context, definition)).await?;
            return Ok(verdict.map(|()| Output::from_json("null".to_owned())).map_err(refusal));
        };
        let perform: Perform = instance.get_typed_func(&mut *store, self.perform)?;
        let (answer,) = perform.call_async(store, (context, definition, action, request)).await?;
        Ok(answer.map(output).map_err(|error| match error {
            ConnectorError::Refused(failure) => refusal(failure),
            ConnectorError::Uncertain(failure) => {
                let error = tool_error(ErrorKind::Unavailable, &failure.message);
                refusal(failure).retry_after().into_iter().fold(error, Error::with_retry_after)
            }
        }))
    }
}
