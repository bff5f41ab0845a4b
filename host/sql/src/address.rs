//! Reads a database's URL. Nothing else is read: no variable, no `.pgpass` and no file that the URL names.

use percent_encoding::percent_decode_str;
use toolcell_catalog::internal::Destination;
use toolcell_catalog::internal::text::clip;
use url::Url;

use crate::syntax::Engine;

const FORM: &str = "must have the form postgres://USER:PASSWORD@HOST:PORT/DATABASE or mysql://USER:PASSWORD@HOST:PORT/DATABASE, \
                    with any / ? # or % in the password percent-encoded";
/// Options that providers put in their URLs for other clients, and that change no answer.
const IGNORED: [&str; 8] = [
    "application_name",
    "channel_binding",
    "charset",
    "connect_timeout",
    "connection_limit",
    "parsetime",
    "pgbouncer",
    "pool_timeout",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tls {
    /// Required, with a certificate that is valid for the host's name.
    Verified,
    /// Required, with any certificate.
    Unverified,
    /// Used if the server offers it, with any certificate. This is the default on loopback.
    IfOffered,
    Off,
}

/// Where a database is, and how to log in. It has no `Debug`, since it holds the password.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    /// The protocol that the URL's scheme names.
    pub engine: Engine,
    /// The host and the port.
    pub destination: Destination,
    pub(crate) user: String,
    pub(crate) password: String,
    pub(crate) database: String,
    pub(crate) tls: Tls,
}

impl Address {
    /// Parses a URL. The error continues a sentence about the URL, and quotes none of its values.
    pub fn parse(text: &str) -> Result<Self, String> {
        let url = Url::parse(text.trim()).map_err(|_| FORM)?;
        let engine = Engine::of_scheme(url.scheme()).ok_or(FORM)?;
        let port = if engine == Engine::Postgres { 5432 } else { 3306 };
        let host = url.host_str().filter(|host| !host.is_empty() && !host.contains(['%', ',']));
        let host = host.ok_or("must name one host, and no Unix socket")?;
        if url.fragment().is_some() || url.path().contains('@') {
            return Err(FORM.to_owned());
        }
        let destination = Destination::new(host, url.port().unwrap_or(port));
        let mut address = Self {
            engine,
            user: decode(url.username())?,
            password: decode(url.password().unwrap_or_default())?,
            database: decode(url.path().trim_start_matches('/'))?,
            tls: if destination.is_loopback() { Tls::IfOffered } else { Tls::Verified },
            destination,
        };
        for (key, value) in url.query_pairs() {
            address.set(&key.to_ascii_lowercase().replace('-', "_"), &value)?;
        }
        if [&address.user, &address.password, &address.database].iter().any(|it| it.contains('\0')) {
            return Err("has a NUL character".to_owned());
        }
        if address.user.is_empty() { Err(format!("has no user. It {FORM}")) } else { Ok(address) }
    }

    /// Whether the password could reach someone other than the named host.
    pub fn is_exposed(&self) -> bool {
        self.tls != Tls::Verified && !self.destination.is_loopback()
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match (key, value.to_ascii_lowercase().replace('_', "-").as_str()) {
            ("user", _) => value.clone_into(&mut self.user),
            ("password", _) => value.clone_into(&mut self.password),
            ("sslmode" | "ssl_mode" | "ssl", mode) => {
                self.tls = match mode {
                    "verify-full" | "verify-identity" | "verify-ca" | "require" | "required" | "true" => {
                        Tls::Verified
                    }
                    "no-verify" => Tls::Unverified,
                    "disable" | "disabled" | "false" => Tls::Off,
                    "prefer" | "preferred" | "allow" => self.tls,
                    _ => return Err("must have the sslmode verify-full, no-verify or disable".to_owned()),
                }
            }
            ("sslrootcert", "system") | ("schema", "public") => {}
            ("sslrootcert" | "ssl_ca", _) => {
                return Err(
                    "may not name a file. Add the authority's certificate to the system's, or to the file \
                            that SSL_CERT_FILE names"
                        .to_owned(),
                );
            }
            _ if IGNORED.contains(&key) => {}
            // What follows a raw `?` in a password looks like an option, and must not be quoted.
            _ if key.contains('@') || value.contains('@') => return Err(FORM.to_owned()),
            _ => {
                return Err(format!("has the option `{}`, which is not supported. Remove it", clip(key, 40)));
            }
        }
        Ok(())
    }
}

fn decode(part: &str) -> Result<String, &'static str> {
    percent_decode_str(part).decode_utf8().map(String::from).map_err(|_| FORM)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_explicit_mode_or_loopback_goes_without_a_verified_name() {
        for (url, tls, is_exposed) in [
            ("postgres://u:p@db.example/d", Tls::Verified, false),
            ("postgresql+psycopg://u:p@db.example/d?sslmode=prefer", Tls::Verified, false),
            ("postgres://u:p@db.example/d?sslmode=require&channel_binding=require", Tls::Verified, false),
            ("mysql://u:p@db.example/d?ssl-mode=DISABLED", Tls::Off, true),
            ("mariadb://u:p@db.example/d?sslmode=no-verify", Tls::Unverified, true),
            ("mysql://u@[::1]/d", Tls::IfOffered, false),
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!((address.tls, address.is_exposed()), (tls, is_exposed), "{url}");
        }
    }

    #[test]
    fn the_parts_are_decoded() {
        let Address { destination, user, password, database, .. } =
            Address::parse(" mysql://a%40b:p%2F@ss@DB.example/my%20shop\n").unwrap();
        assert_eq!((destination.name.as_str(), destination.port), ("db.example", 3306));
        assert_eq!([user, password, database], ["a@b", "p/@ss", "my shop"]);
    }

    #[test]
    fn a_bad_url_is_refused_and_not_quoted() {
        for (url, reason) in [
            ("host=db password=hunter2", "must have the form"),
            ("sqlite:///hunter2.db", "must have the form"),
            ("postgres://u:12?hunter2@db/d", "must have the form"),
            ("postgres://u:12/hunter2@db/d", "must have the form"),
            ("postgres:///d?host=/run/hunter2", "no Unix socket"),
            ("postgres://u@%2Frun%2Fhunter2/d", "no Unix socket"),
            ("postgres://u@db/d?host=hunter2", "the option `host`"),
            ("postgres://u@db/d?passfile=/hunter2", "the option `passfile`"),
            ("postgres://u@db/d?sslrootcert=/hunter2", "may not name a file"),
            ("postgres://u%00options:hunter2@db/d", "NUL"),
            ("postgres://db/hunter2", "has no user"),
        ] {
            let error = Address::parse(url).err().unwrap();
            assert!(error.contains(reason) && !error.contains("hunter2"), "{url}: {error}");
        }
    }
}
