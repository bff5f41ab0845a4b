//! Tools in MCP's format.

use std::sync::Arc;

use rmcp::model::{JsonObject, ToolAnnotations};
use serde_json::{Value, json};
use toolcell::{Catalog, Schema, Tool};
use toolcell_catalog::internal::{SchemaExt, ToolExt, ToolKind};

pub(super) fn tools(catalog: &Catalog) -> Vec<rmcp::model::Tool> {
    catalog.tools().iter().map(tool).collect()
}

/// Whether a client would be given the same list. Only the tools that were rebuilt are compared.
pub(super) fn have_same_tools(old: &Catalog, new: &Catalog) -> bool {
    let mut pairs = old.tools().iter().zip(new.tools());
    old.tools().len() == new.tools().len()
        && pairs.all(|(old, new)| old.is_same(new) || tool(old) == tool(new))
}

fn tool(tool: &Tool) -> rmcp::model::Tool {
    let parameters = object_schema(tool.parameters().for_clients());
    let mut listed =
        rmcp::model::Tool::new(tool.name().to_owned(), tool.description().to_owned(), parameters);
    listed.title = tool.title().map(str::to_owned);
    listed.output_schema = listed_result(tool).and_then(output_schema).map(object_schema);
    listed.with_annotations(annotations(tool))
}

/// A hint that is left out has MCP's default, which assumes the worst.
fn annotations(tool: &Tool) -> ToolAnnotations {
    let hints = tool.hints();
    let is_upstream = tool.kind() == ToolKind::Upstream;
    let mut annotations = ToolAnnotations::new().read_only(hints.read_only).idempotent(hints.idempotent);
    annotations.title = tool.title().map(str::to_owned);
    // A plugin's author who said nothing has not said that the tool is harmless.
    if hints.destructive || hints.read_only || is_upstream {
        annotations = annotations.destructive(hints.destructive);
    }
    if !hints.open_world || is_upstream {
        annotations = annotations.open_world(hints.open_world);
    }
    annotations
}

fn listed_result(tool: &Tool) -> Option<&Schema> {
    tool.result().filter(|_| !tool.hints().attaches)
}

/// Whether clients are given a result schema. The official ones then refuse a result without structured content.
pub(super) fn promises_structure(tool: &Tool) -> bool {
    listed_result(tool).and_then(output_schema).is_some()
}

/// A tool with only its parameters, which is all that rmcp's check of a call's headers reads.
pub(super) fn parameters_only(tool: &Tool) -> rmcp::model::Tool {
    rmcp::model::Tool::new("", "", object_schema(tool.parameters().as_json().clone()))
}

/// A result that is no object is wrapped. A schema that allows both kinds fits neither form, and is left out.
fn output_schema(schema: &Schema) -> Option<Value> {
    let never_an_object = match &schema.as_json()["type"] {
        Value::String(only) if only == "object" => return Some(schema.as_json().clone()),
        Value::String(_) => true,
        Value::Array(types) => !types.contains(&json!("object")),
        _ => false,
    };
    never_an_object.then(|| {
        let result = schema.nested_at("/properties/result");
        json!({"type": "object", "properties": {"result": result}, "required": ["result"]})
    })
}

/// MCP wants an object for each property's schema, and a client may refuse the whole list over one `true`.
fn object_schema(mut schema: Value) -> Arc<JsonObject> {
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(|properties| properties.values_mut()) {
        if let Value::Bool(allowed) = *property {
            *property = if allowed { json!({}) } else { json!({"not": {}}) };
        }
    }
    Arc::new(schema.as_object_mut().map(std::mem::take).unwrap_or_default())
}
