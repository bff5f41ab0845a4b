//! Lists keys with `ListObjectsV2`.

use connector_kit::xml::{self, Node};
use connector_kit::{Effect, Members};
use percent_encoding::percent_decode_str;
use toolcell_sdk::{Context, Result, Value, json};

use crate::API;
use crate::bucket::Bucket;
use crate::object::bare_etag;

const DEFAULT_LIMIT: u64 = 100;

pub fn page(context: &Context, bucket: &Bucket, arguments: Members) -> Result<Value> {
    let prefix = bucket.full_key(arguments, "prefix")?;
    let mut request = API
        .request(context, "GET", &bucket.url())
        .follow_redirects(false)
        .query("list-type", 2)
        // A key may hold characters that XML cannot.
        .query("encoding-type", "url")
        .query("max-keys", arguments.get("limit").as_f64().map_or(DEFAULT_LIMIT, |limit| limit as u64));
    for (name, value) in [
        ("prefix", Some(prefix.as_str()).filter(|prefix| !prefix.is_empty())),
        ("delimiter", arguments.text("delimiter")),
        ("continuation-token", arguments.text("continuation_token")),
    ] {
        if let Some(value) = value {
            request = request.query(name, value);
        }
    }
    let response = API.exchange(Effect::Read, request)?;
    let document = xml::parse(&response);
    let listing = document.as_ref().and_then(|it| xml::elements(it.root(), "ListBucketResult").next());
    Ok(read(listing.ok_or_else(|| API.unreadable(&response, "a list of objects"))?, &bucket.folder))
}

fn read(listing: Node, folder: &str) -> Value {
    // Not every store honours the request to encode.
    let is_encoded = xml::text(listing, "EncodingType") == Some("url");
    let relative = |key: &str| {
        let key = if is_encoded { decode(key) } else { key.to_owned() };
        key.strip_prefix(folder).filter(|key| !key.is_empty()).map(str::to_owned)
    };
    let objects = xml::elements(listing, "Contents").filter_map(|object| {
        Some(json!({
            "key": relative(xml::text(object, "Key")?)?,
            "size": xml::text(object, "Size").and_then(|size| size.parse::<u64>().ok()),
            "last_modified": xml::text(object, "LastModified"),
            "etag": xml::text(object, "ETag").map(bare_etag),
        }))
    });
    let prefixes =
        xml::elements(listing, "CommonPrefixes").filter_map(|it| relative(xml::text(it, "Prefix")?));
    json!({
        "objects": objects.collect::<Vec<_>>(),
        "prefixes": prefixes.collect::<Vec<_>>(),
        "continuation_token": xml::text(listing, "NextContinuationToken"),
    })
}

fn decode(key: &str) -> String {
    percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned()
}
