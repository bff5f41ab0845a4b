//! The keys by which a tool knows its server.

use std::collections::BTreeSet;
use std::fmt;

use russh::keys::ssh_key::Fingerprint;
use russh::keys::{Algorithm, EcdsaCurve, HashAlg, PublicKey};
use serde_json::Value;

const MAX_KEYS: usize = 32;
const FORMS: &str = "Give a line that `ssh-keyscan HOST` prints, or a fingerprint that starts with SHA256:";
/// The ways in which a server may prove its key. RSA with SHA-1 is not among them.
const ALGORITHMS: [Algorithm; 6] = [
    Algorithm::Ed25519,
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP384 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP521 },
    Algorithm::Rsa { hash: Some(HashAlg::Sha512) },
    Algorithm::Rsa { hash: Some(HashAlg::Sha256) },
];

#[derive(Clone, Default)]
pub(super) struct HostKeys {
    fingerprints: BTreeSet<String>,
    /// The type of each key. A fingerprint does not tell it.
    types: Vec<Option<Algorithm>>,
}

/// The key on a line of `known_hosts`.
struct NamedKey<'a> {
    hosts: &'a str,
    kind: Algorithm,
    fingerprint: Fingerprint,
}

impl NamedKey<'_> {
    /// A hashed name differs on each line, so there only a second key of one type tells.
    fn is_of_another_server_than(&self, other: &Self) -> bool {
        let is_hashed = self.hosts.starts_with('|') || other.hosts.starts_with('|');
        let shares_name = self.hosts.split(',').any(|name| other.hosts.split(',').any(|it| it == name));
        !shares_name
            && self.fingerprint != other.fingerprint
            && (!is_hashed || is_same_type(&self.kind, &other.kind))
    }
}

impl HostKeys {
    /// Reads a body's `host_key`. Lines of `known_hosts` may call the server by any name, but must all be of one server.
    pub fn parse(pinned: &Value) -> Result<Self, String> {
        let texts = pinned.as_array().map_or(std::slice::from_ref(pinned), Vec::as_slice);
        let lines = texts.iter().filter_map(Value::as_str).flat_map(str::lines);
        let (mut keys, mut named) = (Self::default(), Vec::<NamedKey>::new());
        for (number, line) in (1..).zip(lines.map(|line| line.trim_start_matches('\u{feff}').trim())) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if line.starts_with('@') {
                return Err(format!(
                    "line {number} is a revoked key or an authority's, and not the server's. {FORMS}"
                ));
            }
            let (fingerprint, kind) =
                parse_line(line).ok_or_else(|| format!("line {number} has no public key. {FORMS}"))?;
            let first_word = line.split_whitespace().next().unwrap_or_default();
            if let Some(kind) = kind.clone().filter(|kind| kind.as_str() != first_word) {
                let key = NamedKey { hosts: first_word, kind, fingerprint };
                if named.iter().any(|earlier| key.is_of_another_server_than(earlier)) {
                    return Err(format!(
                        "line {number} has another server's key than an earlier line. Give only this server's, which \
                         `ssh-keygen -F HOST` prints."
                    ));
                }
                named.push(key);
            }
            keys.fingerprints.insert(fingerprint.to_string());
            keys.types.push(kind);
            if keys.types.len() > MAX_KEYS {
                return Err(format!("it has more than {MAX_KEYS} keys. Give only this server's."));
            }
        }
        if keys.algorithms().is_empty() {
            return Err(format!("it has no ed25519, ECDSA or RSA key. {FORMS}"));
        }
        Ok(keys)
    }

    pub fn has(&self, key: &PublicKey) -> bool {
        self.fingerprints.contains(&key.fingerprint(HashAlg::Sha256).to_string())
    }

    /// The algorithms with which the server could show a pinned key.
    pub fn algorithms(&self) -> Vec<Algorithm> {
        let may_be_pinned = |it: &Algorithm| {
            self.types.iter().any(|kind| kind.as_ref().is_none_or(|kind| is_same_type(kind, it)))
        };
        ALGORITHMS.into_iter().filter(may_be_pinned).collect()
    }
}

/// The fingerprints, which are the same however the keys were written.
impl fmt::Display for HostKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.fingerprints.iter().map(String::as_str)).join(", "))
    }
}

/// Whether two algorithms use the same key. RSA has one for each hash.
pub(super) fn is_same_type(one: &Algorithm, other: &Algorithm) -> bool {
    one == other || matches!((one, other), (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }))
}

fn parse_line(line: &str) -> Option<(Fingerprint, Option<Algorithm>)> {
    // The key comes first, or after a line's hosts. `ssh-keygen -l` puts the size before a fingerprint.
    let words: Vec<_> = line.split_whitespace().take(3).collect();
    if let Some(key) = words.windows(2).find_map(|pair| PublicKey::from_openssh(&pair.join(" ")).ok()) {
        return Some((key.fingerprint(HashAlg::Sha256), Some(key.algorithm())));
    }
    let fingerprint = words.iter().find(|word| word.starts_with("SHA256:"))?;
    Some((fingerprint.trim_end_matches(['=', '.']).parse().ok()?, None))
}
