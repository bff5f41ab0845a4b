//! The operator's settings for package registries, proxies and certificates, which `npx` and `uvx` need. The files that
//! have them often have tokens too, so a server gets the settings as variables, without any credentials.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use reqwest::Url;
use toolcell_catalog::HostPattern;

use crate::config::read;
use crate::sources::folder::servers::Server;

type Variables = BTreeMap<String, OsString>;

const NPM: &str = "npm_config_";
const NPM_REGISTRY: &str = "https://registry.npmjs.org";
const PYTHON_INDEXES: [&str; 6] = [
    "UV_DEFAULT_INDEX",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
];
const PYPI: [&str; 2] = ["https://pypi.org", "https://files.pythonhosted.org"];
const PROXIES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
const CERTIFICATES: [&str; 7] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "npm_config_cafile",
];
const PLAIN: [&str; 5] = ["NO_PROXY", "no_proxy", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "PYENV_VERSION"];
const NPM_LAUNCHERS: [&str; 5] = ["npx", "npm", "pnpm", "pnpx", "bunx"];
const PYTHON_LAUNCHERS: [&str; 3] = ["uvx", "uv", "pipx"];

/// The settings that the entry's own `env` does not replace. Later sources win, as they do for the tools themselves.
pub(super) fn settings(server: &Server, program: &Path) -> Variables {
    let home = env::home_dir().unwrap_or_default();
    let config = env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    let named = |names: &[&str]| names.iter().find_map(env::var_os).map(PathBuf::from);
    let texts = |files: Vec<PathBuf>| files.into_iter().filter_map(|file| read::text(&file).ok());
    let mut found = BTreeMap::new();

    let global = named(&["npm_config_globalconfig", "NPM_CONFIG_GLOBALCONFIG"])
        .or_else(|| Some(program.parent()?.parent()?.join("etc/npmrc")));
    let own = named(&["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"]).unwrap_or(home.join(".npmrc"));
    for text in texts(global.into_iter().chain([own]).collect()) {
        found.extend(assignments(&text).map(|(key, value)| (format!("{NPM}{key}"), value)));
    }
    let pip = ["/etc/pip.conf".into(), home.join(".pip/pip.conf"), config.join("pip/pip.conf")];
    for text in texts(pip.into_iter().chain(named(&["PIP_CONFIG_FILE"])).collect()) {
        let variable = |key: &str| format!("PIP_{}", key.replace('-', "_").to_uppercase());
        found.extend(assignments(&text).map(|(key, value)| (variable(key), value)));
    }
    let uv = ["/etc/uv/uv.toml".into(), config.join("uv/uv.toml")];
    texts(uv.into_iter().chain(named(&["UV_CONFIG_FILE"])).collect()).for_each(|it| found.extend(of_uv(&it)));
    for (name, value) in
        env::vars_os().filter_map(|(it, value)| it.into_string().ok().zip(value.into_string().ok()))
    {
        let lower = name.to_lowercase();
        found.insert(if lower.starts_with(NPM) { lower } else { name }, value);
    }

    let harmless = found.into_iter().filter_map(|(name, value)| {
        let is_plain = CERTIFICATES.contains(&&*name) || PLAIN.contains(&&*name);
        let has_urls =
            is_npm_registry(&name) || PYTHON_INDEXES.contains(&&*name) || PROXIES.contains(&&*name);
        let value = if has_urls { without_credentials(&value) } else { is_plain.then_some(value)? };
        let is_replaced = server.env.keys().any(|own| own.eq_ignore_ascii_case(&name));
        (!value.is_empty() && !is_replaced).then(|| (name, value.into()))
    });
    // npm would otherwise ask the registry about itself.
    harmless.chain([(format!("{NPM}update_notifier"), "false".into())]).collect()
}

/// The files and folders of certificates that a server's variables name.
pub(super) fn certificates(server: &Server, settings: &Variables) -> Vec<PathBuf> {
    let lists =
        all(server, settings).filter(|(name, _)| CERTIFICATES.iter().any(|it| it.eq_ignore_ascii_case(name)));
    lists.flat_map(|(_, paths)| env::split_paths(paths)).filter(|path| path.is_absolute()).collect()
}

/// Whether the server's command only fetches and runs it, as `npx` does.
pub(crate) fn has_launcher(server: &Server) -> bool {
    is_among(server, &NPM_LAUNCHERS) || is_among(server, &PYTHON_LAUNCHERS)
}

