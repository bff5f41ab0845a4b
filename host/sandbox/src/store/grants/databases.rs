//! Queries on the granted databases. The guest names a database, and never sees its URL.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{CallExt, Destination, HostPatternExt, RestrictionExt, SecretValue, Write};
use toolcell_catalog::{Call, DatabaseGrant, Error, ErrorKind, HostPattern, SecretSource};
use toolcell_sql::{Access, Address, Bounds, ErrorKind as Cause, Query, Target};
use wasmtime::component::{HasSelf, Linker};

use self::bindings::toolcell::plugin::databases;
use super::{Grant, secrets};
use crate::pool::OpenFiles;
use crate::store::{PluginBinding, Remedy, State};

mod bindings {
    wasmtime::component::bindgen!({ world: "database-imports", imports: { default: async | trappable } });
}

/// Connections belong to the node's pool, so an instance keeps nothing.
#[derive(Default)]
pub(super) struct Databases;

/// One call's use of one granted database.
struct Client<'a> {
    binding: &'a PluginBinding,
    call: &'a Call,
    open_files: &'a Arc<OpenFiles>,
    grant: &'a DatabaseGrant,
}

/// The kind and the message of the error that the guest gets.
type Failure = (&'static str, String);

impl Grant for Databases {
    fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
        databases::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
    }
}

impl databases::Host for State {
    async fn query(&mut self, name: String, request: String) -> wasmtime::Result<Result<String, String>> {
        let (binding, open_files) = (&*self.binding, &self.open_files);
        // The parameters are left out, since they are the users' data.
        let what = || {
            format!(
                "query {name} {}",
                serde_json::from_str::<serde_json::Value>(&request).unwrap_or_default()["sql"]
            )
        };
        let span = self.call.as_ref().map(|call| binding.trace(call, what)).unwrap_or_default();
        let answer = match (&self.call, binding.settings.databases.iter().find(|it| it.name == name)) {
            (None, _) => Err(("denied", "a database can be used only during a call".to_owned())),
            (Some(call), Some(grant)) => Client { binding, call, open_files, grant }.query(&request).await,
            (Some(call), None) => {
                let name = clip(&name, 64);
                let line = format!(r#"[allow] databases = [{{ name = {name:?}, env = "VARIABLE" }}]"#);
                Err((
                    "denied",
                    binding.refuse(call, &format!("the database '{name}'"), Remedy::Setting(&line)),
                ))
            }
        };
        span.end(|| answer.as_ref().map_or_else(|(kind, _)| *kind, |_| "ok").to_owned());
        Ok(answer.map_err(|(kind, message)| json!({"kind": kind, "message": message}).to_string()))
    }
}

impl Client<'_> {
    async fn query(&self, request: &str) -> Result<String, Failure> {
        let Self { binding, call, grant, .. } = self;
        let target = Arc::new(self.target().await?);
        let explain = |error| self.explain(error, &target.address.destination);
        let query = Arc::new(Query::parse(request, target.address.engine).map_err(explain)?);
        let deadline = grant.timeout.map_or(call.deadline(), |it| call.deadline().min(Instant::now() + it));
        let bytes = binding.settings.reply.try_into().unwrap_or(usize::MAX);
        let bounds = Bounds { rows: grant.rows, bytes, deadline };
        let run = |access| self.open_files.databases.run(&target, &query, access, bounds);
        // Only the database can tell whether a statement writes, so a tool that claims not to is first held to that.
        if !grant.write || call.tool().hints().read_only {
            match run(Access::Read).await {
                Err(error) if grant.write && matches!(error.kind, Cause::ReadOnly | Cause::Forbidden) => {}
                answer => return answer.map_err(explain),
            }
        }
        if !call.try_write(Write::Database) {
            return Err(("denied", format!("a read-only call may not change {}", self.subject())));
        }
        call.note_request();
        run(Access::Write).await.map_err(explain)
    }

