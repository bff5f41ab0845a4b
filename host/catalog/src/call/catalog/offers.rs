//! A catalog that offers its tools through a search or through scripts, and the three tools that do so.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use serde_json::{Value, json};

use super::{Catalog, CatalogExt, Snapshot, Wanted};
use crate::call::code::{self, DEFAULT_MATCHES, MAX_MATCHES, RunCode, SearchTools};
use crate::call::{Call, Handler, Tool, ToolExt, dispatch};
use crate::model::json::for_each_member;
use crate::model::{Arguments, CallOptions, Error, Limits, Offer, Output, Result, ToolId, ToolIdExt};
use crate::schema::{Definition, Hints};

pub(crate) const CALL_TOOL: &str = "call_tool";
pub(crate) const RUN_CODE_TOOL: &str = "run_code";
pub(crate) const SEARCH_TOOLS: &str = "search_tools";

static SEARCH_DEFINITION: LazyLock<Definition> = LazyLock::new(|| {
    let limit = json!({"type": "integer", "minimum": 1, "description": format!("Default {DEFAULT_MATCHES}, at most {MAX_MATCHES}")});
    let description = "Finds the tools for a task, the best first, each with a TypeScript declaration of its arguments \
                       and result. An empty query lists some.";
    define(
        description,
        json!({"query": {"type": "string", "description": "A few words"}, "limit": limit}),
        "query",
    )
});

static CALL_DEFINITION: LazyLock<Definition> = LazyLock::new(|| {
    let arguments = json!({"type": "object", "additionalProperties": true, "description": "As in the tool's declaration"});
    let properties = json!({"name": {"type": "string"}, "arguments": arguments});
    define("Calls a tool by the name that search_tools gave.", properties, "name")
});

static RUN_DEFINITION: LazyLock<Definition> =
    LazyLock::new(|| define(code::INSTRUCTIONS, json!({"code": {"type": "string"}}), "code"));

/// The handler of `call_tool`, which only a call with malformed arguments reaches.
struct CallTool;

impl Catalog {
    /// Returns a catalog that lists what `offer` says, in place of what this one offers. Only what it lists can be
    /// called, and a search or a script reaches exactly the tools that this catalog has.
    ///
    /// ```
    /// use serde_json::json;
    /// use toolcell_catalog::{Offer, Registry, Tool};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), toolcell_catalog::Error> {
    /// let refund = Tool::builder("shop", "refund").description("Pays an order back.").run(async |_| Ok(json!("done")))?;
    /// let registry = Registry::builder().source(vec![refund]).build();
    /// let catalog = registry.scope("acme", "prod")?.catalog().await.offering(Offer::SEARCH);
    ///
    /// let found = catalog.dispatch("search_tools", json!({"query": "refunding orders"})).await;
    /// assert_eq!(catalog.dispatch("call_tool", json!({"name": found["tools"][0]["name"]})).await, "done");
    /// # Ok(()) }
    /// ```
    pub fn offering(&self, offer: Offer) -> Self {
        let callable = self.callable();
        if offer == Offer::TOOLS {
            return callable.clone();
        }
        Self(Arc::new(Snapshot {
            scope: self.scope().clone(),
            tables: callable.0.tables.offering(offer, || callable.offered_tools(offer)),
            non_tools: self.0.non_tools.clone(),
            dispatcher: self.0.dispatcher.clone(),
            narrowed_from: None,
            offered_from: Some((callable.clone(), offer)),
        }))
    }

    pub(crate) fn search_index(&self) -> &code::SearchIndex {
        self.0.tables.search_index.get_or_init(|| Box::new(code::SearchIndex::new(self.tools())))
    }

    fn offered_tools(&self, offer: Offer) -> Vec<Tool> {
        let reached = || self.tools().iter().map(Tool::hints);
        let read_only = reached().all(|it| it.read_only);
        let hints = Hints {
            read_only,
            destructive: reached().any(|it| it.destructive),
            open_world: reached().any(|it| it.open_world),
            attaches: true,
            ..Hints::default()
        };
        let native = Limits { memory: 0, ..Limits::default() };
        let searching = Hints { read_only: true, idempotent: true, open_world: false, ..Hints::default() };
        let search = SEARCH_DEFINITION.amended(&code::overview(self), searching);
        let mut offered = vec![own_tool(SEARCH_TOOLS, search, native, SearchTools)];
        if offer.contains(Offer::SEARCH) {
            offered.push(own_tool(
                CALL_TOOL,
                Definition { hints, ..CALL_DEFINITION.clone() },
                native,
                CallTool,
            ));
        }
        if offer.contains(Offer::CODE) {
            let definition = RUN_DEFINITION.amended(&code::declarations_if_few(self), hints);
            offered.push(own_tool(RUN_CODE_TOOL, definition, code::limits(&self.dispatcher().code), RunCode));
        }
        if offer.contains(Offer::TOOLS) {
            let own = offered.clone();
            let clashes = |tool: &Tool| own.iter().any(|it| it.id() == tool.id() || it.name() == tool.name());
            offered.extend(self.tools().iter().filter(|tool| !clashes(tool)).cloned());
        }
        offered
    }

