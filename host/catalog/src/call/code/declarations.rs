//! A catalog's tools as a script sees them: the path of each under `tools`, and its TypeScript declaration.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::call::{Catalog, Tool};
use crate::model::ToolIdExt;
use crate::model::text::clip;
use crate::schema::typescript::{self, comment};

/// The description of `run_code` has all declarations if there are at most so many, of at most so many bytes in all.
const FEW_TOOLS: usize = 40;
const FEW_BYTES: usize = 20 << 10;
const MAX_OVERVIEW: usize = 300;
const MAX_PARAMETERS: usize = 4000;
const MAX_RESULT: usize = 1200;
/// The most bytes of a tool's description where many are shown.
pub(super) const MAX_DESCRIPTION: usize = 600;

/// The words that cannot name a function.
const RESERVED: &str = "break case catch class const continue debugger default delete do else enum export extends false \
    finally for function if import in instanceof new null return super switch this throw true try typeof var void \
    while with implements interface let package private protected public static yield await eval arguments";

/// Returns `{"name", "description", "declaration"}`.
pub(super) fn entry(catalog: &Catalog, tool: &Tool, max_description: usize) -> Value {
    json!({"name": tool.name(), "description": clip(tool.description(), max_description), "declaration": declaration(catalog, tool)})
}

/// Returns the last paragraph of the description of `run_code`.
pub(crate) fn declarations_if_few(catalog: &Catalog) -> String {
    let mut all = "The tools:".to_owned();
    for (index, tool) in listed(catalog).enumerate() {
        all += &format!("\n{}{}", comment(tool.description(), MAX_DESCRIPTION), declaration(catalog, tool));
        if index == FEW_TOOLS || all.len() > FEW_BYTES {
            return "Find the tools and their types with search_tools first.".to_owned();
        }
    }
    all
}

/// Says how many tools there are and of which plugins, so that a model knows what is worth a search.
pub(crate) fn overview(catalog: &Catalog) -> String {
    format!(
        "There are {} tools, of: {}",
        listed(catalog).count(),
        clip(&names(catalog, None).join(", "), MAX_OVERVIEW)
    )
}

/// The tools that are worth showing. A search or a script does the work of the built-in ones.
pub(super) fn listed(catalog: &Catalog) -> impl Iterator<Item = &Tool> {
    catalog.tools().iter().filter(|tool| !tool.is_builtin())
}

/// Returns the plugins, or the operations of one.
pub(super) fn names(catalog: &Catalog, plugin: Option<&str>) -> Vec<String> {
    let ids = listed(catalog).map(Tool::id);
    let mut names = match plugin {
        None => Vec::from_iter(ids.map(|id| id.plugin())),
        Some(plugin) => ids
            .filter(|id| is_written(id.plugin(), plugin, '_') || is_written(id.plugin(), plugin, '$'))
            .map(|id| id.operation())
            .collect(),
    };
    names.dedup();
    names.into_iter().map(str::to_owned).collect()
}

/// Returns the catalog's name for what a script wrote: such a name, `PLUGIN.OPERATION` or `PLUGIN__OPERATION`.
pub(crate) fn catalog_name<'a>(catalog: &'a Catalog, written: &'a str) -> Cow<'a, str> {
    let written = written
        .strip_prefix("tools.")
        .filter(|path| path.contains('.') && names(catalog, Some("tools")).is_empty())
        .unwrap_or(written);
    let Some((plugin, operation)) = written.rsplit_once(['.', '/']) else {
        let spelled = || catalog.tools().iter().find(|tool| tool.id().is_spelled(written));
        return catalog.find_named(written).or_else(spelled).map_or(written, Tool::name).into();
    };
    let plugin = plugin.replace('.', "__");
    match at_path(catalog, &plugin, operation) {
        Some(tool) => tool.name().into(),
        None => format!("{plugin}__{operation}").into(),
    }
}

fn at_path<'a>(catalog: &'a Catalog, plugin: &str, operation: &str) -> Option<&'a Tool> {
    let marked = |mark| {
        let is_there = |tool: &&Tool| {
            is_written(tool.id().plugin(), plugin, mark) && is_written(tool.id().operation(), operation, mark)
        };
        catalog.tools().iter().find(is_there)
    };
    catalog.find(plugin, operation).or_else(|| marked('$')).or_else(|| marked('_'))
}

fn is_written(name: &str, written: &str, mark: char) -> bool {
    name == written || (written.len() >= name.len() && identifier(name, mark) == written)
}

/// Makes an identifier of a name, with `mark` for each hyphen and before a leading digit.
fn identifier(name: &str, mark: char) -> Cow<'_, str> {
    match name.starts_with(|first: char| first.is_ascii_digit()) {
        false if !name.contains('-') => name.into(),
        is_digit => is_digit
            .then_some(mark)
            .into_iter()
            .chain(name.chars().map(|it| if it == '-' { mark } else { it }))
            .collect(),
    }
}

/// The tool's plugin and operation as identifiers. `$`, which no name has, is used where `_` would lead to another tool.
fn path<'a>(catalog: &Catalog, tool: &'a Tool) -> [Cow<'a, str>; 2] {
    let marked = |mark| [tool.id().plugin(), tool.id().operation()].map(|name| identifier(name, mark));
    let [plugin, operation] = marked('_');
    let is_own = at_path(catalog, &plugin, &operation).is_some_and(|found| found.id() == tool.id());
    if is_own { [plugin, operation] } else { marked('$') }
}

/// Each declaration stands alone, and merges with any others.
fn declaration(catalog: &Catalog, tool: &Tool) -> String {
    let [plugin, operation] = path(catalog, tool);
    let parameters = tool.parameters().as_json();
    let optional = if typescript::accepts_no_members(parameters) { "?" } else { "" };
    let parameters = typescript::commented_type(parameters, MAX_PARAMETERS);
    let mut result =
        tool.result().map_or("any".to_owned(), |it| typescript::bare_type(it.as_json(), MAX_RESULT));
    if tool.hints().attaches && result != "any" {
        result = format!(
            "({result}) & {{attachments?: {{media_type: string; data: string; bytes: Uint8Array}}[]}}"
        );
    }
    let signature = format!("(args{optional}: {parameters}): Promise<{result}>");
    match RESERVED.split(' ').any(|word| word == operation) {
        true => format!(
            "declare namespace tools.{plugin} {{ function _{signature}; export {{ _ as {operation} }} }}"
        ),
        false => format!("declare namespace tools.{plugin} {{ function {operation}{signature} }}"),
    }
}
