//! Context providers, in a plugin that has no tools.

use toolcell_sdk::{Context, Result, json, plugin};

#[plugin(keyvalue, dirs = ["/data"])]
mod library {
    /// Names the tenant.
    #[provider(global)]
    fn owner(context: &Context) -> String {
        context.tenant()
    }

    /// A book's cover.
    #[provider(name = "book-cover", uri = "cover://{isbn}", media_type = "image/png", binary)]
    fn cover(isbn: &str) -> Result<String> {
        if isbn == "1" { Ok("iVBORw==".to_owned()) } else { Err("no such book".into()) }
    }
}

#[test]
fn providers_and_requests_are_described() {
    assert_eq!(
        library::PLUGIN.describe(),
        json!({"operations": [], "requests": {"dirs": ["/data"], "keyvalue": true}})
    );
    let descriptor = library::PLUGIN.describe_providers();
    assert_eq!(descriptor["providers"][0]["global"], true);
    assert_eq!(
        descriptor["providers"][1],
        json!({
            "name": "book-cover",
            "description": "A book's cover.",
            "global": false,
            "binary": true,
            "uri": "cover://{isbn}",
            "media_type": "image/png",
            "parameters": {"type": "object", "properties": {"isbn": {"type": "string"}}, "required": ["isbn"]},
        })
    );
}

#[test]
fn a_provider_takes_what_it_needs_from_the_request() {
    let provide = |name, request| library::PLUGIN.provide(&Context::for_test(), name, request);
    assert_eq!(provide("owner", json!({"unknown": 1})).as_deref(), Ok("default"));
    assert_eq!(provide("book-cover", json!({"isbn": "1"})).as_deref(), Ok("iVBORw=="));
    assert_eq!(provide("book-cover", json!({"isbn": "2"})), Err("no such book".into()));
    assert!(provide("book-cover", json!({})).unwrap_err().message().contains("missing field `isbn`"));
    assert!(provide("cover", json!({})).unwrap_err().message().contains("no provider 'cover'"));
}
