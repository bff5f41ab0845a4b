//! Renders response extractors and event mappings for the host. It needs no grants.

#[cfg(test)]
mod tests;

use serde::Deserialize;
use templating::{Template, Variables};
use toolcell_sdk::serde_json::{self, Map};
use toolcell_sdk::{Connector, Context, Error, Result, Value, exact, export_connector, json};

struct Liquid;

export_connector!(Liquid);

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn initialize() {}

/// The request of the `render` action: many inputs, each to be rendered with every template.
#[derive(Deserialize)]
struct Batch {
    #[serde(rename = "as")]
    input_kind: InputKind,
    now_msec: Value,
    #[serde(default)]
    shared: Map<String, Value>,
    /// Whether a long number in a result becomes a string, for a caller that would otherwise round it.
    #[serde(default)]
    quote_long_numbers: bool,
    /// The inputs are moved out of the request before serde reads it, since serde would copy them.
    #[serde(skip)]
    inputs: Vec<Value>,
}

/// What a batch's inputs are: events for mappings, or replies for response extractors.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum InputKind {
    Event,
    Response,
}

impl Connector for Liquid {
    const EXACT_NUMBERS: bool = true;

    fn describe() -> Value {
        json!({"body_type": "liquid", "intents": [], "body": {"type": "object"}})
    }

    fn check(_context: &Context, definition: Value) -> Result<()> {
        let sources = definition["templates"].as_object().ok_or("give `templates`, an object of texts")?;
        let mut error = Error::new("a template has a mistake");
        for (pointer, source) in sources {
            if let Err(message) = parse(source) {
                error = error.field(pointer, message);
            }
        }
        if error.fields().is_empty() { Ok(()) } else { Err(error) }
    }

    fn perform(_context: &Context, definition: Value, action: &str, request: Value) -> Result<Value> {
        if action != "render" {
            return Err(format!("the liquid connector has no action '{action:.40}'; use render").into());
        }
        let sources = definition["templates"].as_array().ok_or("give `templates`, a list of texts")?;
        let templates: Vec<_> = sources.iter().map(parse).collect();
        Ok(Batch::read(request)?.render(&templates))
    }
}

fn parse(source: &Value) -> Result<Template, String> {
    Template::parse(source.as_str().ok_or("a template must be a text")?).map_err(|error| error.to_string())
}

impl Batch {
    fn read(mut request: Value) -> Result<Self> {
        let Some(Value::Array(inputs)) = request.get_mut("inputs").map(Value::take) else {
            return Err("give `inputs`, a list".into());
        };
        Ok(Self { inputs, ..serde_json::from_value(request)? })
    }

    /// Renders every input with every template. Each input is then dropped, which frees memory for the results.
    fn render(self, templates: &[Result<Template, String>]) -> Value {
        let Self { input_kind, now_msec, shared, quote_long_numbers, inputs } = self;
        let render_one = |input: Value| -> Value {
            let mut named = vec![(input_kind.name(), &input), ("now_msec", &now_msec)];
            named.extend(shared.iter().map(|(name, value)| (name.as_str(), value)));
            let variables = Variables { named: &named, members_of: &input };
            let outcomes = templates.iter().map(|template| input_kind.render(template.as_ref()?, variables));
            outcomes.map(entry).collect()
        };
        let mut results = inputs.into_iter().map(render_one).collect();
        if quote_long_numbers {
            quote_long_numbers_in(&mut results);
        }
        results
    }
}

impl InputKind {
    fn name(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Response => "response",
        }
    }

    fn render(self, template: &Template, variables: Variables) -> Result<Value, String> {
        let value = match self {
            Self::Event => template.render_json(variables),
            Self::Response if wants_members_of_text(template, variables.members_of) => {
                return Err("it reads members of the reply, but the reply is text and not JSON".to_owned());
            }
            Self::Response => template.render_json_or_text(variables),
        };
        value.map_err(|error| error.to_string())
    }
}

/// Whether the reply is plain text, in which the extractor would find only nil. An extractor that reads `response`
/// itself expects text.
fn wants_members_of_text(template: &Template, response: &Value) -> bool {
    if response.as_str().is_none_or(|text| text.trim().is_empty()) {
        return false;
    }
    let mut inputs = template.inputs();
    inputs.retain(|input| !matches!(input.path[0], "args" | "now_msec"));
    !inputs.is_empty()
        && !inputs.iter().any(|input| matches!(input.path[..], ["response"] | ["response", "size"]))
}

fn quote_long_numbers_in(value: &mut Value) {
    if let Some(digits) = exact::digits(value) {
        *value = digits.into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(quote_long_numbers_in),
        Value::Object(members) => members.values_mut().for_each(quote_long_numbers_in),
        _ => {}
    }
}

fn entry(outcome: Result<Value, String>) -> Value {
    let member = match outcome {
        Ok(value) => ("value", value),
        Err(message) => ("error", message.into()),
    };
    Value::from_iter([member])
}
