//! Reads the security schemes: the secrets that serve them, and the parameters that those secrets supply.

use std::cell::Cell;

use foldhash::HashSet;

use crate::Credential;
use crate::names::plain_name;
use crate::parameters::Location;
use crate::source::{Source, Version};
use crate::text::is_token;
use crate::tree::Node;

/// How many schemes are read.
const MAX_SCHEMES: usize = 64;
const MAX_NAME: usize = 100;

#[derive(Default)]
pub struct Security<'a> {
    credentials: Vec<Credential>,
    /// Where API keys go.
    keys: Vec<(Location, &'a str)>,
    /// Whether an operation has the header `Authorization` as a parameter, as documents without schemes do.
    has_authorization: Cell<bool>,
}

impl<'a> Security<'a> {
    pub fn of(source: &Source<'a>) -> Self {
        let schemes = match source.version {
            Version::V2 => source.root.get("securityDefinitions"),
            _ => source.root.get("components").get("securitySchemes"),
        };
        let asked = source.root.get("security").items().iter().flat_map(Node::members).map(|(name, _)| name);
        let (mut security, mut taken) = (Self::default(), HashSet::default());
        for name in asked.take(MAX_SCHEMES).chain(schemes.members().take(MAX_SCHEMES).map(|(name, _)| name)) {
            let Ok(scheme) = source.follow(schemes.get(name)) else { continue };
            let name = plain_name(&name[..name.floor_char_boundary(MAX_NAME)]);
            if !name.is_empty()
                && taken.insert(name.clone())
                && let Some(scheme) = security.read(scheme)
            {
                security.credentials.push(Credential { name, scheme });
            }
        }
        security
    }

    /// Returns how a secret is attached for the scheme, unless none can serve it, as with digests or mutual TLS.
    fn read(&mut self, scheme: &'a Node<'a>) -> Option<String> {
        let lower =
            |key| scheme.get(key).as_str().filter(|it| it.len() <= MAX_NAME).map(str::to_ascii_lowercase);
        match (lower("type")?.as_str(), lower("scheme").as_deref()) {
            ("oauth2" | "openidconnect", _) | ("http", Some("bearer")) => Some("bearer".to_owned()),
            ("basic", _) | ("http", Some("basic")) => Some("basic".to_owned()),
            ("apikey", _) => {
                let name = scheme.get("name").as_str().filter(|name| (1..=MAX_NAME).contains(&name.len()))?;
                let location = Location::named(&lower("in")?)?;
                let attached = match location {
                    Location::Header if is_token(name) => format!("header:{name}"),
                    Location::Query if !name.contains(char::is_control) => format!("query:{name}"),
                    Location::Cookie => "header:Cookie".to_owned(),
                    _ => return None,
                };
                self.keys.push((location, name));
                Some(attached)
            }
            _ => None,
        }
    }

    /// Whether a parameter is a credential, which the host attaches and no caller gives.
    pub fn supplies(&self, location: Location, name: &str) -> bool {
        let is_header = location == Location::Header;
        if is_header && name.eq_ignore_ascii_case("authorization") {
            self.has_authorization.set(true);
            return true;
        }
        let is_same = |key: &str| if is_header { key.eq_ignore_ascii_case(name) } else { key == name };
        self.keys.iter().any(|(place, key)| *place == location && is_same(key))
    }

    pub fn query_keys(&self) -> Vec<&'a str> {
        self.keys.iter().filter(|(location, _)| *location == Location::Query).map(|(_, name)| *name).collect()
    }

    pub fn credentials(&self) -> Vec<Credential> {
        if self.credentials.is_empty() && self.has_authorization.get() {
            return vec![Credential {
                name: "authorization".to_owned(),
                scheme: "header:Authorization".to_owned(),
            }];
        }
        self.credentials.clone()
    }
}
