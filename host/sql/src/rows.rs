//! Writes a result as JSON, row by row, and cuts it at its bounds.

use std::collections::HashMap;
use std::io::{self, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::error::Result;
use crate::query::Bounds;

/// What a row's message may have beyond its values, such as their lengths.
const ROW_OVERHEAD: usize = 64 << 10;

/// How a column's values are written, whatever the engine calls their type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Boolean,
    Integer,
    Float,
    Decimal,
    Bytes,
    Json,
    Date,
    Time,
    Timestamp,
    Text,
}

#[derive(Clone, Serialize)]
pub(crate) struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub kind: Kind,
    /// Whether a value is a list, perhaps of lists, of that kind.
    #[serde(rename = "array", skip_serializing_if = "std::ops::Not::not")]
    pub is_array: bool,
}

pub(crate) struct Rows {
    pub columns: Vec<Column>,
    /// The rows that a write changed.
    pub affected: u64,
    /// Whether a row was left out.
    pub is_cut: bool,
    room_for_rows: usize,
    json: Json,
}

/// JSON text that stops growing at its limit.
pub(crate) struct Json {
    text: Vec<u8>,
    limit: usize,
    is_full: bool,
}

impl Rows {
    pub fn new(bounds: &Bounds) -> Self {
        let json = Json { text: Vec::new(), limit: bounds.bytes, is_full: false };
        Self { columns: Vec::new(), affected: 0, is_cut: false, room_for_rows: bounds.rows, json }
    }

    /// The size above which a row's message cannot fit, and need not be read. Bytes arrive as two digits each.
    pub fn max_message(&self) -> usize {
        (self.json.limit - self.json.text.len()).saturating_mul(2).saturating_add(ROW_OVERHEAD)
    }

    /// Whether the result was cut by its size, and not by the number of its rows.
    pub fn is_cut_early(&self) -> bool {
        self.is_cut && self.room_for_rows > 0
    }

    /// Adds a row if it fits, with a call of `value` for each column.
    pub fn push(&mut self, mut value: impl FnMut(usize, &Column, &mut Json) -> Result<()>) -> Result<()> {
        self.is_cut |= self.room_for_rows == 0;
        if self.is_cut {
            return Ok(());
        }
        let start = self.json.text.len();
        self.json.raw(if start == 0 { "[" } else { ",[" });
        for (index, column) in self.columns.iter().enumerate() {
            self.json.raw(if index == 0 { "" } else { "," });
            value(index, column, &mut self.json)?;
        }
        self.json.raw("]");
        if self.json.is_full {
            self.json.text.truncate(start);
            self.is_cut = true;
        } else {
            self.room_for_rows -= 1;
        }
        Ok(())
    }

    pub fn into_json(mut self) -> String {
        name_apart(&mut self.columns);
        let (columns, affected, is_cut) = (json!(self.columns), self.affected, self.is_cut);
        let rows = String::from_utf8_lossy(&self.json.text);
        format!(r#"{{"columns":{columns},"rows":[{rows}],"affected":{affected},"truncated":{is_cut}}}"#)
    }
}

/// Renames the second `id` to `id_2`, since a row that is read as an object would lose one of them.
fn name_apart(columns: &mut [Column]) {
    let mut uses: HashMap<String, usize> = columns.iter().map(|column| (column.name.clone(), 0)).collect();
    for column in columns {
        let (name, mut count) = (column.name.clone(), uses[&column.name] + 1);
        while count > 1 && uses.contains_key(&format!("{name}_{count}")) {
            count += 1;
        }
        if count > 1 {
            column.name = format!("{name}_{count}");
        }
        uses.insert(name, count);
    }
}

impl Json {
    pub fn raw(&mut self, text: &str) {
        let _ = self.write_all(text.as_bytes());
    }

    pub fn value(&mut self, value: &(impl Serialize + ?Sized)) {
        let _ = serde_json::to_writer(self, value);
    }

    /// Writes a number or a document as it is, or as a string if JSON has no such value, as for `NaN`.
    pub fn verbatim(&mut self, text: &str) {
        match serde_json::from_str::<IgnoredAny>(text) {
            Ok(_) => self.raw(text),
            Err(_) => self.value(text),
        }
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.raw("\"");
        // Dropping the encoder writes its padding.
        let _ = EncoderWriter::new(&mut *self, &STANDARD).write_all(bytes);
        self.raw("\"");
    }
}

impl Write for Json {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.is_full |= bytes.len() > self.limit - self.text.len();
        if self.is_full {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.text.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_columns_share_a_name() {
        let column = |name: &str| Column {
            name: name.into(),
            type_name: String::new(),
            kind: Kind::Text,
            is_array: false,
        };
        let mut columns = ["id", "id", "id_2", "id", "id_2"].map(column);
        name_apart(&mut columns);
        assert_eq!(columns.map(|it| it.name), ["id", "id_3", "id_2", "id_4", "id_2_2"]);
    }
}
