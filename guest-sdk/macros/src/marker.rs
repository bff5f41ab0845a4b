//! Reads the options of `#[tool]` and `#[provider]`.

use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Error, Ident, ItemFn, LitStr, Meta, Result};

use crate::signature::{Parameter, Signature, is_named};

const HINTS: [&str; 5] = ["read_only", "destructive", "idempotent", "attaches", "exclusive"];

pub struct Tool {
    pub signature: Signature,
    pub name: String,
    pub hints: Vec<String>,
}

pub struct Provider {
    pub signature: Signature,
    pub name: String,
    pub global: bool,
    pub binary: bool,
    /// The options `uri` and `media_type`, as far as they were given, each with its value.
    pub texts: Vec<(String, String)>,
}

impl Tool {
    /// Removes the macro's attributes from `function`, and parses them. Returns `None` without a `#[tool]`.
    pub fn take_from(function: &mut ItemFn) -> Result<Option<Self>> {
        let Some(marker) = take_marker(function, "tool") else { return Ok(None) };
        if let Some(second) = take_marker(function, "provider") {
            return Err(Error::new_spanned(second, "a function is a tool or a provider, not both"));
        }
        let mut hints = Vec::new();
        let name = read_options(&marker, &function.sig.ident, |key, option| {
            if !HINTS.contains(&key.as_str()) {
                return Err(option.error(
                    "expected `read_only`, `destructive`, `idempotent`, `attaches`, `exclusive` or `name = \"...\"`",
                ));
            }
            hints.push(key);
            Ok(())
        })?;
        if ["read_only", "destructive"].iter().all(|hint| hints.iter().any(|given| given == hint)) {
            return Err(Error::new_spanned(marker, "a tool cannot be both `read_only` and `destructive`"));
        }
        Ok(Some(Self { signature: Signature::take_from(function, "tool")?, name, hints }))
    }
}

impl Provider {
    /// Like [`Tool::take_from`], for `#[provider]`.
    pub fn take_from(function: &mut ItemFn) -> Result<Option<Self>> {
        let Some(marker) = take_marker(function, "provider") else { return Ok(None) };
        let signature = Signature::take_from(function, "provider")?;
        let mut global = false;
        let mut binary = false;
        let mut texts = Vec::new();
        let name = read_options(&marker, &signature.function, |key, option| {
            match key.as_str() {
                "global" => global = true,
                "binary" => binary = true,
                "uri" | "media_type" => {
                    let text: LitStr = option.value()?.parse()?;
                    if key == "uri" {
                        check_uri(&text, &signature)?;
                    }
                    texts.push((key, text.value()));
                }
                _ => {
                    let message = "expected `global`, `binary`, or `name`, `uri` or `media_type` with a text";
                    return Err(option.error(message));
                }
            }
            Ok(())
        })?;
        if !is_named(&signature.result, "String") {
            return Err(Error::new_spanned(&function.sig, "a provider returns `String` or `Result<String>`"));
        }
        let is_required = |it: &&Parameter| !is_named(&it.owned, "Option") && !has_serde_options(it);
        if global && let Some(Parameter { name, .. }) = signature.parameters().find(is_required) {
            let message = format!("a global provider is read without a request: make `{name}` an `Option`");
            return Err(Error::new_spanned(name, message));
        }
        Ok(Some(Self { signature, name, global, binary, texts }))
    }
}

fn take_marker(function: &mut ItemFn, name: &str) -> Option<Attribute> {
    let position = function.attrs.iter().position(|attribute| attribute.path().is_ident(name))?;
    Some(function.attrs.remove(position))
}

/// Returns the tool's or provider's name, and passes every option but `name` to `other`.
fn read_options(
    marker: &Attribute,
    function: &Ident,
    mut other: impl FnMut(String, ParseNestedMeta) -> Result<()>,
) -> Result<String> {
    let mut name = function.unraw().to_string();
    if !matches!(marker.meta, Meta::Path(_)) {
        marker.parse_nested_meta(|option| {
            let key = option.path.get_ident().map(Ident::to_string).unwrap_or_default();
            if key != "name" {
                return other(key, option);
            }
            name = option.value()?.parse::<LitStr>()?.value();
            Ok(())
        })?;
    }
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
        return Err(Error::new_spanned(marker, "a name may have only ASCII letters, digits, `_` and `-`"));
    }
    Ok(name)
}

fn check_uri(uri: &LitStr, signature: &Signature) -> Result<()> {
    for rest in uri.value().split('{').skip(1) {
        let Some((part, _)) = rest.split_once('}') else {
            return Err(Error::new_spanned(uri, "a `{` in the URI lacks its `}`"));
        };
        if !signature.parameters().any(|it| it.name.unraw() == part || has_serde_options(it)) {
            return Err(Error::new_spanned(
                uri,
                format!("the function has no parameter `{part}` for this URI"),
            ));
        }
    }
    Ok(())
}

/// A parameter with `#[serde(..)]` may be renamed or have a default, so checks give it the benefit of the doubt.
fn has_serde_options(parameter: &Parameter) -> bool {
    parameter.attributes.iter().any(|attribute| attribute.path().is_ident("serde"))
}
