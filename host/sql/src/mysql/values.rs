//! Converts between JSON and the binary form of MySQL's values.

use super::columns::{Field, Layout};
use crate::cursor::{Cursor, utf8};
use crate::error::{Error, Result};
use crate::parameter::Parameter;
use crate::query::Query;
use crate::rows::{Json, Kind, Rows};

// A parameter's type and its flags.
const DOUBLE: [u8; 2] = [5, 0];
const NULL: [u8; 2] = [6, 0];
const SIGNED: [u8; 2] = [8, 0];
const UNSIGNED: [u8; 2] = [8, 0x80];
const DECIMAL: [u8; 2] = [246, 0];
const BLOB: [u8; 2] = [252, 0];
const TEXT: [u8; 2] = [253, 0];

/// Appends the parameters to a command that executes a statement.
pub(super) fn encode(query: &Query, command: &mut Vec<u8>) -> Result<()> {
    let mut nulls = vec![0; query.parameters().len().div_ceil(8)];
    let (mut types, mut values) = (Vec::new(), Vec::new());
    for (index, value) in query.parameters().enumerate() {
        let (kind, bytes) = match Parameter::read(value)? {
            Parameter::Null => {
                nulls[index / 8] |= 1 << (index % 8);
                (NULL, Vec::new())
            }
            Parameter::Boolean(flag) => (SIGNED, i64::from(flag).to_le_bytes().into()),
            Parameter::Number(digits) => number(&digits)?,
            Parameter::Text(text) => (TEXT, packed(text.as_bytes())),
            Parameter::Json(json) => (TEXT, packed(json.as_bytes())),
            Parameter::Bytes(bytes) => (BLOB, packed(&bytes)),
            Parameter::Instant(instant) => {
                (TEXT, packed(format!("{instant:.6}").replace('T', " ").trim_end_matches('Z').as_bytes()))
            }
        };
        types.extend(kind);
        values.extend(bytes);
    }
    if !types.is_empty() {
        // The 1 says that the types follow.
        command.extend([nulls, vec![1], types, values].concat());
    }
    Ok(())
}

/// Gives a number the type that MySQL gives the same digits in SQL.
fn number(digits: &str) -> Result<([u8; 2], Vec<u8>)> {
    Ok(if let Ok(signed) = digits.parse::<i64>() {
        (SIGNED, signed.to_le_bytes().into())
    } else if let Ok(unsigned) = digits.parse::<u64>() {
        (UNSIGNED, unsigned.to_le_bytes().into())
    } else if digits.contains(['e', 'E']) {
        let float = digits.parse::<f64>().ok().filter(|it| it.is_finite());
        (
            DOUBLE,
            float.ok_or_else(|| Error::statement("a parameter is too large a number"))?.to_le_bytes().into(),
        )
    } else if digits.bytes().filter(u8::is_ascii_digit).count() > 65 {
        return Err(Error::statement("a parameter has more than the 65 digits that MySQL keeps"));
    } else {
        (DECIMAL, packed(digits.as_bytes()))
    })
}

fn packed(bytes: &[u8]) -> Vec<u8> {
    match bytes.len() {
        short @ ..251 => [&[short as u8], bytes].concat(),
        long => [&[0xfe], &(long as u64).to_le_bytes()[..], bytes].concat(),
    }
}

pub(super) fn decode(row: &[u8], fields: &[Field], rows: &mut Rows) -> Result<()> {
    let mut row = Cursor(row);
    // The map of NULLs starts at its third bit.
    let (_, nulls) = (row.byte()?, row.take((fields.len() + 2).div_ceil(8))?);
    rows.push(|index, _, json| {
        if nulls[(index + 2) / 8] & 1 << ((index + 2) % 8) == 0 {
            return decode_value(&mut row, &fields[index], json);
        }
        json.raw("null");
        Ok(())
    })
}

fn decode_value(row: &mut Cursor, field: &Field, json: &mut Json) -> Result<()> {
    match field.layout {
        Layout::Integer { size } if field.is_unsigned => json.value(&row.little_endian(size)?),
        Layout::Integer { size } => {
            let unused = 64 - 8 * size;
            json.value(&((row.little_endian(size)? << unused).cast_signed() >> unused));
        }
        Layout::Float => json.value(&f32::from_le_bytes(row.array()?)),
        Layout::Double => json.value(&f64::from_le_bytes(row.array()?)),
        Layout::Bits => {
            json.value(&row.packed_bytes()?.iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte)))
        }
        Layout::Digits => {
            json.value(&utf8(row.packed_bytes()?)?.parse::<u64>().map_err(|_| Error::malformed())?)
        }
        Layout::Date | Layout::DateTime | Layout::Instant => {
            let [low, high, month, day, hour, minute, second, micros @ ..] = padded::<11>(row)?;
            let date = format!("{:04}-{month:02}-{day:02}", u16::from_le_bytes([low, high]));
            let time = clock(hour.into(), minute, second, micros);
            json.value(&match field.layout {
                Layout::Date => date,
                Layout::DateTime => format!("{date}T{time}"),
                _ => format!("{date}T{time}+00:00"),
            });
        }
        Layout::Duration => {
            let [is_negative, a, b, c, d, hour, minute, second, micros @ ..] = padded::<12>(row)?;
            let hours = u64::from(u32::from_le_bytes([a, b, c, d])) * 24 + u64::from(hour);
            let sign = if is_negative == 0 { "" } else { "-" };
            json.value(&format!("{sign}{}", clock(hours, minute, second, micros)));
        }
        Layout::Packed => match (field.kind, row.packed_bytes()?) {
            (Kind::Bytes, bytes) => json.bytes(bytes),
            (Kind::Json, text) => json.verbatim(utf8(text)?),
            (_, text) => json.value(utf8(text)?),
        },
    }
    Ok(())
}

/// Reads a time's fields, of which the server leaves out the zeros at the end.
fn padded<const N: usize>(row: &mut Cursor) -> Result<[u8; N]> {
    let (mut all, sent) = ([0; N], row.packed_bytes()?);
    all.get_mut(..sent.len()).ok_or_else(Error::malformed)?.copy_from_slice(sent);
    Ok(all)
}

fn clock(hours: u64, minute: u8, second: u8, micros: [u8; 4]) -> String {
    let fraction = format!(".{:06}", u32::from_le_bytes(micros));
    format!("{hours:02}:{minute:02}:{second:02}{}", fraction.trim_end_matches('0').trim_end_matches('.'))
}
