mod documents;
mod operations;
mod schemas;

use serde_json::{Value, json};

use crate::{Document, Operation};

/// Reads a document of version 3.0, unless `members` names another.
fn document(members: Value) -> Document {
    let mut whole = if members.get("swagger").is_some() { json!({}) } else { json!({"openapi": "3.0.3"}) };
    whole.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    crate::read(whole.to_string().as_bytes()).unwrap()
}

/// The only operation of a document.
fn only(members: Value) -> Operation {
    let mut document = document(members);
    assert_eq!((document.operations.len(), &document.skipped), (1, &Vec::new()));
    document.operations.remove(0)
}

fn request(operation: &Operation) -> Value {
    serde_json::from_str(&operation.request).unwrap()
}

/// An operation that takes JSON of this schema.
fn taking(schema: Value) -> Value {
    json!({"requestBody": {"content": {"application/json": {"schema": schema}}}})
}

fn to(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}