    /// Reads the URL, and checks its host's name. The addresses are checked when a connection is made.
    async fn target(&self) -> Result<Target, Failure> {
        let Self { binding, call, grant, .. } = self;
        let url = secrets::value(binding, call, &grant.name, &grant.url).await;
        let url = url.map_err(|_| self.unavailable("its URL cannot be read"))?;
        let SecretValue { text, hosts: hosts_of_secret } =
            url.ok_or_else(|| self.unavailable("its URL is not set"))?;
        let address = Address::parse(&text).map_err(|why| self.unavailable(&format!("its URL {why}")))?;

        // A tenant may have written any other URL.
        let is_operators = matches!(grant.url, SecretSource::Env(_) | SecretSource::File(_));
        if address.is_exposed() && !is_operators {
            let how = "without verified TLS, which only a URL in `env` or `file` may turn off";
            return Err(self.refuse(how, Remedy::None));
        }
        let (to, host) = (&address.destination, entry(&address.destination));
        let default = || Vec::from_iter(if is_operators { &host } else { "*" }.parse());
        let hosts = whole_hosts(grant.hosts.clone().unwrap_or_else(default));
        if !to.is_in(&hosts) {
            return Err(self.refuse_host(&format!("at {host}"), &host));
        }
        if hosts_of_secret.is_some_and(|hosts| !to.is_in(&whole_hosts(hosts))) {
            return Err(
                self.refuse(&format!("at {host}, which the stored secret's `hosts` lack"), Remedy::None)
            );
        }
        let (scope, open_files) = (call.scope().clone(), Arc::downgrade(self.open_files));
        let tenant = scope.tenant().clone();
        let claim_file = Box::new(move || Some(open_files.upgrade()?.claim(&tenant).ok()? as _));
        Ok(Target { scope, address, hosts, tls: crate::store::tls(), claim_file })
    }

    fn explain(&self, error: toolcell_sql::Error, to: &Destination) -> Failure {
        let database = self.subject();
        match error.kind {
            Cause::Statement => {
                let code = error.code.as_ref().map(|code| format!(" (SQLSTATE {code})")).unwrap_or_default();
                ("statement", format!("a query on {database} failed: {error}{code}"))
            }
            Cause::ReadOnly if self.grant.write => {
                ("statement", format!("{database} itself is read-only: {error}"))
            }
            Cause::ReadOnly => {
                let line = self.entry_with("write = true");
                self.refuse(&format!("for more than reading: {error}"), Remedy::Setting(&line))
            }
            Cause::Forbidden => self.refuse(&format!("since {error}"), Remedy::None),
            // The address is left out: a tenant reads this too, and could map the network with it.
            Cause::PrivateAddress => {
                let pattern = entry(to) + if to.name == "localhost" { "" } else { "@ITS-ADDRESS" };
                self.refuse_host(&format!("at {}, which has a private address", entry(to)), &pattern)
            }
            Cause::Unavailable => self.unavailable(&error.message),
            Cause::Uncertain => {
                let (_, message) = self.unavailable(&error.message);
                ("uncertain", format!("{message}. The write may or may not have been made"))
            }
            Cause::Timeout => {
                let message = format!("a query on {database} did not finish: {error}");
                self.call.note_blocker(&Error::new(ErrorKind::Timeout, &message));
                ("timeout", message)
            }
        }
    }

    /// How messages name the database. A configured tool has only one, whose name nobody chose.
    fn subject(&self) -> String {
        match self.binding.origins {
            Some(_) => "the database".to_owned(),
            None => format!("the database '{}'", self.grant.name),
        }
    }

    /// The sidecar's line for this database, with a further key.
    fn entry_with(&self, key: &str) -> String {
        format!("[allow] databases = [{{ name = {:?}, ..., {key} }}]", self.grant.name)
    }

    fn refuse(&self, how: &str, remedy: Remedy) -> Failure {
        ("denied", self.binding.refuse(self.call, &format!("{} {how}", self.subject()), remedy))
    }

    fn refuse_host(&self, how: &str, pattern: &str) -> Failure {
        match self.binding.origins {
            Some(_) => self.refuse(how, Remedy::AllowHost(pattern)),
            None => self.refuse(how, Remedy::Setting(&self.entry_with(&format!("hosts = [{pattern:?}]")))),
        }
    }

    fn unavailable(&self, why: &str) -> Failure {
        let message = format!("{} is unavailable: {why}", self.subject());
        // Warn only once for a call, however often the guest asks.
        if !self.call.met_outage() {
            self.binding.warn(self.call, &one_line(&message));
        }
        self.call.note_outage();
        ("unavailable", message)
    }
}

/// The entry of a `hosts` list that names a database's host.
fn entry(to: &Destination) -> String {
    format!("{}:{}", to.name, to.port)
}

/// Leaves out the entries with a method or a path, which allow only HTTP.
fn whole_hosts(mut hosts: Vec<HostPattern>) -> Vec<HostPattern> {
    hosts.retain(HostPattern::is_whole_host);
    hosts
}
