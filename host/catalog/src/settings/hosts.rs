//! Which names and addresses a plugin may connect to.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;
use std::sync::LazyLock;

use easy_ext::ext;
use ipnet::IpNet;

use crate::model::{Error, Result};

/// The ranges in IANA's special-purpose registries, and Azure's host address 168.63.129.16, which looks public.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 \
     192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
     224.0.0.0/3 ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1"
        .split(' ')
        .map(|network| network.parse().expect("the list is of networks"))
        .collect()
});

/// One entry of a `hosts` list, which says where a plugin may send HTTP requests.
///
/// | Entry | Allows |
/// |---|---|
/// | `api.example.com` | That name, on ports 80 and 443, at public addresses |
/// | `*.example.com` | Its subdomains, on the same ports and addresses |
/// | `example.com:8443`, `example.com:*` | That port, or any |
/// | `*` | Any public host, on any port |
/// | `127.0.0.1:8080`, `[::1]:8080`, `localhost:8080` | That address, though it is private |
/// | `wiki.corp@10.1.0.0/16` | That name, also where it resolves into that private range |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    host: Host,
    port: Port,
    within: Option<IpNet>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Host {
    Any,
    /// The subdomains of a name, which is stored with a leading dot.
    Below(String),
    Name(String),
    Address(IpAddr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Port {
    Any,
    /// Ports 80 and 443.
    Web,
    Only(u16),
}

/// The host and port that a request goes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    /// The host in lower case, without a trailing dot.
    pub name: String,
    /// The IP address, if the host is written as one.
    pub address: Option<IpAddr>,
    /// The TCP port.
    pub port: u16,
}

impl Destination {
    /// Creates a destination from a host as a URL spells it.
    pub fn new(host: &str, port: u16) -> Self {
        let name = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        Self { address: address_in(&name), name, port }
    }

    /// Whether the host is `localhost` or a loopback address.
    pub fn is_loopback(&self) -> bool {
        self.name == "localhost" || self.address.is_some_and(|address| address.is_loopback())
    }

    /// Returns the entry of a `hosts` list that names this destination.
    pub fn entry(&self) -> String {
        if Port::Web.has(self.port) { self.name.clone() } else { format!("{}:{}", self.name, self.port) }
    }

    /// Whether any pattern matches. A host name must then pass [`may_resolve_to`](Self::may_resolve_to) as well.
    pub fn is_in(&self, patterns: &[HostPattern]) -> bool {
        patterns.iter().any(|pattern| pattern.matches(self))
    }

    /// Whether a request may connect to `address`, which the host resolved to. A private address needs a pattern
    /// that allows it explicitly.
    pub fn may_resolve_to(&self, address: IpAddr, patterns: &[HostPattern]) -> bool {
        let address = address.to_canonical();
        let names_it = |pattern: &HostPattern| match &pattern.host {
            Host::Address(named) => *named == address && pattern.port.has(self.port),
            _ if !pattern.matches(self) => false,
            Host::Name(name) if name == "localhost" => address.is_loopback(),
            _ => pattern.within.is_some_and(|range| range.contains(&address)),
        };
        // Secrets go to `localhost` in the clear, so it must not lead anywhere else.
        (self.name != "localhost" || address.is_loopback())
            && (is_public(address) || patterns.iter().any(names_it))
    }
}

impl HostPattern {
    fn matches(&self, to: &Destination) -> bool {
        self.port.has(to.port)
            && match (&self.host, to.address) {
                (Host::Any, address) => address.is_none_or(is_public),
                (Host::Address(named), Some(address)) => *named == address,
                (Host::Below(suffix), None) => to.name.len() > suffix.len() && to.name.ends_with(suffix),
                (Host::Name(name), None) => *name == to.name,
                _ => false,
            }
    }

    fn parse(text: &str) -> Option<Self> {
        let (text, within) = match text.split_once('@') {
            Some((text, range)) => (text, Some(range.parse().ok().or(address_in(range).map(IpNet::from))?)),
            None => (text, None),
        };
        let (host, port) = match text.rsplit_once(':').filter(|_| address_in(text).is_none()) {
            Some((host, "*")) => (host, Port::Any),
            Some((host, port)) => (host, Port::Only(port.parse().ok().filter(|port| *port > 0)?)),
            None => (text, if text == "*" { Port::Any } else { Port::Web }),
        };
        let host = host.strip_suffix('.').unwrap_or(host);
        let host = match (address_in(host), host.strip_prefix("*.")) {
            (Some(address), _) => Host::Address(address),
            _ if host == "*" => Host::Any,
            (_, Some(parent)) if is_name(parent) => Host::Below(format!(".{parent}")),
            _ if is_name(host) => Host::Name(host.to_owned()),
            _ => return None,
        };
        Some(Self { host, port, within })
    }
}

/// Methods of [`HostPattern`] for Toolcell's own crates.
#[ext(HostPatternExt)]
pub impl HostPattern {
    /// Whether the pattern's host is `*`.
    fn is_any(&self) -> bool {
        self.host == Host::Any
    }

    /// Whether this pattern matches every host and port that `other` does.
    fn covers(&self, other: &Self) -> bool {
        let has_port = self.port == Port::Any
            || self.port == other.port
            || matches!(other.port, Port::Only(it) if self.port.has(it));
        has_port
            && match (&self.host, &other.host) {
                (Host::Any, Host::Address(address)) => is_public(*address),
                (Host::Any, _) => true,
                (Host::Below(suffix), Host::Name(name) | Host::Below(name)) => name.ends_with(suffix),
                (ours, theirs) => ours == theirs,
            }
    }
}

impl FromStr for HostPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(&text.trim().to_ascii_lowercase()).ok_or_else(|| {
            Error::invalid(
                r#"takes hosts such as "api.example.com", "*.example.com" or "127.0.0.1:8080", with no scheme or path"#,
            )
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Any => f.write_str("*"),
            Host::Below(suffix) => write!(f, "*{suffix}"),
            Host::Name(name) => f.write_str(name),
            Host::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
            Host::Address(address) => write!(f, "{address}"),
        }?;
        match self.port {
            Port::Only(port) => write!(f, ":{port}")?,
            Port::Any if !self.is_any() => f.write_str(":*")?,
            _ => {}
        }
        match self.within {
            Some(range) => write!(f, "@{range}"),
            None => Ok(()),
        }
    }
}

