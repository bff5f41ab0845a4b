//! Extractors and event mappings. The host has no Liquid: a connector with no grants renders them.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use toolcell::{Call, Catalog, Error, ErrorKind, Limits, Output, Result};
use toolcell_catalog::internal::CatalogExt;

use crate::conform::normalize_word;
use crate::connector::{BoundConnector, RENDERER, parse_answer};
use crate::errors::FieldErrors;
use crate::time;

const IDENTITY: &str = "identity";
/// The fuel for one batch of events: about a second of work. Ordinary events need a hundredth of it.
const FUEL_FOR_EVENTS: u64 = 2_000_000_000;

/// A request to the renderer. It is written straight to text, since a `Value` would round long numbers.
#[derive(Serialize)]
struct Batch<'a, T> {
    #[serde(rename = "as")]
    role: &'static str,
    now_msec: i64,
    shared: BTreeMap<&'static str, &'a RawValue>,
    quote_long_numbers: bool,
    inputs: &'a [T],
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Rendered<T> {
    Value(T),
    Error(String),
}

pub(crate) type Rendering = Result<Value, String>;

/// The Liquid source of a template that renders `subject`. The error has a pointer into the template, and a message.
pub(crate) fn source(
    template: &Value,
    subject: &str,
    ready_made: &BTreeMap<String, String>,
) -> Result<String, (&'static str, String)> {
    match (normalize_word(template["type"].as_str().unwrap_or_default()).as_str(), template["body"].as_str())
    {
        ("custom", Some(body)) if !body.trim().is_empty() => Ok(body.to_owned()),
        ("custom", _) => Err(("/body", "a custom template needs a body".to_owned())),
        (name, body) => {
            let identity = (name == IDENTITY).then(|| format!("{{{{ {subject} | json }}}}"));
            let names = ["custom", IDENTITY].into_iter().chain(ready_made.keys().map(String::as_str));
            let unknown = || ("/type", format!("it must be one of {}", names.collect::<Vec<_>>().join(", ")));
            let found = ready_made.get(name).cloned().or(identity).ok_or_else(unknown)?;
            body.map_or(Ok(found), |_| {
                Err(("/body", "only a template of the type `custom` has a body".to_owned()))
            })
        }
    }
}

/// Checks the templates that a definition has under these keys.
pub(crate) async fn check(
    catalog: &Catalog,
    definition: &Value,
    keys: &[&str],
    ready_made: &BTreeMap<String, String>,
    errors: &mut FieldErrors,
) -> Result<()> {
    let mut sources = Map::new();
    for key in keys.iter().filter(|key| definition[key].is_object()) {
        match source(&definition[key], "event", ready_made) {
            Ok(source) => drop(sources.insert(format!("/{key}/body"), source.into())),
            Err((within, why)) => errors.add(format!("/{key}{within}"), why),
        }
    }
    if !sources.is_empty() {
        errors.note_refusal("", renderer(catalog, sources.into())?.check(catalog).await)?;
    }
    Ok(())
}

/// Renders a sender's response extractor, as part of its call. A number that a `Value` would round comes as text.
pub(crate) async fn extract(call: &Call, extractor: &Value, response: impl Serialize) -> Result<Value> {
    render_response(call, extractor, response, true).await
}

/// Makes a call's result from its connector's answer. Numbers keep their digits, and attachments stay.
pub(crate) async fn extract_output(call: &Call, extractor: &Value, output: &Output) -> Result<Output> {
    let response: Box<RawValue> = parse_answer(output, "call")?;
    let extracted: Box<RawValue> = render_response(call, extractor, response, false).await?;
    let mut result = Output::from_json(extracted.get().to_owned());
    for attachment in output.attachments() {
        result = result.with_attachment(&attachment.media_type, attachment.data.clone());
    }
    Ok(result)
}

async fn render_response<T: DeserializeOwned>(
    call: &Call,
    extractor: &Value,
    response: impl Serialize,
    quote_long_numbers: bool,
) -> Result<T> {
    let failed = |why| {
        Error::new(
            ErrorKind::Output,
            format!("the provider answered, but the tool's response_extractor failed: {why}"),
        )
    };
    let source = source(extractor, "response", &BTreeMap::new()).map_err(|(_, why)| failed(why))?;
    let arguments = serde_json::from_str(call.arguments_json()).map_err(|error| failed(error.to_string()))?;
    let shared = BTreeMap::from([("args", arguments)]);
    let batch =
        Batch { role: "response", now_msec: time::now(), shared, quote_long_numbers, inputs: &[response] };
    let output = renderer(call.catalog(), json!([source]))?.perform(call, "render", &batch.to_json()?).await;
    let [[rendered]]: [[Rendered<T>; 1]; 1] =
        parse_answer(&output.map_err(|error| failed(error.to_string()))?, "render")?;
    rendered.into_result().map_err(failed)
}

/// Renders each template for each event. A number that a `Value` would round comes as text.
pub(crate) async fn render_events(
    catalog: &Catalog,
    sources: &[String],
    events: &[impl Serialize],
    now: i64,
) -> Result<Vec<Vec<Rendering>>> {
    let mut limits = Limits::default();
    limits.fuel = FUEL_FOR_EVENTS;
    let batch = Batch {
        role: "event",
        now_msec: now,
        shared: BTreeMap::new(),
        quote_long_numbers: true,
        inputs: events,
    };
    let rendered: Vec<Vec<Rendered<Value>>> = renderer(catalog, json!(sources))?
        .perform_in_background(catalog, "render", batch.to_json()?, limits)
        .await?;
    if rendered.len() != events.len() {
        return Err(Error::new(ErrorKind::Output, "the renderer left events out"));
    }
    Ok(rendered.into_iter().map(|each| each.into_iter().map(Rendered::into_result).collect()).collect())
}

pub(crate) async fn load_renderer(catalog: &Catalog) -> Result<()> {
    renderer(catalog, Value::Null)?.connector.descriptor().await.map(drop)
}

fn renderer(catalog: &Catalog, templates: Value) -> Result<BoundConnector> {
    let missing = || Error::new(ErrorKind::Unavailable, "this host has no plugin that renders templates");
    Ok(BoundConnector::new(
        catalog.connector(RENDERER).ok_or_else(missing)?,
        &json!({"templates": templates}),
    ))
}

impl<T: Serialize> Batch<'_, T> {
    fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(|error| {
            Error::new(ErrorKind::Internal, format!("a template's input is not JSON: {error}"))
        })
    }
}

impl<T> Rendered<T> {
    fn into_result(self) -> Result<T, String> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Error(why) => Err(why),
        }
    }
}
