//! Reads a record leniently, since `check` also gets one whose faulty members were taken out.

use toolcell_sdk::{Error, Result, Value};

use crate::faults::fault;

/// A configured tool, as the host hands it over.
#[derive(Clone, Copy, Debug)]
pub struct Definition<'a> {
    /// Such as `sms`. Empty if the record's was at fault.
    pub intent: &'a str,
    /// How the tool connects.
    pub body: Members<'a>,
    /// What an updater asks. It has no members if there is no updater.
    pub updater_body: Members<'a>,
    /// The tool's schema, if the record has its own.
    pub parameters: Option<&'a Value>,
    /// The `response_extractor` that the host will render with the result, if the record has one.
    pub extractor: Option<&'a Value>,
}

impl<'a> Definition<'a> {
    /// Takes what is there, from any JSON.
    pub fn new(definition: &'a Value) -> Self {
        Self {
            intent: definition["intent"].as_str().unwrap_or_default(),
            body: Members { place: "/body", object: &definition["body"] },
            updater_body: Members { place: "/updater_body", object: &definition["updater_body"] },
            parameters: definition.get("parameters").filter(|schema| !schema.is_null()),
            extractor: definition.get("response_extractor").filter(|extractor| !extractor.is_null()),
        }
    }
}

/// The members of an object that knows its place, so that an error can point at one of them.
#[derive(Clone, Copy, Debug)]
pub struct Members<'a> {
    place: &'static str,
    object: &'a Value,
}

impl<'a> Members<'a> {
    /// The arguments of a call.
    pub fn arguments(object: &'a Value) -> Self {
        Self { place: "", object }
    }

    /// The whole object, or null if there is none.
    pub fn value(self) -> &'a Value {
        self.object
    }

    /// A member, or null.
    pub fn get(self, name: &str) -> &'a Value {
        &self.object[name]
    }

    /// A member that is a text, and not an empty one.
    pub fn text(self, name: &str) -> Option<&'a str> {
        self.get(name).as_str().filter(|text| !text.is_empty())
    }

    /// The texts of a member that is a list, or `None` if there are none.
    pub fn texts(self, name: &str) -> Option<Vec<&'a str>> {
        let texts: Vec<_> = self.get(name).as_array()?.iter().filter_map(Value::as_str).collect();
        (!texts.is_empty()).then_some(texts)
    }

    /// A text that must be there.
    pub fn required(self, name: &str) -> Result<&'a str> {
        self.text(name).ok_or_else(|| self.fault(name, "is required"))
    }

    /// An error that blames a member. The message goes on from its name, as "is required" does.
    pub fn fault(self, name: &str, message: impl AsRef<str>) -> Error {
        fault(&format!("{}/{name}", self.place), message.as_ref())
    }
}
