//! The environment variables that a command gets. No other variable of the host reaches it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use super::Scratch;
use crate::tools::Job;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The host's variables that are always passed on, since they only choose a locale, a time zone or a toolchain.
const PASSED: [&str; 7] =
    ["LANG", "TZ", "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "VIRTUAL_ENV", "GOROOT", "JAVA_HOME"];

/// A toolchain's variable, its usual place in the home folder, and the parts that may be read there.
pub(super) const HOMES: [(&str, &str, &[&str]); 4] = [
    ("CARGO_HOME", ".cargo", &["bin", "registry", "git", "config.toml", "config"]),
    ("RUSTUP_HOME", ".rustup", &[""]),
    ("PYENV_ROOT", ".pyenv", &[""]),
    ("GOMODCACHE", "go/pkg/mod", &[""]),
];

const FIXED: [(&str, &str); 9] = [
    ("LANG", "C.UTF-8"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    // Python detects a stale cache by a file's size and its time in seconds, which a patch may leave unchanged.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    // The system's settings for git may hold credentials, and git stops if it cannot read them.
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_ATTR_NOSYSTEM", "1"),
    ("GIT_CONFIG_COUNT", "1"),
    ("GIT_CONFIG_KEY_0", "safe.directory"),
    ("GIT_OPTIONAL_LOCKS", "0"),
];

pub(super) fn of<'a>(job: &Job<'a>, scratch: &Scratch) -> BTreeMap<&'a str, OsString> {
    let scratch = scratch.writable();
    let mut all = BTreeMap::from(FIXED.map(|(name, value)| (name, value.into())));
    all.extend([("PATH", path()), ("GIT_CONFIG_VALUE_0", job.root.path.clone().into())]);
    all.extend(["HOME", "TMPDIR"].map(|name| (name, scratch.clone().into())));
    all.extend(HOMES.iter().filter_map(|(name, usual, _)| Some((*name, home(name, usual)?.into()))));
    if !job.policy.write {
        all.insert("CARGO_TARGET_DIR", scratch.join("target").into());
    }
    if !job.policy.network && !job.policy.unconfined {
        all.insert("CARGO_NET_OFFLINE", "true".into());
    }
    let passed = PASSED.into_iter().chain(job.policy.env.iter().map(String::as_str));
    all.extend(passed.filter_map(|name| Some((name, env::var_os(name)?))));
    all
}

pub(super) fn path() -> OsString {
    env::var_os("PATH").unwrap_or(DEFAULT_PATH.into())
}

pub(super) fn home(variable: &str, usual: &str) -> Option<PathBuf> {
    let named = env::var_os(variable).map(PathBuf::from);
    named.or_else(|| Some(env::home_dir()?.join(usual))).filter(|path| path.is_absolute() && path.is_dir())
}
