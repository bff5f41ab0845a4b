//! Changes to a translated schema, where OpenAPI means something other than JSON Schema does.

use serde_json::{Value, json};

use super::keywords::{Keywords, is_annotation};
use crate::source::Source;
use crate::text::clip;
use crate::tree::Node;

/// About how many bytes [`file`] gives.
pub const FILE_SIZE: usize = 400;
/// How many entries of a discriminator's `mapping` are searched.
const MAX_MAPPING: usize = 256;

/// The schema of a file, which the plugin reads in `plugins/openapi/src/body.rs`.
pub fn file() -> Keywords {
    let text = json!({"type": "string"});
    let parts = json!({"base64": text, "text": text, "filename": text, "content_type": text});
    let forms = json!([
        {"type": "string", "description": "The file's text, which is sent as it is."},
        {
            "type": "object",
            "description": "A file with its bytes in `base64`, or with its `text`.",
            "properties": parts,
            "anyOf": [{"required": ["base64"]}, {"required": ["text"]}],
            "additionalProperties": false,
        },
    ]);
    Keywords::from_iter([("anyOf".to_owned(), forms)])
}

/// Adds a schema that the value must match too.
pub fn require_also(schema: &mut Keywords, other: Keywords) {
    if let Value::Array(all) = schema.entry("allOf").or_insert_with(|| json!([])) {
        all.push(other.into());
    }
}

/// Makes `oneOf` an `anyOf`, since the forms in real documents overlap, and a value that fits two is still meant.
pub fn relax_one_of(schema: &mut Keywords) {
    let Some(forms) = schema.shift_remove("oneOf") else { return };
    if schema.contains_key("anyOf") {
        require_also(schema, Keywords::from_iter([("anyOf".to_owned(), forms)]));
    } else {
        schema.insert("anyOf".to_owned(), forms);
    }
}

/// Replaces an `allOf` of one by its member. In any other, no part may refuse the properties of the others, as the
/// base classes of generated documents do.
pub fn simplify_all_of(schema: &mut Keywords) {
    if !schema.contains_key("allOf") {
        return;
    }
    let is_wrapper = schema.keys().all(|key| key == "allOf" || is_annotation(key));
    let has_properties = schema.contains_key("properties");
    let Some(Value::Array(all)) = schema.get_mut("allOf") else { return };
    if is_wrapper && let [Value::Object(only)] = all.as_mut_slice() {
        let only = std::mem::take(only);
        let annotations = std::mem::replace(schema, only);
        return schema.extend(annotations.into_iter().filter(|(key, _)| key != "allOf"));
    }
    if all.len() > 1 || has_properties {
        all.iter_mut().filter_map(Value::as_object_mut).for_each(open);
    }
    open(schema);
}

fn open(schema: &mut Keywords) {
    if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
        schema.shift_remove("additionalProperties");
    }
}

/// Lets null through, as `nullable` asks.
pub fn allow_null(schema: &mut Keywords) {
    if ["allOf", "anyOf", "$ref", "const", "not"].iter().any(|key| schema.contains_key(*key)) {
        let (annotations, rest): (Keywords, Keywords) =
            std::mem::take(schema).into_iter().partition(|(key, _)| is_annotation(key));
        let mut forms = match rest.get("anyOf") {
            Some(Value::Array(forms)) if rest.len() == 1 => forms.clone(),
            _ => vec![rest.into()],
        };
        forms.push(json!({"type": "null"}));
        *schema = annotations;
        schema.insert("anyOf".to_owned(), forms.into());
        return;
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        match schema.get_mut(keyword) {
            Some(Value::Array(listed)) if !listed.contains(&null) => listed.push(null),
            Some(only @ Value::String(_)) if *only != null => *only = Value::Array(vec![only.take(), null]),
            _ => {}
        }
    }
}

/// Takes names out of each `required` that applies to the schema's own value.
pub fn make_optional(schema: &mut Keywords, names: &foldhash::HashSet<&str>) {
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !name.as_str().is_some_and(|name| names.contains(name)));
        if required.is_empty() {
            schema.shift_remove("required");
        }
    }
    for keyword in ["allOf", "anyOf"] {
        for member in schema.get_mut(keyword).and_then(Value::as_array_mut).into_iter().flatten() {
            member.as_object_mut().into_iter().for_each(|member| make_optional(member, names));
        }
    }
}

/// Says in words which value of a discriminator selects the form that `listed` refers to, unless the form lists it.
pub fn discriminator_hint<'a>(
    source: &Source<'a>,
    discriminator: &Node,
    listed: &'a Node<'a>,
) -> Option<String> {
    let property = discriminator.get("propertyName").as_str()?;
    let reference = listed.get("$ref").as_str()?;
    let own = source.follow(source.follow(listed).ok()?.get("properties").get(property)).ok()?;
    if !own.get("enum").is_null() || !own.get("const").is_null() {
        return None;
    }
    let name = reference.rsplit('/').next()?;
    let mut mapping = discriminator.get("mapping").members().take(MAX_MAPPING);
    let mapped = mapping.find(|(_, target)| target.as_str().is_some_and(|it| it == reference || it == name));
    Some(format!(
        "For this form, `{}` is \"{}\".",
        clip(property, 100),
        clip(mapped.map_or(name, |it| it.0), 100)
    ))
}

/// Adds a sentence to the end of the description.
pub fn append(schema: &mut Keywords, sentence: String) {
    match schema.get_mut("description") {
        Some(Value::String(description)) => description.extend(["\n\n", &sentence]),
        _ => _ = schema.insert("description".to_owned(), sentence.into()),
    }
}
