//! Finds the entries of an `mcp.json`, wherever a client keeps them.

use std::collections::BTreeMap;
use std::sync::Arc;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, JsonObject, JsonValue, ParseOptions, ast};
use toolcell_catalog::internal::check_name;
use toolcell_catalog::internal::text::clip;

use super::entry::{Server, members, normal_key, resembles_approve};
use super::{plain_name, plugin_name};

const FORM: &str = r#"it must have the form {"mcpServers": {"NAME": {"command": "..."}}}."#;
/// The keys, in their normal form, under which clients keep the entries.
const SECTIONS: [&str; 3] = ["mcpservers", "servers", "mcp"];

#[derive(Clone, PartialEq)]
pub(super) struct Document {
    /// Each server, or the message that says why it is left out, by the name that its tools get.
    pub entries: BTreeMap<String, Result<Server, String>>,
    pub warnings: Vec<String>,
}

/// The entries, input defaults and warnings that a search of the file has found so far.
#[derive(Default)]
struct Found<'a> {
    entries: Vec<(String, JsonValue<'a>)>,
    input_defaults: BTreeMap<String, String>,
    warnings: Vec<String>,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, String> {
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let root = jsonc_parser::parse_to_value(text, &options)
            .map_err(|error| format!("it is not valid JSON: {error}."))?;
        let Some(JsonValue::Object(root)) = root else { return Err(FORM.to_owned()) };
        if let Some(key) = key_that_drops_approve(text, &options) {
            return Err(format!(
                "it has the key `{}` twice, so that an `approve` would be lost. Keep one.",
                clip(&key, 128)
            ));
        }
        let mut found = Found::default();
        found.search(root)?;

        let Found { entries: written, input_defaults, mut warnings } = found;
        let mut entries = BTreeMap::new();
        let input_defaults = Arc::new(input_defaults);
        for (name, entry) in written {
            let (plain, shown) = (plain_name(&name), clip(&name, 128));
            let server = match check_name(&plain).and_then(|()| check_name(&plugin_name(&plain))) {
                Err(error) => Err(error.to_string()),
                Ok(()) if entries.contains_key(&plain) => {
                    Err(format!("it and another would both be called '{plain}'. Rename one"))
                }
                Ok(()) => Server::parse(entry, |it| warnings.push(format!("the server '{shown}' {it}."))),
            };
            let server = server
                .map(|server| Server { input_defaults: input_defaults.clone(), ..server })
                .map_err(|why| {
                    let stop = if why.ends_with('?') { "" } else { "." };
                    format!("the server '{shown}' is left out: {why}{stop}")
                });
            entries.insert(plain, server);
        }
        Ok(Self { entries, warnings })
    }
}

impl<'a> Found<'a> {
    /// Searches an object that has either sections of entries, or the entries themselves.
    fn search(&mut self, object: JsonObject<'a>) -> Result<(), String> {
        let is_section =
            |key: &str, value: &JsonValue| SECTIONS.contains(&normal_key(key).as_str()) && !is_entry(value);
        let mut members = members(object);
        members.retain(|key, _| key != "$schema");
        if let Some(JsonValue::Array(inputs)) = members.get("inputs") {
            self.input_defaults.extend(inputs.iter().filter_map(input_default));
            members.remove("inputs");
        }
        if !members.iter().any(|(key, value)| is_section(key, value)) {
            // A misspelt section is an error in the file, and not a server of that name.
            if !members.is_empty() && !members.values().any(is_entry) {
                return Err(FORM.to_owned());
            }
            self.entries.extend(members);
            return Ok(());
        }
        for (key, value) in members {
            match (is_section(&key, &value), value) {
                (true, JsonValue::Object(inner)) if normal_key(&key) == "mcp" => self.search(inner)?,
                (true, JsonValue::Object(entries)) => self.entries.extend(super::entry::members(entries)),
                (true, _) => return Err(FORM.to_owned()),
                _ if resembles_approve(&normal_key(&key)) => {
                    return Err(format!(
                        "its key `{}` belongs in a server's entry, as `approve`.",
                        clip(&key, 128)
                    ));
                }
                _ => self.warnings.push(format!("its key `{}` is unknown, and is ignored.", clip(&key, 128))),
            }
        }
        Ok(())
    }
}

/// Finds a repeated key whose earlier member has `approve` in it. Clients take the last of such members, as is done here.
fn key_that_drops_approve(text: &str, options: &ParseOptions) -> Option<String> {
    let root = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), options).ok()?.value?;
    let mut objects = Vec::from_iter(root.as_object());
    while let Some(ast::Object { properties, .. }) = objects.pop() {
        let mut earlier = BTreeMap::new();
        for member in properties {
            let replaced = earlier.insert(member.name.as_str(), member.text(text));
            if replaced.is_some_and(|it| it.to_ascii_lowercase().contains("\"approve\"")) {
                return Some(member.name.as_str().to_owned());
            }
            objects.extend(member.value.as_object());
        }
    }
    None
}

fn is_entry(value: &JsonValue) -> bool {
    let JsonValue::Object(object) = value else { return false };
    object.clone().into_iter().any(|(key, value)| {
        let marks = ["command", "url", "serverurl", "httpurl", "disabled", "enabled"];
        marks.contains(&normal_key(&key).as_str()) && !matches!(value, JsonValue::Object(_))
    })
}

/// The id and the default of one of VS Code's `inputs`.
fn input_default(input: &JsonValue) -> Option<(String, String)> {
    let JsonValue::Object(input) = input else { return None };
    Some((input.get_string("id")?.to_string(), input.get_string("default")?.to_string()))
}