    pub(super) fn is_call_tool(&self, position: usize) -> bool {
        self.0.offered_from.as_ref().is_some_and(|(_, offer)| {
            offer.contains(Offer::SEARCH)
                && position < self.tools().len()
                && self.entries()[position].name() == CALL_TOOL
        })
    }

    /// Serves `call_tool` by calling the named tool in its stead, so that limits, approval, sessions and the audit
    /// record are those of a direct call.
    pub(super) async fn run_named_in(
        self,
        position: usize,
        envelope: Arguments,
        options: CallOptions,
        began: Instant,
    ) -> Result<Output> {
        let is_long = envelope.0.len() > dispatch::MAX_BRIEF_ARGUMENTS;
        let open = move || open_envelope(&envelope).ok_or(envelope);
        let opened = match is_long {
            true => self.workers().run(self.scope().tenant(), open).await.unwrap_or(Err("{}".into())),
            false => open(),
        };
        let (name, arguments) = match opened {
            Ok(opened) => opened,
            Err(envelope) => return self.start_at(position, envelope, options, began).await,
        };
        let (callable, name) = (self.callable(), code::catalog_name(self.callable(), &name));
        match callable.position(Wanted::Name(&name)) {
            Some(found) => callable.clone().start_at(found, arguments, options, began).await,
            None => Err(dispatch::refuse_unknown(callable, Wanted::Name(&name), arguments, options).await),
        }
    }

    /// The tool that a call of this name would run, which for `call_tool` is the one that its arguments name.
    pub(super) fn tool_behind(&self, name: &str, arguments: &Arguments) -> Option<&Tool> {
        let position = self.position(Wanted::Name(name))?;
        if !self.is_call_tool(position) {
            return Some(&self.entries()[position]);
        }
        let (name, _) = open_envelope(arguments)?;
        self.callable().find_named(&code::catalog_name(self.callable(), &name))
    }

    /// Says why a tool that exists cannot be called by this name from this catalog, if that is so.
    pub(super) fn why_not_offered(&self, wanted: Wanted<'_>) -> Option<String> {
        let own = match wanted {
            Wanted::Id(ToolId::BUILT_IN, name) | Wanted::Name(name) => name,
            _ => "",
        };
        match own {
            RUN_CODE_TOOL => {
                Some("It is called by itself, and only where `--offer code` offers it.".to_owned())
            }
            CALL_TOOL | SEARCH_TOOLS => {
                Some("It is called by itself, and only where `--offer search` offers it.".to_owned())
            }
            _ => {
                let (callable, offer) = self.0.offered_from.as_ref()?;
                callable.position(wanted)?;
                let way = if offer.contains(Offer::SEARCH) { CALL_TOOL } else { RUN_CODE_TOOL };
                Some(format!("It is not offered by itself. Call it through {way}."))
            }
        }
    }
}

/// Returns the name and the arguments in a call of `call_tool`, unless they do not fit its schema.
fn open_envelope(envelope: &Arguments) -> Option<(String, Arguments)> {
    let (mut name, mut arguments, mut has_others) = (None, "{}", false);
    let text = Some(envelope.as_str()).filter(|text| text.len() <= Arguments::MAX_SIZE)?;
    for_each_member(text, |key, value| match key {
        "name" => name = Some(value),
        "arguments" if value == "null" => {}
        "arguments" => arguments = value,
        _ => has_others = true,
    })
    .ok()?;
    // Models often write the arguments as text, which is how their own API has them.
    let arguments = serde_json::from_str(arguments).unwrap_or_else(|_| arguments.to_owned());
    Some((serde_json::from_str(name.filter(|_| !has_others)?).ok()?, arguments.into()))
}

fn define(description: &str, properties: Value, required: &str) -> Definition {
    let parameters = json!({"type": "object", "properties": properties, "required": [required]});
    Definition::new(description.to_owned(), parameters, None, Hints::default())
        .expect("the schema is a valid constant")
}

fn own_tool(name: &str, definition: Definition, limits: Limits, handler: impl Handler) -> Tool {
    let id = ToolId::new(ToolId::BUILT_IN, name).expect("the name is a valid constant");
    Tool::from_parts(id, false, Arc::new(definition), limits, Arc::new(handler))
}

#[async_trait::async_trait]
impl Handler for CallTool {
    async fn run(&self, _: &Call) -> Result<Output> {
        let message = r#"call_tool takes {"name": "...", "arguments": {...}}"#;
        Err(Error::invalid(message).with_field("", message))
    }
}
