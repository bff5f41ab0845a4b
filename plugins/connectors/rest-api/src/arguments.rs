//! Which arguments a tool takes: the schema that follows from its templates, and the check of a call.
//!
//! A call is checked here as well as by the host, which has only the schema that was stored with the record.

use connector_kit::{Definition, FieldErrors};
use templating::{Escaping, Input, Template, Variables};
use toolcell_sdk::{Result, Value, json};

use crate::field::{Field, entry_path};
use crate::payload::Payload;
use crate::request::Request;

/// The arguments that a sender passes on, whatever its schema names.
const MESSAGE_FIELDS: [&str; 6] = ["to", "from", "subject", "body", "html", "reply_to"];
/// How many levels of members a derived schema describes.
const MAX_DEPTH: usize = 8;
const EMPTY: &str = "must not be null or empty, since the request would go out without it";

/// The arguments that a record's templates read.
pub struct Arguments<'a> {
    definition: Definition<'a>,
    request: &'a Request,
    reads: Vec<ArgumentUse>,
}

/// One place where a template reads an argument.
struct ArgumentUse {
    /// The argument's name and the keys below it. It is empty for `args` as a whole.
    path: Vec<String>,
    is_required: bool,
    /// Whether the argument is used in the URL, the query or a header, where an empty value is the same as none.
    must_be_filled: bool,
}

impl<'a> Arguments<'a> {
    pub fn of(definition: Definition<'a>, request: &'a Request) -> Self {
        let mut reads = Vec::new();
        for field in request.head() {
            reads.extend(field.reads().iter().filter_map(|input| ArgumentUse::new(input, true)));
        }
        if let Payload::Custom(body) = &request.payload {
            reads.extend(body.reads().iter().filter_map(|input| ArgumentUse::new(input, false)));
        }
        // The host reports an extractor that does not parse. In an extractor, a name without `args.` is a member of the
        // reply.
        let source = definition.extractor.and_then(|extractor| extractor["body"].as_str());
        if let Some(Ok(extractor)) = source.filter(|it| it.contains("args")).map(Template::parse) {
            let named =
                extractor.inputs().into_iter().filter(|input| matches!(input.path[..], ["args", _, ..]));
            reads.extend(named.filter_map(|input| ArgumentUse::new(&input, false)));
        }
        Self { definition, request, reads }
    }

    /// The schema of a record that has no `parameters`.
    pub fn schema(&self) -> Value {
        let mut schema = json!({"type": "object", "properties": {}, "required": []});
        for read in &self.reads {
            let depth = if read.is_required { read.path.len() } else { 1 };
            let mut object = &mut schema;
            for key in read.path.iter().take(depth) {
                object["type"] = "object".into();
                if read.is_required && !is_required_by(object, key) {
                    let others = object["required"].as_array().cloned().unwrap_or_default();
                    object["required"] = others.into_iter().chain([key.as_str().into()]).collect();
                }
                object = &mut object["properties"][key];
                if object.is_null() {
                    *object = json!({});
                }
            }
        }
        schema["additionalProperties"] = self.takes_any().into();
        schema
    }

    /// Reports each argument that is missing, or that the record's request would not use.
    pub fn check(&self, variables: Variables) -> Result<()> {
        let given = variables.members_of;
        let mut errors = Vec::new();
        for read in self.reads.iter().filter(|read| read.is_required) {
            let path = self.needed_part(&read.path);
            let pointer = path.iter().fold(String::new(), |pointer, key| entry_path(&pointer, key));
            match given.pointer(&pointer) {
                _ if path.is_empty() => {}
                // The record's own schema may allow the parent object to be null.
                None if path.len() > 1 && !read.must_be_filled && !self.is_derived() => {}
                None => errors.push((pointer, "is required")),
                Some(value) if read.must_be_filled && is_empty(value) => errors.push((pointer, EMPTY)),
                Some(_) => {}
            }
        }
        if errors.is_empty() {
            for (_, field) in &self.request.query {
                if let Some(name) = self.emptied_argument(field, variables)? {
                    errors.push((entry_path("", &name), EMPTY));
                }
            }
        }
        for name in given.as_object().into_iter().flat_map(|members| members.keys()) {
            if !self.takes(name) {
                let message =
                    "is not taken by this tool; leave it out, or name it in the tool's `parameters`";
                errors.push((entry_path("", name), message));
            }
        }
        errors.sort_unstable();
        errors.dedup();
        let mut field_errors = FieldErrors::default();
        for (pointer, message) in errors {
            field_errors.add(pointer, message);
        }
        field_errors.finish()
    }