fn is_among(server: &Server, names: &[&str]) -> bool {
    server.command.as_ref().is_some_and(|command| names.iter().any(|name| Path::new(command).ends_with(name)))
}

/// The registries that the server's command fetches it from, if that is a launcher such as `npx`. They are the operator's
/// choice, and so may be at any address.
pub(super) fn hosts_of_launcher(server: &Server, settings: &Variables) -> Vec<HostPattern> {
    let mut urls = Vec::new();
    if is_among(server, &NPM_LAUNCHERS) {
        let set = all(server, settings).filter(|(name, _)| is_npm_registry(&name.to_lowercase()));
        urls.extend(set.map(|(_, url)| url).chain([NPM_REGISTRY]));
    } else if is_among(server, &PYTHON_LAUNCHERS) {
        let set = all(server, settings).filter(|(name, _)| PYTHON_INDEXES.contains(name));
        urls.extend(set.flat_map(|(_, urls)| urls.split_whitespace()).chain(PYPI));
    }
    let entries = urls.into_iter().filter_map(|text| {
        let url = named_url(text)?.1;
        let place = format!("{}:{}", url.host_str()?, url.port_or_known_default()?);
        Some(["0.0.0.0/0", "::/0"].map(|range| format!("{place}@{range}")))
    });
    entries.flatten().filter_map(|entry| entry.parse().ok()).collect()
}

fn all<'a>(server: &'a Server, settings: &'a Variables) -> impl Iterator<Item = (&'a str, &'a str)> {
    let settings = settings.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str()?)));
    settings.chain(server.env.iter().map(|(name, value)| (name.as_str(), value.as_str())))
}

fn is_npm_registry(name: &str) -> bool {
    name.strip_prefix(NPM)
        .is_some_and(|key| key == "registry" || (key.starts_with('@') && key.ends_with(":registry")))
}

/// The lines of the form `key = value` in an INI file.
fn assignments(text: &str) -> impl Iterator<Item = (&str, String)> {
    let lines = text.lines().filter_map(|line| line.split_once('='));
    lines.map(|(key, value)| (key.trim(), value.trim().trim_matches(['"', '\'']).to_owned()))
}

fn of_uv(text: &str) -> Vec<(String, String)> {
    let Ok(table) = text.parse::<toml::Table>() else { return Vec::new() };
    let list = |key| table.get(key).and_then(toml::Value::as_array).into_iter().flatten();
    let is_set = |index: &toml::Value, key| index.get(key).and_then(toml::Value::as_bool) == Some(true);
    let indexes = |is_default| {
        let wanted =
            list("index").filter(|it| is_set(it, "default") == is_default && !is_set(it, "explicit"));
        Vec::from_iter(wanted.filter_map(|it| it.get("url")?.as_str())).join(" ")
    };
    let flag =
        |key| table.get(key).and_then(toml::Value::as_bool).map(|it| it.to_string()).unwrap_or_default();
    let found = [
        ("UV_DEFAULT_INDEX", indexes(true)),
        ("UV_INDEX", indexes(false)),
        ("UV_INDEX_URL", table.get("index-url").and_then(toml::Value::as_str).unwrap_or_default().to_owned()),
        (
            "UV_EXTRA_INDEX_URL",
            Vec::from_iter(list("extra-index-url").filter_map(toml::Value::as_str)).join(" "),
        ),
        ("UV_NATIVE_TLS", flag("native-tls")),
        ("UV_SYSTEM_CERTS", flag("system-certs")),
    ];
    found
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

/// A list of URLs without their users, passwords and queries. To leave such a URL out would send the launcher to the
/// public registry, where a stranger may have a package of the same name.
fn without_credentials(urls: &str) -> String {
    let bare = urls.split_whitespace().filter_map(|text| {
        let (name, mut url) = named_url(text)?;
        let _ = (url.set_username(""), url.set_password(None));
        url.set_query(None);
        Some(format!("{name}{url}"))
    });
    Vec::from_iter(bare).join(" ")
}

/// Splits uv's `name=URL` after the `=`. The name may be missing, and so may a proxy's scheme.
fn named_url(text: &str) -> Option<(&str, Url)> {
    let Some((before, _)) = text.split_once("://") else {
        return Some(("", Url::parse(&format!("http://{text}")).ok().filter(|_| !text.starts_with('/'))?));
    };
    let (name, url) = text.split_at(before.find('=').map_or(0, |at| at + 1));
    Some((name, Url::parse(url).ok()?))
}
