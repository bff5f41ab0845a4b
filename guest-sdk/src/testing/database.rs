//! The databases of a native test.

use serde_json::{Map, Value, json};

use super::Host;
use crate::{Context, Error, Result, exact};

pub type FakeDatabase<'a> = Box<dyn Fn(&str, Value) -> Result<Value> + 'a>;

impl<'a> Context<'a> {
    /// In a native test, grants a [`database`](Self::database). `answer` gets each statement with its parameters, and
    /// returns a list of objects as the rows, or a number as the count of changed rows.
    pub fn with_database(mut self, name: &str, answer: impl Fn(&str, Value) -> Result<Value> + 'a) -> Self {
        self.host.databases.insert(name.to_owned(), Box::new(answer));
        self
    }
}

impl Host<'_> {
    pub fn query(&self, database: &str, request: &str) -> Result<String, String> {
        self.answer(database, request).map(|answer| exact::to_string(&answer)).map_err(|error| {
            let kind = error.kind().unwrap_or(if error.is_uncertain() { "uncertain" } else { "statement" });
            json!({"kind": kind, "message": error.message()}).to_string()
        })
    }

    fn answer(&self, database: &str, request: &str) -> Result<Value> {
        let refusal = || {
            Error::denied(format!(
                "the database '{database}' was not granted; add it with `Context::with_database`"
            ))
        };
        let mut request = exact::parse(request)?;
        let params = request["params"].take();
        let answer = self.databases.get(database).ok_or_else(refusal)?(
            request["sql"].as_str().unwrap_or_default(),
            params,
        )?;
        let affected = answer.as_u64();
        let objects: Vec<Map<String, Value>> = match answer {
            Value::Array(rows) => rows.iter().map(|row| row.as_object().cloned()).collect(),
            _ => affected.map(|_| Vec::new()),
        }
        .ok_or("a test's database must answer with a list of objects, or with a count")?;
        let limit = request["max_rows"].as_u64().map_or(usize::MAX, |it| it as usize);
        let names = Vec::from_iter(objects.first().into_iter().flat_map(Map::keys));
        let values = |row: &Map<_, _>| Value::from_iter(names.iter().map(|it| row.get(*it).cloned()));
        Ok(json!({
            "columns": Value::from_iter(names.iter().map(|name| json!({"name": name, "type": "", "kind": "json"}))),
            "rows": Value::from_iter(objects.iter().take(limit).map(values)),
            "affected": affected.unwrap_or(0),
            "truncated": objects.len() > limit,
        }))
    }
}
