//! Which names and addresses a plugin may connect to, and which requests it may send there.

mod path;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;
use std::sync::LazyLock;

use easy_ext::ext;
use ipnet::IpNet;

use self::path::PathPattern;
pub use self::path::normalize_path;
use crate::model::{Error, Result};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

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
/// | `GET api.example.com` | Only that method |
/// | `api.example.com/repos/acme/*` | Only the paths below that one. A `*` further left stands for one segment. |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    host: Host,
    port: Port,
    within: Option<IpNet>,
    method: Option<String>,
    path: Option<PathPattern>,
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

    /// Whether a credential may be sent here with `scheme`: over TLS, or without leaving this machine.
    pub fn is_secure_with(&self, scheme: &str) -> bool {
        scheme == "https" || (scheme == "http" && self.is_loopback())
    }

    /// Returns the entry of a `hosts` list that names this destination.
    pub fn entry(&self) -> String {
        if Port::Web.has(self.port) { self.name.clone() } else { format!("{}:{}", self.name, self.port) }
    }

    /// Whether a pattern allows a request with this method and [normalised](normalize_path) path.
    pub fn takes(&self, method: &str, path: &str, patterns: &[HostPattern]) -> bool {
        let matching = patterns.iter().filter(|pattern| pattern.matches(self));
        // The patterns that open a private address decide alone, or `*` would lift their limits.
        let is_private = matching.clone().any(HostPattern::opens_private_range);
        matching.filter(|it| !is_private || it.opens_private_range()).any(|pattern| {
            pattern.method.as_ref().is_none_or(|only| only == method)
                && pattern.path.as_ref().is_none_or(|only| only.matches(path))
        })
    }

    /// Whether any pattern matches, whatever its method and path. A host name must then pass
    /// [`may_resolve_to`](Self::may_resolve_to) as well.
    pub fn is_in(&self, patterns: &[HostPattern]) -> bool {
        patterns.iter().any(|pattern| pattern.matches(self))
    }

    /// Whether a request may connect to `address`, which the host resolved to. A private address needs a pattern
    /// that allows it explicitly.
    pub fn may_resolve_to(&self, address: IpAddr, patterns: &[HostPattern]) -> bool {
        let address = address.to_canonical();
        let names_it = |pattern: &HostPattern| match &pattern.host {
            Host::Address(named) => {
                // Another name for the address would escape the pattern's method and path.
                *named == address
                    && pattern.port.has(self.port)
                    && (self.address.is_some() || pattern.is_whole_host())
            }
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

    fn opens_private_range(&self) -> bool {
        self.within.is_some() || matches!(&self.host, Host::Name(name) if name == "localhost")
    }

    fn parse(text: &str) -> Option<Self> {
        let (method, text) = match text.split_once(char::is_whitespace) {
            Some((method, rest)) => (Some(method.to_ascii_uppercase()), rest.trim_start()),
            None => (None, text),
        };
        if method.as_ref().is_some_and(|method| !METHODS.contains(&method.as_str())) {
            return None;
        }
        // A range has a slash too, so the path begins at the last slash before which the entry is still a host.
        let ends = text.match_indices('/').map(|(at, _)| at).chain([text.len()]).take(2);
        let (end, host) = ends
            .filter_map(|end| Some((end, Self::parse_host(&text[..end].to_ascii_lowercase())?)))
            .last()?;
        let path = match text[end..].strip_prefix('/') {
            Some(path) => Some(PathPattern::parse(path)?),
            None => None,
        };
        Some(Self { method, path, ..host })
    }

    fn parse_host(text: &str) -> Option<Self> {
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
        Some(Self { host, port, within, method: None, path: None })
    }
}

/// Methods of [`HostPattern`] for Toolcell's own crates.
#[ext(HostPatternExt)]
pub impl HostPattern {
    /// Whether the pattern's host is `*`.
    fn is_any(&self) -> bool {
        self.host == Host::Any
    }

    /// Whether the pattern allows every method and path.
    fn is_whole_host(&self) -> bool {
        self.method.is_none() && self.path.is_none()
    }

    /// Whether this pattern allows all that `other` does, the private addresses included.
    fn includes(&self, other: &Self) -> bool {
        let has_range =
            other.within.is_none_or(|theirs| self.within.is_some_and(|ours| ours.contains(&theirs)));
        let is_local = matches!(&other.host, Host::Name(name) if name == "localhost");
        self.covers(other) && has_range && (!is_local || self.host == other.host)
    }

    /// Whether this pattern matches every request that `other` does.
    fn covers(&self, other: &Self) -> bool {
        let has_port = self.port == Port::Any
            || self.port == other.port
            || matches!(other.port, Port::Only(it) if self.port.has(it));
        has_port
            && (self.method.is_none() || self.method == other.method)
            && self.path.as_ref().is_none_or(|ours| other.path.as_ref().is_some_and(|it| ours.covers(it)))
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
        Self::parse(text.trim()).ok_or_else(|| {
            Error::invalid(
                r#"takes hosts such as "api.example.com", "*.example.com", "127.0.0.1:8080" or "GET api.example.com/repos/*", with no scheme or query"#,
            )
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(method) = &self.method {
            write!(f, "{method} ")?;
        }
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
        if let Some(range) = self.within {
            write!(f, "@{range}")?;
        }
        self.path.as_ref().map_or(Ok(()), |path| path.fmt(f))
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
    fn a_method_and_a_path_narrow_an_entry_that_no_wider_one_opens() {
        let takes = |list: &[&str], method, host, path| {
            let patterns = Vec::from_iter(list.iter().map(|entry| entry.parse::<HostPattern>().unwrap()));
            Destination::new(host, 443).takes(method, path, &patterns)
        };
        assert!(takes(&["get  A.com/Repos/*"], "GET", "a.com", "/Repos/x"));
        assert!(!takes(&["GET a.com/repos/*", "POST b.com"], "POST", "a.com", "/repos/x"));
        assert!(takes(&["*", "GET wiki.corp@10.1.0.0/16/docs/*"], "GET", "wiki.corp", "/docs/x"));
        assert!(!takes(&["*", "GET wiki.corp@10.1.0.0/16/docs/*"], "GET", "wiki.corp", "/admin"));
        assert!(!allows("* 127.0.0.1:8080/docs/*", "rebound.test", 8080, "127.0.0.1"));
        for entry in ["GET a.com:8443/Repos/*", "wiki.corp@10.1.0.0/16/docs", "a.com/"] {
            assert_eq!(entry.parse::<HostPattern>().unwrap().to_string(), entry);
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
        for bad in [
            "",
            "https://a.com",
            "a.com/x*",
            "a.com/x?y",
            "a.com/../x",
            "FETCH a.com",
            "a.*.com",
            "*a.com",
            "a.com:0",
            "a.com:x",
            "a b",
            "a@b",
            "é.com",
        ] {
            assert!(bad.parse::<HostPattern>().is_err(), "{bad}");
        }
    }
}
