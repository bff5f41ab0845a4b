//! Finds a document's operations, and keeps all of them together within the limits.

use std::fmt;

use foldhash::HashSet;
use indexmap::IndexSet;

use crate::operation::Reader;
use crate::security::Security;
use crate::source::{MAX_HOPS, Source, Version, endless};
use crate::text::clip;
use crate::tree::Node;
use crate::{Document, Skipped, names, schema};

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
const MAX_OPERATIONS: usize = 10_000;
/// The most bytes of all tools together.
const MAX_OUTPUT: usize = 32 << 20;
/// The limit on [`Source::work`] for one reading of all operations.
const MAX_WORK: usize = 8 * MAX_OUTPUT;
/// The most bytes of an `operationId` that count.
const MAX_ID: usize = 1024;

/// One method of one path.
pub struct Route<'a> {
    /// In lower case.
    pub method: &'static str,
    pub path: &'a str,
    pub id: Option<String>,
    pub operation: &'a Node<'a>,
    /// The `parameters` of the path item.
    pub shared_parameters: &'a Node<'a>,
    /// The `servers` of the path item.
    pub shared_servers: &'a Node<'a>,
}

impl fmt::Display for Route<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.method.to_ascii_uppercase(), self.path)
    }
}

pub fn read<'a>(source: &Source<'a>) -> Result<Document, String> {
    let (routes, skipped_paths) = routes(source)?;
    let (names, security) = (names::of(&routes), Security::of(source));
    // If the whole schemas are too large together, each gets an equal share. Descriptions and requests need the rest.
    let share = (MAX_OUTPUT * 2 / 3 / routes.len().max(1)).min(schema::MAX_SIZE);
    let read_within =
        |max_schema| read_all(&Reader { source, security: &security, max_schema }, &routes, &names);
    let mut document = read_within(schema::MAX_SIZE).or_else(|| read_within(share)).ok_or_else(|| {
        let limit = MAX_OUTPUT >> 20;
        format!("the document's tools expand past the limit of {limit} MiB; split it into several")
    })?;
    document.skipped.extend(skipped_paths);
    Ok(document)
}

/// Returns `None` as soon as the tools are too large together.
fn read_all<'a>(reader: &Reader<'_, 'a>, routes: &[Route<'a>], names: &[String]) -> Option<Document> {
    let (mut operations, mut skipped) = (Vec::with_capacity(routes.len()), Vec::new());
    let (mut servers, mut taken) = (IndexSet::new(), HashSet::default());
    let (mut output, max_work) = (0, reader.source.work() + MAX_WORK);
    for (route, name) in routes.iter().zip(names) {
        let read = match taken.insert(name) {
            true => reader.read(route, name),
            false => Err("another operation has its name; give it another `operationId`".to_owned()),
        };
        match read {
            Ok(tool) => {
                output += tool.size;
                servers.extend(tool.server);
                operations.push(tool.operation);
            }
            Err(why) => skipped.push(Skipped { operation: name.clone(), why }),
        }
        if output > MAX_OUTPUT || reader.source.work() > max_work {
            return None;
        }
    }
    let credentials = reader.security.credentials();
    Some(Document { operations, skipped, servers: servers.into_iter().collect(), credentials })
}

fn routes<'a>(source: &Source<'a>) -> Result<(Vec<Route<'a>>, Vec<Skipped>), String> {
    let paths = source.root.get("paths");
    let may_be_missing = source.version == Version::V3_1
        && ["webhooks", "components"].iter().any(|key| source.root.get(key).is_object());
    if !(paths.is_object() || (paths.is_null() && may_be_missing)) {
        return Err("the document has no object `paths` at its top; list the operations there".to_owned());
    }
    let paths =
        source.follow(paths).map_err(|why| format!("the document's `paths` cannot be read: {why}"))?;
    let (mut routes, mut skipped) = (Vec::new(), Vec::new());
    for (index, (path, item)) in paths.members_where(|key| !key.starts_with("x-")).enumerate() {
        let (layers, problem) = layers(source, item);
        skipped.extend(problem.map(|why| Skipped { operation: clip(path, 200), why }));
        let get = |key| layers.iter().map(|it| it.get(key)).find(|it| !it.is_null()).unwrap_or(&Node::Null);
        for method in METHODS {
            let operation = get(method);
            if operation.is_null() {
                continue;
            }
            let operation = source.follow(operation).unwrap_or(operation);
            let id =
                operation.get("operationId").text().map(|id| id[..id.floor_char_boundary(MAX_ID)].to_owned());
            let id = id.filter(|id| !id.trim().is_empty());
            let (shared_parameters, shared_servers) = (get("parameters"), get("servers"));
            routes.push(Route { method, path, id, operation, shared_parameters, shared_servers });
        }
        if index.max(routes.len() + skipped.len()) > MAX_OPERATIONS {
            return Err(format!(
                "the document has more than the limit of {MAX_OPERATIONS} operations; split it into several"
            ));
        }
    }
    Ok((routes, skipped))
}

/// A path item and those that its `$ref` leads to, which add to it. Also returns why the chain broke off, if it did.
fn layers<'a>(source: &Source<'a>, mut item: &'a Node<'a>) -> (Vec<&'a Node<'a>>, Option<String>) {
    let mut layers = Vec::new();
    while layers.len() < MAX_HOPS {
        if !item.is_object() && !item.is_null() {
            return (layers, Some("it is not an object; list the path's methods in one".to_owned()));
        }
        layers.push(item);
        match item.get("$ref").as_str().map(|reference| source.target(reference)) {
            Some(Ok(target)) => item = target,
            ended => return (layers, ended.and_then(Result::err)),
        }
    }
    (layers, Some(endless(item)))
}
