//! Looks up what PostgreSQL's type numbers stand for.

use std::collections::{BTreeSet, HashMap};

use super::wire::Wire;
use crate::error::{Error, Result};
use crate::rows::Kind;

/// A connection forgets its types when it knows this many.
const MAX_KNOWN: usize = 256;

/// Each type's number and name, whether it is an array, and the type of its values. A domain counts as its base.
const LOOKUP: &str = "SELECT t.oid, pg_catalog.format_type(t.oid, NULL), e.oid IS NOT NULL, \
    COALESCE(NULLIF(e.typbasetype, 0), e.oid, b.oid) FROM pg_catalog.pg_type t \
    JOIN pg_catalog.pg_type b ON b.oid = COALESCE(NULLIF(t.typbasetype, 0), t.oid) \
    LEFT JOIN pg_catalog.pg_type e ON e.oid = b.typelem AND e.typarray = b.oid AND e.typdelim = ',' WHERE t.oid IN";

#[derive(Clone)]
pub(super) struct Type {
    pub name: String,
    pub kind: Kind,
    pub is_array: bool,
}

/// Adds those of `oids` that are not yet known.
pub(super) async fn learn(
    wire: &mut Wire,
    known: &mut HashMap<u32, Type>,
    oids: BTreeSet<u32>,
) -> Result<()> {
    if known.len() >= MAX_KNOWN {
        known.clear();
    }
    let unknown = Vec::from_iter(oids.iter().filter(|oid| !known.contains_key(oid)).map(u32::to_string));
    if unknown.is_empty() {
        return Ok(());
    }
    for row in wire.simple(&format!("{LOOKUP} ({})", unknown.join(","))).await? {
        let [oid, name, is_array, base] = &row[..] else { return Err(Error::malformed()) };
        // Each column repeats its type's name, so the server must not choose that name's length.
        let name = name.chars().take(128).collect();
        let oid = oid.parse().map_err(|_| Error::malformed())?;
        known.insert(oid, Type { name, kind: kind_of(base), is_array: is_array == "t" });
    }
    Ok(())
}

/// The numbers are those of `pg_type.dat`, which never change.
fn kind_of(oid: &str) -> Kind {
    match oid {
        "16" => Kind::Boolean,
        "17" => Kind::Bytes,
        "20" | "21" | "23" | "26" => Kind::Integer,
        "700" | "701" => Kind::Float,
        "1700" => Kind::Decimal,
        "114" | "3802" => Kind::Json,
        "1082" => Kind::Date,
        "1083" | "1266" => Kind::Time,
        "1114" | "1184" => Kind::Timestamp,
        _ => Kind::Text,
    }
}