impl Port {
    fn has(self, port: u16) -> bool {
        match self {
            Self::Any => true,
            Self::Web => matches!(port, 80 | 443),
            Self::Only(only) => only == port,
        }
    }
}

fn is_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    text.split('.').all(is_label)
}

fn address_in(host: &str) -> Option<IpAddr> {
    let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    bare.parse().ok().map(|address: IpAddr| address.to_canonical())
}

fn is_public(address: IpAddr) -> bool {
    match address {
        // A NAT64 gateway forwards such an address to the IPv4 address in its last four bytes.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into())
        }
        _ => !NOT_PUBLIC.iter().any(|network| network.contains(&address)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a request may go to `host:port`, if that resolves to `address`. Nothing is connected to.
    fn allows(list: &str, host: &str, port: u16, address: &str) -> bool {
        let patterns: Vec<HostPattern> = list.split(' ').map(|entry| entry.parse().unwrap()).collect();
        let to = Destination::new(host, port);
        to.is_in(&patterns)
            && to.may_resolve_to(to.address.unwrap_or_else(|| address.parse().unwrap()), &patterns)
    }

    #[test]
    fn a_list_allows_what_it_names_and_no_more() {
        const PUBLIC: &str = "93.184.216.34";
        for (list, host, port, address, expected) in [
            ("API.example.com", "api.EXAMPLE.com.", 443, PUBLIC, true),
            ("api.example.com", "api.example.com", 8443, PUBLIC, false),
            ("api.example.com:*", "api.example.com", 8443, PUBLIC, true),
            ("api.example.com:8443", "api.example.com", 443, PUBLIC, false),
            ("api.example.com", "api.example.com.evil.test", 443, PUBLIC, false),
            ("*.example.com", "a.b.example.com", 80, PUBLIC, true),
            ("*.example.com", "example.com", 80, PUBLIC, false),
            ("*.example.com", "evilexample.com", 80, PUBLIC, false),
            ("*.0.0.1", "127.0.0.1", 80, "", false),
            ("*", "example.com", 8443, PUBLIC, true),
            ("*", PUBLIC, 80, "", true),
            ("*", "[2606:4700::1]", 80, "", true),
            ("*", "localhost", 80, "127.0.0.1", false),
            ("*", "2130706433", 80, "127.0.0.1", false),
            ("api.example.com", "api.example.com", 443, "10.0.0.1", false),
            ("127.0.0.1:8080", "127.0.0.1", 8080, "", true),
            ("127.0.0.1:8080", "[::ffff:127.0.0.1]", 8080, "", true),
            ("127.0.0.1:8080", "127.0.0.1", 8081, "", false),
            ("* 127.0.0.1:8080", "rebound.test", 22, "127.0.0.1", false),
            ("[::1]:8080 ::2", "[::2]", 80, "", true),
            ("localhost:8080", "localhost", 8080, "::1", true),
            ("localhost:8080", "localhost", 8080, PUBLIC, false),
            ("wiki.corp@10.1.0.0/16", "wiki.corp", 443, "10.1.2.3", true),
            ("wiki.corp@10.1.0.0/16", "wiki.corp", 443, "10.2.2.3", false),
            ("wiki.corp@10.1.0.0/16", "10.1.2.3", 443, "", false),
            ("* wiki.corp@10.1.2.3", "other.corp", 443, "10.1.2.3", false),
        ] {
            assert_eq!(allows(list, host, port, address), expected, "{list}: {host}:{port} at {address}");
        }
    }

    #[test]
    fn no_spelling_of_a_private_address_is_public() {
        let private = "0.0.0.0 10.1.1.1 100.64.0.1 127.9.9.9 169.254.169.254 172.31.0.1 192.168.0.1 224.0.0.1 \
                       255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: fc00::1 \
                       fd00:ec2::254 fe80::1 ff02::1";
        for address in private.split(' ') {
            assert!(!allows("*", "rebound.test", 80, address), "{address}");
            assert!(!allows("*", address, 80, ""), "{address}");
        }
        assert!(allows("*", "example.com", 80, "64:ff9b::5db8:d822"));
    }

    #[test]
    fn what_is_no_host_is_refused() {
        for bad in
            ["", "https://a.com", "a.com/x", "a.*.com", "*a.com", "a.com:0", "a.com:x", "a b", "a@b", "é.com"]
        {
            assert!(bad.parse::<HostPattern>().is_err(), "{bad}");
        }
    }
}
