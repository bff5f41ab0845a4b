//! The registry reference that `push` and `pull` take, and whether the connection is encrypted.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use oci_client::Reference;

/// A reference that names its registry. It is reached over HTTPS, except on loopback or after `http://`.
#[derive(Clone)]
pub struct Address {
    pub reference: Reference,
    pub is_plain: bool,
}

impl Address {
    fn host(&self) -> &str {
        let registry = self.reference.registry();
        registry.rsplit_once(':').map_or(registry, |(host, _)| host)
    }

    pub fn is_loopback(&self) -> bool {
        self.host().eq_ignore_ascii_case("localhost")
            || self.host().parse().is_ok_and(|it: IpAddr| it.is_loopback())
    }

    pub fn is_same_repository(&self, other: &Self) -> bool {
        let ours = &self.reference;
        let theirs = &other.reference;
        ours.registry().eq_ignore_ascii_case(theirs.registry()) && ours.repository() == theirs.repository()
    }

    pub fn pinned_to(&self, digest: &str) -> Self {
        Self { reference: self.reference.clone_with_digest(digest.to_owned()), ..*self }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const EXAMPLE: &str = "A reference looks like registry.example.com/acme/units:1.0";
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("oci", text.trim()));
        // Docker would look a bare name up on Docker Hub, where anyone may own it.
        let has_registry =
            rest.split_once('/').is_some_and(|(first, _)| first.contains(['.', ':']) || first == "localhost");
        if !has_registry {
            return Err(format!(
                "it names no registry. {EXAMPLE}. For a ready-made plugin, use `toolcell add`"
            ));
        }
        let reference = rest.parse().map_err(|why| format!("{why}. {EXAMPLE}"))?;
        let mut address = Self { reference, is_plain: false };
        address.is_plain = match &*scheme.to_lowercase() {
            "oci" => address.is_loopback(),
            "http" => true,
            "https" => false,
            _ => return Err(format!("its scheme is unknown. {EXAMPLE}")),
        };
        Ok(address)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = match (self.is_plain, self.is_loopback()) {
            (true, false) => "http://",
            (false, true) => "https://",
            _ => "",
        };
        write!(f, "{scheme}{}", self.reference.whole())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_or_an_explicit_scheme_is_plain_and_that_survives_the_lock_file() {
        for (text, is_plain) in [
            ("example.com/a/b:1", false),
            ("oci://example.com/a", false),
            ("localhost.example.com/a", false),
            ("127.0.0.1.example.com:5000/a", false),
            ("https://localhost:5000/a", false),
            ("localhost/a", true),
            ("127.0.0.1:5000/a", true),
            ("http://example.com/a", true),
        ] {
            let address: Address = text.parse().unwrap();
            let again: Address = address.to_string().parse().unwrap();
            assert_eq!((address.is_plain, again.is_plain), (is_plain, is_plain), "{text}");
        }
    }
}
