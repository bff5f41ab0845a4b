//! Reads a record (the stored definition of a configured tool). Any member may be missing, since the host removes
//! invalid ones before it calls `check`.

use toolcell_sdk::{Error, Result, Value};

use crate::field_errors::field_error;

/// A configured tool, as the host hands it over.
#[derive(Clone, Copy, Debug)]
pub struct Definition<'a> {
    /// The record's intent, such as `sms`. It is empty if the record's was invalid.
    pub intent: &'a str,
    /// The record's `body`, which says how the tool connects.
    pub body: Members<'a>,
    /// The updater's body, which says what a poll requests. It has no members if there is no updater.
    pub updater_body: Members<'a>,
    /// The tool's schema, if the record has its own.
    pub parameters: Option<&'a Value>,
    /// The `response_extractor` that the host will render with the result, if the record has one.
    pub extractor: Option<&'a Value>,
}

impl<'a> Definition<'a> {
    /// Reads the known members from any JSON, and never fails.
    pub fn new(definition: &'a Value) -> Self {
        Self {
            intent: definition["intent"].as_str().unwrap_or_default(),
            body: Members { pointer: "/body", object: &definition["body"] },
            updater_body: Members { pointer: "/updater_body", object: &definition["updater_body"] },
            parameters: definition.get("parameters").filter(|schema| !schema.is_null()),
            extractor: definition.get("response_extractor").filter(|extractor| !extractor.is_null()),
        }
    }
}

/// A JSON object together with its own JSON pointer, so that an error can point at one of its members.
#[derive(Clone, Copy, Debug)]
pub struct Members<'a> {
    pointer: &'static str,
    object: &'a Value,
}

impl<'a> Members<'a> {
    /// The arguments of a call.
    pub fn arguments(object: &'a Value) -> Self {
        Self { pointer: "", object }
    }

    /// The whole object, or null if there is none.
    pub fn value(self) -> &'a Value {
        self.object
    }

    /// A member, or null.
    pub fn get(self, name: &str) -> &'a Value {
        &self.object[name]
    }

    /// A member, if it is a non-empty string.
    pub fn text(self, name: &str) -> Option<&'a str> {
        self.get(name).as_str().filter(|text| !text.is_empty())
    }

    /// The strings in a member that is a list, or `None` if there are none.
    pub fn texts(self, name: &str) -> Option<Vec<&'a str>> {
        let texts: Vec<_> = self.get(name).as_array()?.iter().filter_map(Value::as_str).collect();
        (!texts.is_empty()).then_some(texts)
    }

    /// A member that must be a non-empty string.
    pub fn required(self, name: &str) -> Result<&'a str> {
        self.text(name).ok_or_else(|| self.invalid(name, "is required"))
    }

    /// An error that points at a member. `message` continues a sentence that starts with its name: "is required".
    pub fn invalid(self, name: &str, message: impl AsRef<str>) -> Error {
        field_error(&format!("{}/{name}", self.pointer), message.as_ref())
    }
}
