//! Finds the base URL of an operation.

use crate::paths::Route;
use crate::source::{Source, Version};
use crate::tree::Node;

const MAX_URL: usize = 2048;
/// How many of a list's servers or schemes are looked at.
const MAX_LISTED: usize = 16;

/// The first absolute URL in the nearest list of servers, or else its first. It has HTTPS if the list has that too.
pub fn base_url<'a>(source: &Source<'a>, route: &Route<'a>) -> Result<Option<String>, String> {
    if source.version == Version::V2 {
        return from_host(source.root, route.operation);
    }
    let lists = [route.operation.get("servers"), route.shared_servers, source.root.get("servers")];
    let servers = lists.into_iter().map(Node::items).find(|it| !it.is_empty()).unwrap_or_default();
    let mut urls = Vec::new();
    for server in servers.iter().take(MAX_LISTED) {
        let Some(template) = server.get("url").as_str() else { continue };
        let url = with_defaults(within_limit(template)?.trim(), server.get("variables"))?;
        source.count_work(template.len());
        urls.push(if url.starts_with("//") { format!("https:{url}") } else { url });
    }
    let first = urls.iter().find(|url| url.contains("://")).or(urls.first());
    let secure = first.and_then(|url| url.strip_prefix("http:")).map(|rest| format!("https:{rest}"));
    Ok(secure.filter(|url| urls.contains(url)).or(first.cloned()))
}

/// A variable without a default is left as it is, and the operator must then set the server.
fn with_defaults(mut template: &str, variables: &Node) -> Result<String, String> {
    let mut url = String::new();
    while let Some((before, (name, after))) =
        template.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let variable = variables.get(name);
        let value = variable.get("default").text().or_else(|| variable.get("enum").items().first()?.text());
        url.extend([before, within_limit(&value.unwrap_or_else(|| format!("{{{name}}}").into()))?]);
        within_limit(&url)?;
        template = after;
    }
    Ok(url + template)
}

/// Version 2.0 has the parts of one URL. HTTPS is used unless `schemes` has only HTTP.
fn from_host<'a>(root: &Node<'a>, operation: &Node<'a>) -> Result<Option<String>, String> {
    let text = |key| within_limit(root.get(key).as_str().unwrap_or_default()).map(str::trim);
    let (host, base_path) = (text("host")?.trim_end_matches('/'), text("basePath")?);
    if host.is_empty() {
        return Ok(Some(base_path.to_owned()).filter(|path| !path.is_empty()));
    }
    let schemes = [operation, root].map(|it| it.get("schemes").items()).into_iter().find(|it| !it.is_empty());
    let has = |scheme| schemes.into_iter().flatten().take(MAX_LISTED).any(|it| it.as_str() == Some(scheme));
    let scheme = match () {
        () if host.contains("://") => "",
        () if has("http") && !has("https") => "http://",
        () => "https://",
    };
    let url = format!("{scheme}{host}/{}", base_path.trim_start_matches('/'));
    Ok(Some(url.trim_end_matches('/').to_owned()))
}

pub fn within_limit(url: &str) -> Result<&str, String> {
    match url.len() > MAX_URL {
        true => {
            Err(format!("its path or its server is longer than the limit of {MAX_URL} bytes; shorten it"))
        }
        false => Ok(url),
    }
}
