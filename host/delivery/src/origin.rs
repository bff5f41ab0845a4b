//! The one server that a configured tool may reach, and whether the operator's policy allows it.

use http::Uri;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use toolcell::HostPattern;
use toolcell_catalog::internal::{Connector, Destination, HostPatternExt};

#[derive(PartialEq)]
struct Scheme {
    name: &'static str,
    default_port: u16,
    /// Whether credentials are safe on their way to another machine.
    is_encrypted: bool,
    protocol: Protocol,
}

#[derive(PartialEq)]
enum Protocol {
    Web,
    /// The sandbox's `databases` grant, which insists on TLS beyond this machine.
    Database,
    /// One that only a native connector speaks.
    Native,
}

static SCHEMES: [Scheme; 7] = [
    Scheme { name: "https", default_port: 443, is_encrypted: true, protocol: Protocol::Web },
    Scheme { name: "http", default_port: 80, is_encrypted: false, protocol: Protocol::Web },
    Scheme { name: "sftp", default_port: 22, is_encrypted: true, protocol: Protocol::Native },
    Scheme { name: "postgres", default_port: 5432, is_encrypted: true, protocol: Protocol::Database },
    Scheme { name: "postgresql", default_port: 5432, is_encrypted: true, protocol: Protocol::Database },
    Scheme { name: "mysql", default_port: 3306, is_encrypted: true, protocol: Protocol::Database },
    Scheme { name: "mariadb", default_port: 3306, is_encrypted: true, protocol: Protocol::Database },
];

#[derive(PartialEq)]
pub(crate) struct Origin {
    scheme: &'static Scheme,
    pub to: Destination,
    /// The path that names the database, if the origin is one.
    database: Option<String>,
}

impl Origin {
    /// Reads an origin that this connector can use.
    ///
    /// It parses with `http::Uri`, as the sandbox does when it holds a request to this origin. `url` rewrites some hosts
    /// (`127.1`, `%61.example`), so the origin that is checked here could differ from the one that is enforced.
    pub fn of(url: &str, connector: &dyn Connector) -> Option<Self> {
        let uri: Uri = url.trim().parse().ok()?;
        let scheme = SCHEMES.iter().find(|it| uri.scheme_str() == Some(it.name))?;
        let to = Destination::new(uri.host()?, uri.port_u16().unwrap_or(scheme.default_port));
        let is_usable = scheme.protocol != Protocol::Native || connector.is_native();
        let database = (scheme.protocol == Protocol::Database).then(|| uri.path().to_owned());
        (is_usable && !uri.authority()?.as_str().contains('@')).then_some(Self { scheme, to, database })
    }

    pub fn is_database(&self) -> bool {
        self.database.is_some()
    }

    /// The URL of the database, if the origin is one. It is built from the parts that were checked, and has no options.
    pub fn database_url(&self, user: &str, password: &str) -> Option<String> {
        let (Destination { name, port, .. }, path) = (&self.to, self.database.as_ref()?);
        let [user, password] = [user, password].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
        Some(format!("{}://{user}:{password}@{name}:{port}{path}", self.scheme.name))
    }

    pub fn can_carry_credentials(&self) -> bool {
        self.scheme.is_encrypted || self.to.is_loopback()
    }

    /// Those of `hosts` that count for this origin. An entry with a method or a path allows only HTTP.
    pub fn applicable(&self, mut hosts: Vec<HostPattern>) -> Vec<HostPattern> {
        hosts.retain(|it| self.scheme.protocol == Protocol::Web || it.is_whole_host());
        hosts
    }

    /// Fails unless `hosts` allows this origin. The addresses that a name resolves to are checked at each connection.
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
