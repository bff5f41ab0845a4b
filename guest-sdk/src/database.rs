//! The client for PostgreSQL and MySQL databases.
//!
//! ```
//! use toolcell_sdk::{Context, json};
//!
//! #[derive(toolcell_sdk::serde::Deserialize)]
//! # #[serde(crate = "toolcell_sdk::serde")]
//! struct Order {
//!     id: i64,
//!     /// A decimal arrives as text, so that it keeps its digits.
//!     total: String,
//! }
//!
//! # fn main() -> toolcell_sdk::Result<()> {
//! let context = Context::for_test().with_database("shop", |_sql, _params| Ok(json!([{"id": 7, "total": "12.50"}])));
//! let sql = "SELECT id, total FROM orders WHERE customer = :who";
//! let found = context.database("shop").query::<Order>(sql, json!({"who": "Ada"}))?;
//! assert_eq!((found.rows[0].id, found.rows[0].total.as_str(), found.truncated), (7, "12.50", false));
//! # Ok(()) }
//! ```

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Context, Error, Result};

/// One of the databases that the operator has granted. Each statement is a transaction of its own.
#[derive(Clone, Copy)]
pub struct Database<'a> {
    context: &'a Context<'a>,
    name: &'a str,
    max_rows: Option<usize>,
    max_bytes: Option<usize>,
}

/// What a statement returned.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Rows<T> {
    /// The columns, in their order. A name that is repeated gets a number, as in `id_2`.
    pub columns: Vec<Column>,
    /// The rows, each read from an object with a member for each column.
    pub rows: Vec<T>,
    /// How many rows the statement inserted, updated or deleted.
    pub affected: u64,
    /// Whether rows were left out, because of a limit on their number or their size.
    pub truncated: bool,
}

/// A column of a result.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Column {
    /// The column's name.
    pub name: String,
    /// The database's name for the type, such as `bigint`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// One of `boolean`, `integer`, `float`, `decimal`, `bytes`, `json`, `date`, `time`, `timestamp` and `text`.
    pub kind: String,
}

/// Bytes, as a parameter or as a field of a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

/// A decimal as a parameter, such as `Decimal("12.50")`. MySQL may compare a plain string as a float.
#[derive(Clone, Copy, Debug)]
pub struct Decimal<'a>(pub &'a str);

/// An instant as a parameter, in RFC 3339. MariaDB does not read the offset of a plain string.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp<'a>(pub &'a str);

#[derive(Serialize)]
struct Request<'a, P> {
    sql: &'a str,
    params: P,
    max_rows: Option<usize>,
    max_bytes: Option<usize>,
}

#[derive(Deserialize)]
struct Failure {
    kind: String,
    message: String,
}

impl<'a> Database<'a> {
    pub(crate) fn new(context: &'a Context<'a>, name: &'a str) -> Self {
        Self { context, name, max_rows: None, max_bytes: None }
    }

    /// Returns at most this many rows, or the grant's limit if that is lower.
    pub fn max_rows(self, rows: usize) -> Self {
        Self { max_rows: Some(rows), ..self }
    }

    /// Returns at most this many bytes of rows, or the grant's limit if that is lower.
    pub fn max_bytes(self, bytes: usize) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// Runs a statement. `params` is a struct or a map for `:name`, a tuple or a list for `$1` or `?`, or `()`.
    ///
    /// An error's [kind](Error::kind) is `statement`, `denied`, `timeout`, `unavailable` or `uncertain`.
    pub fn query<T: DeserializeOwned>(&self, sql: &str, params: impl Serialize) -> Result<Rows<T>> {
        let Self { context, name, max_rows, max_bytes } = *self;
        let request = serde_json::to_string(&Request { sql, params, max_rows, max_bytes })?;
        let answer = context.host.query(name, &request).map_err(|json| explain(&json))?;
        let Rows::<Vec<&RawValue>> { columns, rows, affected, truncated } = serde_json::from_str(&answer)?;
        let read = |values: Vec<&RawValue>| {
            // The object is written as text, since a tree of values would round long numbers.
            let mut object = Vec::new();
            serde_json::Serializer::new(&mut object)
                .collect_map(columns.iter().map(|it| &it.name).zip(values))?;
            serde_json::from_slice(&object)
        };
        let rows = rows.into_iter().map(read).collect::<Result<_, _>>();
        let rows = rows.map_err(|error| format!("a row of '{name}' is not of the expected type: {error}"))?;
        Ok(Rows { columns, rows, affected, truncated })
    }

    /// Runs a statement that writes, and returns how many rows it inserted, updated or deleted.
    pub fn execute(&self, sql: &str, params: impl Serialize) -> Result<u64> {
        Ok(self.query::<IgnoredAny>(sql, params)?.affected)
    }
}

fn explain(json: &str) -> Error {
    match serde_json::from_str(json) {
        Ok(Failure { kind, message }) => {
            Error { is_uncertain: kind == "uncertain", kind: Some(kind), ..Error::new(message) }
        }
        Err(_) => Error::new(json),
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("$bytes", STANDARD.encode(&self.0))])
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

impl Serialize for Decimal<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("$decimal", self.0)])
    }
}

impl Serialize for Timestamp<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("$timestamp", self.0)])
    }
}
