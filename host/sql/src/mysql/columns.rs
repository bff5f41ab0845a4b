//! Reads the definition of a column in MySQL's result.

use crate::cursor::Cursor;
use crate::error::Result;
use crate::rows::{Column, Kind};

const BINARY_CHARSET: u64 = 63;
const UNSIGNED: u64 = 32;
const BINARY: u64 = 128;
/// MySQL's own limit for an alias, in characters.
const MAX_NAME: usize = 256;

/// How a value is laid out in a row.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    Integer {
        size: usize,
    },
    Float,
    Double,
    Date,
    DateTime,
    /// A date and time in the session's zone, which is UTC.
    Instant,
    Duration,
    Bits,
    /// Bits that MariaDB has computed, as with `MAX`, and sends as decimal digits.
    Digits,
    /// A length, and that many bytes.
    Packed,
}

pub(super) struct Field {
    name: String,
    type_name: String,
    pub kind: Kind,
    pub layout: Layout,
    pub is_unsigned: bool,
}

impl Field {
    pub fn read(mut fields: Cursor, has_extended_types: bool) -> Result<Self> {
        let text = |bytes| String::from_iter(String::from_utf8_lossy(bytes).chars().take(MAX_NAME));
        // The catalog, the schema, and the table's alias and name.
        for _ in 0..4 {
            fields.packed_bytes()?;
        }
        let (name, _original) = (text(fields.packed_bytes()?), fields.packed_bytes()?);
        // MariaDB sends `json`, `uuid` and the like as strings, and names them here.
        let mut extended = Cursor(if has_extended_types { fields.packed_bytes()? } else { &[] });
        let exact_name = extended.byte().and_then(|_| extended.packed_bytes()).ok().map(text);
        let (_, charset, _) = (fields.byte()?, fields.little_endian(2)?, fields.take(4)?);
        let (number, flags) = (fields.byte()?, fields.little_endian(2)?);
        let integer = |name, size| (name, Kind::Integer, Layout::Integer { size });
        let (type_name, kind, layout) = match number {
            1 => integer("tinyint", 1),
            2 => integer("smallint", 2),
            3 => integer("int", 4),
            8 => integer("bigint", 8),
            9 => integer("mediumint", 4),
            13 => integer("year", 2),
            16 if has_extended_types && flags & BINARY != 0 => ("bit", Kind::Integer, Layout::Digits),
            16 => ("bit", Kind::Integer, Layout::Bits),
            4 => ("float", Kind::Float, Layout::Float),
            5 => ("double", Kind::Float, Layout::Double),
            0 | 246 => ("decimal", Kind::Decimal, Layout::Packed),
            7 => ("timestamp", Kind::Timestamp, Layout::Instant),
            10 => ("date", Kind::Date, Layout::Date),
            11 => ("time", Kind::Time, Layout::Duration),
            12 => ("datetime", Kind::Timestamp, Layout::DateTime),
            6 => ("null", Kind::Text, Layout::Packed),
            _ if number == 245 || exact_name.as_deref() == Some("json") => {
                ("json", Kind::Json, Layout::Packed)
            }
            255 => ("geometry", Kind::Bytes, Layout::Packed),
            _ if charset == BINARY_CHARSET => ("blob", Kind::Bytes, Layout::Packed),
            _ => ("text", Kind::Text, Layout::Packed),
        };
        let type_name = exact_name.unwrap_or_else(|| type_name.to_owned());
        Ok(Self { name, type_name, kind, layout, is_unsigned: flags & UNSIGNED != 0 })
    }

    pub fn column(&self) -> Column {
        Column {
            name: self.name.clone(),
            type_name: self.type_name.clone(),
            kind: self.kind,
            is_array: false,
        }
    }
}
