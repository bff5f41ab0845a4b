//! The connectors that are the host's own code, since they need what no plugin gets: a socket, or the database.

pub(crate) mod files;
mod manual_upload;
mod sftp;

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};
use toolcell::{Call, Error, ErrorKind, Output, Result, async_trait};
use toolcell_catalog::internal::{Connector, ConnectorDescriptor, ConnectorGrant, ConnectorRequest};
use toolcell_store::Store;

use crate::credentials::Credentials;
use crate::errors::{FieldErrors, unreadable};
use crate::record::Prepared;

pub(crate) fn connectors(store: &Store) -> Vec<Arc<dyn Connector>> {
    vec![adapt(manual_upload::ManualUpload::new(store)), adapt(sftp::Sftp::new())]
}

/// A body type that the host serves itself. The methods are those that `docs/connectors.md` gives a plugin.
#[async_trait]
trait BodyType: Send + Sync + 'static {
    const NAME: &'static str;
    const INTENTS: &'static [&'static str] = &["data_exchange"];

    /// The JSON Schema of a record's body.
    fn schema() -> Value;

    /// Finds the errors that the schema cannot. Any member of the body may be missing.
    async fn check(&self, tool: Tool<'_>, errors: &mut FieldErrors);

    fn prepare(&self, tool: Tool<'_>) -> Result<Prepared>;

    async fn call(&self, tool: Tool<'_>, arguments: &Value) -> Result<Output>;
}

/// A configured tool during one request to its body type.
#[derive(Clone, Copy)]
struct Tool<'a> {
    call: &'a Call,
    definition: &'a Value,
    body: &'a Value,
    credentials: &'a Credentials,
    /// The server that the tool may reach. Only a call of a tool with an origin has one.
    grant: Option<&'a ConnectorGrant>,
}

impl<'a> Tool<'a> {
    /// A string of the body, or an empty one if there is none.
    fn text(&self, key: &str) -> &'a str {
        self.body[key].as_str().unwrap_or_default()
    }

    fn credential(&self, pointer: &str) -> Option<&'a str> {
        self.credentials.get(pointer).map(String::as_str)
    }
}

struct Adapter<T> {
    body_type: T,
    descriptor: OnceLock<Arc<ConnectorDescriptor>>,
}

fn adapt(body_type: impl BodyType) -> Arc<dyn Connector> {
    Arc::new(Adapter { body_type, descriptor: OnceLock::new() })
}

#[async_trait]
impl<T: BodyType> Connector for Adapter<T> {
    fn name(&self) -> &str {
        T::NAME
    }

    fn is_bundled(&self) -> bool {
        true
    }

    fn is_native(&self) -> bool {
        true
    }

    fn body_type(&self) -> &str {
        T::NAME
    }

    async fn descriptor(&self) -> Result<Arc<ConnectorDescriptor>> {
        let describe = || {
            let described = json!({"body_type": T::NAME, "intents": T::INTENTS, "body": T::schema()});
            Arc::new(serde_json::from_value(described).expect("a native body type has a valid schema"))
        };
        Ok(self.descriptor.get_or_init(describe).clone())
    }

    async fn run(&self, call: &Call, request: ConnectorRequest<'_>) -> Result<Output> {
        static NONE: Credentials = Credentials::new();
        let definition: &Value = &serde_json::from_str(request.definition).map_err(|_| unreadable())?;
        let credentials = request.credentials.unwrap_or(&NONE);
        let tool = Tool { call, definition, body: &definition["body"], credentials, grant: request.grant };
        match request.action {
            None => {
                let mut errors = FieldErrors::default();
                self.body_type.check(tool, &mut errors).await;
                errors.into_result("tool").map(|()| json!({}).into())
            }
            Some(("prepare", _)) => Ok(json!(self.body_type.prepare(tool)?).into()),
            Some(("call", arguments)) => {
                let arguments = serde_json::from_str(arguments).map_err(|error| {
                    Error::new(ErrorKind::InvalidArguments, format!("the arguments cannot be read: {error}"))
                })?;
                self.body_type.call(tool, &arguments).await
            }
            Some((action, _)) => Err(Error::tool(format!("`{}` has no action '{action}'", T::NAME))),
        }
    }
}
