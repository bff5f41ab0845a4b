//! Drafts the grants of an OpenAPI document from its servers and its security schemes.

use toolcell::HostPattern;
use toolcell_sandbox::Api;
use url::Url;

use super::sidecar::{list, string};

const EXAMPLE_HOST: &str = "api.example.com";

pub fn requested_grants(api: &Api) -> Vec<String> {
    let secrets = Vec::from_iter(api.credentials.iter().map(|it| it.name.clone()));
    let lists = [("hosts", hosts(api)), ("secrets", secrets)].into_iter().filter(|(_, all)| !all.is_empty());
    lists.map(|(grant, all)| format!("{grant}: {}", all.join(", "))).collect()
}

/// The sidecar's lines, with every grant commented out.
pub fn sidecar(api: &Api) -> String {
    let mut hosts = hosts(api);
    if hosts.is_empty() {
        hosts.push(EXAMPLE_HOST.to_owned());
    }
    let hosts = list("hosts", &hosts, |it| string(it)).unwrap_or_default();
    let mut lines = vec![r#"# approve = "writes""#.to_owned()];
    let tags = Vec::from_iter(api.tags.keys().take(3).cloned());
    lines.extend(list("operations", &tags, |it| string(it)));
    lines.extend(["\n[allow]".to_owned(), hosts.clone()]);
    for credential in &api.credentials {
        let variable = credential.name.to_uppercase().replace('-', "_");
        lines.push(format!("\n# [secrets.{}]", credential.name));
        lines.push(format!("# env = {}", string(&variable)));
        lines.extend([hosts.clone(), format!("# as = {}", string(&credential.scheme))]);
    }
    let server = match api.servers.first() {
        Some(server) if Url::parse(server).is_ok() => server.clone(),
        relative => {
            format!("https://{EXAMPLE_HOST}/{}", relative.map_or("", |it| it.trim_start_matches('/')))
        }
    };
    lines.push(format!("\n[config]\n# server = {}", string(&server)));
    lines.extend(list("omit", &api.tokens, |it| string(it)).filter(|_| !api.credentials.is_empty()));
    lines.join("\n")
}

fn hosts(api: &Api) -> Vec<String> {
    let mut hosts = Vec::new();
    for host in api.servers.iter().filter_map(|server| host_entry(server)) {
        if !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    hosts
}

/// The entry of `hosts` for a URL, unless it has no host that a sidecar could name.
pub fn host_entry(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{}{port}", url.host_str()?)).filter(|entry| entry.parse::<HostPattern>().is_ok())
}
