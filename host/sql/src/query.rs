//! What a plugin asks: a statement and its parameters, as JSON.

use std::collections::HashMap;
use std::time::Instant;

use serde::Deserialize;
use serde_json::value::RawValue;
use toolcell_catalog::internal::text::{clip, size};

use crate::error::{Error, Result};
use crate::syntax::{self, Engine};

/// The most bytes of a statement and its parameters together.
const MAX_QUERY: usize = 8 << 20;
const MAX_SQL: usize = 256 << 10;
const MAX_PARAMETERS: usize = 10_000;

/// The most that one statement may return and take.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// Rows of the result.
    pub rows: usize,
    /// Bytes of those rows, as JSON.
    pub bytes: usize,
    /// When the statement is cancelled.
    pub deadline: Instant,
}

/// One statement, with its parameters in the engine's own form.
pub struct Query {
    pub(crate) sql: String,
    pub(crate) first_word: String,
    values: Vec<Box<RawValue>>,
    /// The index in `values` for each of the statement's parameters.
    order: Vec<usize>,
    max_rows: Option<usize>,
    max_bytes: Option<usize>,
}

#[derive(Deserialize)]
struct Request<'a> {
    sql: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    max_rows: Option<usize>,
    max_bytes: Option<usize>,
}

impl Query {
    /// Reads the JSON of `query` in `wit/databases.wit`.
    pub fn parse(json: &str, engine: Engine) -> Result<Self> {
        if json.len() > MAX_QUERY {
            return Err(too_large("the query and its parameters are", MAX_QUERY));
        }
        let Request { sql, params, max_rows, max_bytes } = serde_json::from_str(json).map_err(unreadable)?;
        if sql.len() > MAX_SQL {
            return Err(too_large("the SQL is", MAX_SQL));
        }
        if sql.contains('\0') {
            return Err(Error::statement("the SQL has a NUL character"));
        }
        let sql = sql.trim_start_matches('\u{feff}').to_owned();
        if sql.trim().is_empty() {
            return Err(Error::statement("the SQL is empty"));
        }
        let first_word = syntax::first_word(&sql, engine);
        let mut query = Self { sql, first_word, values: Vec::new(), order: Vec::new(), max_rows, max_bytes };
        match params.map(RawValue::get) {
            Some(named) if named.starts_with('{') => query.bind_names(named, engine)?,
            Some(listed) => {
                let values: Vec<&RawValue> = serde_json::from_str(listed).map_err(unreadable)?;
                check_count(values.len())?;
                query.order = (0..values.len()).collect();
                query.values = values.into_iter().map(RawValue::to_owned).collect();
            }
            None => {}
        }
        Ok(query)
    }

    /// Replaces each `:name` with the engine's placeholder. No value ever becomes part of the text.
    fn bind_names(&mut self, named: &str, engine: Engine) -> Result<()> {
        let given: HashMap<String, &RawValue> = serde_json::from_str(named).map_err(unreadable)?;
        let (mut sql, mut copied, mut indexes) = (String::new(), 0, HashMap::new());
        for (at, name) in syntax::named_parameters(&self.sql, engine) {
            let missing = || Error::statement(format!("the parameter :{} has no value", clip(name, 64)));
            let value = *given.get(name).ok_or_else(missing)?;
            let index = *indexes.entry(name).or_insert(self.values.len());
            let is_new = index == self.values.len();
            if is_new {
                self.values.push(value.to_owned());
            }
            if is_new || engine == Engine::MySql {
                self.order.push(index);
            }
            sql += &self.sql[copied..at];
            sql += &if engine == Engine::MySql { "?".to_owned() } else { format!("${}", index + 1) };
            copied = at + 1 + name.len();
        }
        self.sql = sql + &self.sql[copied..];
        check_count(self.order.len())?;
        if self.parameters().map(|value| value.get().len()).sum::<usize>() > MAX_QUERY {
            return Err(too_large("the parameters, counted each time that they are used, are", MAX_QUERY));
        }
        Ok(())
    }

    pub(crate) fn parameters(&self) -> impl ExactSizeIterator<Item = &RawValue> {
        self.order.iter().map(|index| &*self.values[*index])
    }

    pub(crate) fn writes_rows(&self) -> bool {
        ["insert", "update", "delete", "replace", "merge"].contains(&self.first_word.as_str())
    }

    /// Fails unless the statement has as many placeholders as there are parameters.
    pub(crate) fn expect_parameters(&self, placeholders: usize) -> Result<()> {
        match self.order.len() {
            given if given == placeholders => Ok(()),
            given => Err(Error::statement(format!(
                "the SQL takes {placeholders} parameters, and was given {given}"
            ))),
        }
    }

    /// Lowers the bounds to what the query itself asks for.
    pub(crate) fn within(&self, bounds: Bounds) -> Bounds {
        let rows = self.max_rows.unwrap_or(usize::MAX).min(bounds.rows);
        Bounds { rows, bytes: self.max_bytes.unwrap_or(usize::MAX).min(bounds.bytes), ..bounds }
    }
}

fn check_count(count: usize) -> Result<()> {
    if count > MAX_PARAMETERS {
        return Err(Error::statement(format!(
            "the query has {count} parameters, and the limit is {MAX_PARAMETERS}"
        )));
    }
    Ok(())
}

fn too_large(what: &str, limit: usize) -> Error {
    Error::statement(format!("{what} larger than the limit of {}", size(limit as u64)))
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::statement(format!("a query needs `sql`, and may have `params` as a list or an object: {error}"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parse(sql: &str, params: Value, engine: Engine) -> Result<String, String> {
        let query = Query::parse(&json!({"sql": sql, "params": params}).to_string(), engine);
        let query = query.map_err(|error| error.message)?;
        Ok(format!("{} {}", query.sql, Vec::from_iter(query.parameters().map(RawValue::get)).join(",")))
    }

    #[test]
    fn names_become_placeholders() {
        let of = |engine| parse(":b + :a + :b", json!({"a": 1, "b": "'", "unused": 3}), engine).unwrap();
        assert_eq!(of(Engine::Postgres), r#"$1 + $2 + $1 "'",1"#);
        assert_eq!(of(Engine::MySql), r#"? + ? + ? "'",1,"'""#);
        assert_eq!(parse(":a", json!({}), Engine::MySql).unwrap_err(), "the parameter :a has no value");
    }

    #[test]
    fn a_query_past_a_limit_is_refused() {
        let refusal = |sql: &str, params| parse(sql, params, Engine::MySql).unwrap_err();
        assert!(parse(&"x".repeat(MAX_SQL), json!(vec![0; MAX_PARAMETERS]), Engine::MySql).is_ok());
        assert!(refusal(&" ".repeat(MAX_SQL + 1), json!([])).contains("256 KiB"));
        assert!(refusal("x", json!(vec![0; MAX_PARAMETERS + 1])).contains("the limit is 10000"));
        assert!(refusal("", json!(["a".repeat(MAX_QUERY)])).contains("8 MiB"));
        assert!(refusal(&" :a".repeat(9), json!({"a": "a".repeat(1 << 20)})).contains("each time"));
    }
}
