//! `search_tools`, which finds a catalog's tools by a request in plain words.

mod index;
mod query;
mod words;

use async_trait::async_trait;
use serde_json::{Value, json};

pub(crate) use self::index::SearchIndex;
use super::declarations::{self, MAX_DESCRIPTION};
use crate::call::{Call, Catalog, CatalogExt, Handler};
use crate::capacity::workers;
use crate::model::text::clip;
use crate::model::{Output, Result};

pub(crate) const DEFAULT_MATCHES: usize = 5;
pub(crate) const MAX_MATCHES: usize = 50;
/// The most bytes that are read of a query.
const MAX_QUERY: usize = 500;

/// The handler of `search_tools`.
pub(crate) struct SearchTools;

/// Returns the list of the tools that fit a query best. A tool whose name is the query comes first.
pub(super) async fn find(catalog: &Catalog, query: &str, limit: Option<usize>) -> Value {
    // Building the index takes about 30 µs for each tool, and cannot yield.
    workers::leave_executor().await;
    let (query, limit) = (clip(query.trim(), MAX_QUERY), limit.unwrap_or(DEFAULT_MATCHES).min(MAX_MATCHES));
    let found = match &*query {
        "" | "*" => Vec::from_iter(declarations::listed(catalog).take(limit)),
        query => {
            let named = catalog.find_named(query).filter(|tool| !tool.is_builtin());
            let ranked = catalog
                .search_index()
                .best(query, limit)
                .into_iter()
                .map(|position| &catalog.tools()[position]);
            let others = ranked.filter(|tool| named.is_none_or(|named| named.id() != tool.id()));
            named.into_iter().chain(others).take(limit).collect()
        }
    };
    found.into_iter().map(|tool| declarations::entry(catalog, tool, MAX_DESCRIPTION)).collect()
}

#[async_trait]
impl Handler for SearchTools {
    async fn run(&self, call: &Call) -> Result<Output> {
        let arguments = call.arguments();
        let (query, limit) = (arguments["query"].as_str().unwrap_or_default(), arguments["limit"].as_f64());
        Ok(json!({"tools": find(call.catalog().callable(), query, limit.map(|it| it as usize)).await}).into())
    }
}
