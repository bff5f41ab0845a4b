//! Pagination: the query of a list, and one page of its results.

use serde::Serialize;
use serde_json::Value;
use toolcell::Result;

use crate::errors::FieldErrors;
use crate::pointer::child;

const DEFAULT_LIMIT: u16 = 50;
const MAX_LIMIT: u16 = 200;

/// The parameters of a list, as a query string has them: `limit`, `after` and the filters. A larger limit than 200
/// counts as 200.
#[derive(Clone, Debug, Default)]
pub struct Query(Vec<(String, String)>);

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Query {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

/// Part of a list.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Page {
    /// Records come oldest first, messages and runs newest first, and files by name.
    pub items: Vec<Value>,
    /// The `after` of the next page, if there is one.
    pub next: Option<String>,
}

impl Query {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Returns the position that the page comes after, and its length. An unknown filter is refused, since ignoring it
    /// would pass all rows off as matches.
    pub(crate) fn bounds(&self, filters: &[&str]) -> Result<(Option<i64>, u16)> {
        self.bounds_with(filters, |after| after.parse().ok())
    }

    /// As [`bounds`](Self::bounds), for a list whose positions `read` reads.
    pub(crate) fn bounds_with<T>(
        &self,
        filters: &[&str],
        read: fn(&str) -> Option<T>,
    ) -> Result<(Option<T>, u16)> {
        let mut errors = FieldErrors::default();
        let known = [filters, &["limit", "after"]].concat();
        for (key, _) in self.0.iter().filter(|(key, _)| !known.contains(&key.as_str())) {
            errors.add(child("", key), format!("there is no such parameter; use {}", known.join(", ")));
        }
        let after = self.get("after").map(|it| read(it).ok_or("it must be the `next` of a page"));
        let after = errors.note("/after", after.transpose()).flatten();
        let limit = self
            .get("limit")
            .map(|it| it.parse().ok().filter(|it| *it > 0).ok_or("it must be a number above 0"));
        let limit: Option<u64> = errors.note("/limit", limit.transpose()).flatten();
        errors.into_result("query")?;
        Ok((after, limit.map_or(DEFAULT_LIMIT, |limit| limit.min(MAX_LIMIT.into()) as u16)))
    }
}

impl Page {
    /// Makes a page from items and their positions. An item beyond `limit` shows that there is a next page.
    pub(crate) fn of(mut items: Vec<(impl ToString, Value)>, limit: u16) -> Self {
        let has_more = items.len() > limit.into();
        items.truncate(limit.into());
        let next = items.last().filter(|_| has_more).map(|(position, _)| position.to_string());
        Self { items: items.into_iter().map(|(_, item)| item).collect(), next }
    }
}
