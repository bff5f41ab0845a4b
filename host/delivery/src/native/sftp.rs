//! The body type `sftp`, which lists, gets, puts and deletes files under one folder of an SSH server.

mod cache;
mod connection;
mod folder;
mod host_keys;
mod login;
mod private_key;
mod read;
mod write;

use std::net::Ipv6Addr;
use std::sync::Arc;

use russh::keys::{Algorithm, PrivateKey};
use serde_json::{Value, json};
use toolcell::{Error, Output, Result, async_trait};
use toolcell_catalog::internal::{Budget, TenantSemaphores, find_stored_secret};

use self::cache::Cache;
use self::folder::{Folder, Key};
use self::host_keys::HostKeys;
use super::files::{FileArguments, READ_OPERATIONS};
use super::{BodyType, Tool};
use crate::credentials::{LOGIN, MASK};
use crate::errors::FieldErrors;
use crate::record::Prepared;

const MAX_CONNECTIONS: usize = 128;
/// By default, OpenSSH starts to drop connections when ten have yet to log in.
const MAX_TENANT_CONNECTIONS: usize = 8;

pub(super) struct Sftp {
    connections: Arc<Budget>,
    /// Decrypting a key is slow by design.
    private_keys: Cache<Arc<PrivateKey>>,
    decrypting: TenantSemaphores,
    /// The type of the key that a tool's fingerprint turned out to be of, which saves the connections that found it.
    host_key_types: Cache<Algorithm>,
}

#[async_trait]
impl BodyType for Sftp {
    const NAME: &'static str = "sftp";

    fn schema() -> Value {
        serde_json::from_str(include_str!("sftp.json")).expect("the schema is JSON")
    }

    async fn check(&self, tool: Tool<'_>, errors: &mut FieldErrors) {
        if tool.body.get("host").is_some() {
            errors.note("/body/host", origin(tool));
        }
        if let Some(pinned) = tool.body.get("host_key") {
            errors.note("/body/host_key", HostKeys::parse(pinned));
        }
        for key in ["username", "folder"].into_iter().filter(|key| tool.text(key).contains(char::is_control))
        {
            errors.add(format!("/body/{key}"), "it must be one line");
        }
        if tool.text("folder").split('/').next() == Some("~") {
            errors.add("/body/folder", "SFTP has no `~`. Write `.` for the folder that the user starts in.");
        }
        let (key, passphrase) = (tool.credential("/private_key"), tool.credential("/passphrase"));
        // A stored secret is known only during a call, and a mask stands for a credential that is refused already.
        let is_known = |it: &str| it != MASK && find_stored_secret(it).is_none();
        match key {
            None if passphrase.is_some() => {
                errors.add("/body/private_key", "give the key with its passphrase")
            }
            None if tool.credential("/password").is_none() => {
                errors.add("/body/password", "a `password` or a `private_key` is required");
            }
            Some(key) if is_known(key) && passphrase.is_none_or(is_known) => {
                if let Err(problem) = self.private_key(tool, key).await {
                    errors.add(format!("/body/{}", problem.member), problem.why);
                }
            }
            _ => {}
        }
    }

    fn prepare(&self, tool: Tool<'_>) -> Result<Prepared> {
        let mut auth = json!({"as": LOGIN});
        for pointer in tool.credentials.keys() {
            auth[pointer.trim_start_matches('/')] = pointer.as_str().into();
        }
        let allowed = allowed(tool);
        let mut parameters = FileArguments::schema(&allowed);
        if allowed.contains(&"list") {
            parameters["properties"]["delimiter"] = json!({"type": "string", "enum": ["/"], "description": "Not needed: list gives one folder at a time."});
        }
        Ok(Prepared {
            origin: Some(origin(tool).map_err(Error::tool)?),
            identity: Some(HostKeys::parse(&tool.body["host_key"]).map_err(Error::tool)?.to_string()),
            auth,
            parameters,
            read_only: allowed.iter().all(|operation| READ_OPERATIONS.contains(operation)),
        })
    }

    async fn call(&self, tool: Tool<'_>, arguments: &Value) -> Result<Output> {
        let arguments = FileArguments(arguments);
        let key = || Key::of_file(arguments.required("key")?);
        // Each operation reads its arguments first, so that a bad call costs no connection.
        let result = match arguments.operation(&allowed(tool))? {
            "list" => {
                let prefix = Key::of_prefix(arguments.text("prefix")?.unwrap_or_default())?;
                let (after, limit) = arguments.list_bounds()?;
                self.open(tool).await?.list(prefix, &after, limit).await
            }
            "get" => {
                let (key, page) = (key()?, arguments.page()?);
                self.open(tool).await?.get(key, page, tool.call.limits().output).await
            }
            "put" => {
                let (key, content) = (key()?, write::content(arguments)?);
                self.open(tool).await?.put(key, &content).await
            }
            _ => {
                let key = key()?;
                self.open(tool).await?.delete(key).await
            }
        };
        result.map(Output::from)
    }
}

impl Sftp {
    pub fn new() -> Self {
        Self {
            connections: Budget::new(MAX_CONNECTIONS, MAX_TENANT_CONNECTIONS),
            private_keys: Cache::default(),
            decrypting: TenantSemaphores::default(),
            host_key_types: Cache::default(),
        }
    }

    async fn open(&self, tool: Tool<'_>) -> Result<Folder> {
        let mut key = None;
        if let Some(text) = tool.credential("/private_key") {
            let decoded = self.private_key(tool, text).await;
            key = Some(
                decoded
                    .map_err(|it| Error::tool(format!("the tool's {} is refused: {}", it.member, it.why)))?,
            );
        }
        let mut connection = self.connect(tool).await?;
        connection.log_in(tool.text("username"), key, tool.credential("/password")).await?;
        Folder::open(connection, tool.text("folder")).await
    }
}

fn allowed(tool: Tool<'_>) -> Vec<&str> {
    match tool.body["operations"].as_array() {
        Some(operations) => operations.iter().filter_map(Value::as_str).collect(),
        None => READ_OPERATIONS.to_vec(),
    }
}

fn origin(tool: Tool<'_>) -> Result<String, &'static str> {
    let (host, port) = (tool.text("host").to_ascii_lowercase(), tool.body["port"].as_u64().unwrap_or(22));
    if let Ok(address) = host.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        return Ok(format!("sftp://[{address}]:{port}"));
    }
    if !host.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_".contains(&it)) {
        return Err(
            "it must be a name or an IP address alone. The user, the port and the folder have keys of their own.",
        );
    }
    Ok(format!("sftp://{host}:{port}"))
}