    /// Whether the tool's schema is derived from its templates. A sender has the fixed schema of a message instead.
    fn is_derived(&self) -> bool {
        self.definition.parameters.is_none() && !is_sender(self.definition)
    }

    /// The part of a path that a call must give. A record's own schema may make any argument optional.
    fn needed_part<'p>(&self, path: &'p [String]) -> &'p [String] {
        if self.is_derived() {
            return path;
        }
        let mut schema = self.definition.parameters.unwrap_or(&Value::Null);
        let mut depth = 0;
        while depth < path.len() && is_required_by(schema, &path[depth]) {
            schema = &schema["properties"][path[depth].as_str()];
            depth += 1;
        }
        &path[..depth]
    }

    /// The name of a required argument that a query parameter reads, if that parameter renders empty.
    fn emptied_argument(&self, field: &Field, variables: Variables) -> Result<Option<String>> {
        let is_needed =
            |read: &ArgumentUse| read.is_required && self.needed_part(&read.path) == &read.path[..];
        let reads = field.reads().into_iter().filter_map(|input| ArgumentUse::new(&input, true));
        let Some(name) = reads.filter(is_needed).find_map(|read| read.path.into_iter().next()) else {
            return Ok(None);
        };
        Ok(field.render(Escaping::Parameter, variables)?.is_empty().then_some(name))
    }

    fn takes_any(&self) -> bool {
        let has_request = !self.definition.body.get("request").is_null();
        let passes_all =
            has_request && matches!(self.request.payload, Payload::Json | Payload::Form | Payload::Query);
        passes_all || self.reads.iter().any(|read| read.path.is_empty())
    }

    fn takes(&self, name: &str) -> bool {
        let is_allowed_by = |schema: &Value| {
            // A record with a `request` passes no argument on implicitly. A closed schema has already refused unknown
            // ones.
            !self.definition.body.get("request").is_null()
                || schema["properties"].get(name).is_some()
                || is_required_by(schema, name)
                || schema["additionalProperties"] == false
                || schema["unevaluatedProperties"] == false
        };
        self.reads.iter().any(|read| read.path.first().is_some_and(|it| it == name))
            || self.definition.parameters.is_some_and(is_allowed_by)
            || (is_sender(self.definition) && MESSAGE_FIELDS.contains(&name))
            || (self.definition.intent == "sms" && name == "media_urls")
            || self.takes_any()
    }
}

impl ArgumentUse {
    /// Returns `None` for a variable that is not an argument.
    fn new(input: &Input, must_be_filled: bool) -> Option<Self> {
        let path = match input.path.as_slice() {
            ["now_msec", ..] => return None,
            ["args", path @ ..] | path => path,
        };
        // Below the argument's name, these keys may be Liquid's built-in ones for a list or a string.
        let is_member = |key: &str| !matches!(key, "size" | "first" | "last") && key.parse::<i64>().is_err();
        let keys =
            path.iter().take(MAX_DEPTH).enumerate().take_while(|(index, key)| *index == 0 || is_member(key));
        let path = keys.map(|(_, key)| (*key).to_owned()).collect();
        Some(Self { path, is_required: input.is_required, must_be_filled })
    }
}

/// Whether the tool sends SMS or e-mail.
pub fn is_sender(definition: Definition) -> bool {
    matches!(definition.intent, "sms" | "email")
}

fn is_required_by(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.iter().all(is_empty),
        _ => false,
    }
}
