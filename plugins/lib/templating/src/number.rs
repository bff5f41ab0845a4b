//! Numbers as Liquid has them: integers of any size, and decimals that are worked on as they are written.

use bigdecimal::{BigDecimal, ToPrimitive};
use toolcell_sdk::{Value, exact, serde_json};

use crate::error::excerpt;
use crate::value::text;

/// The most digits in a number, which bounds the time of one operation.
const MAX_DIGITS: usize = 1000;

pub struct Number {
    pub value: BigDecimal,
    /// Whether the number is an integer by type, which `2.0` is not.
    pub is_integer: bool,
}

impl Number {
    pub fn integer(value: impl Into<BigDecimal>) -> Self {
        Self { value: value.into(), is_integer: true }
    }

    /// Reads a number, a numeric string, or nil as 0. Any other value is an error, where Liquid would silently take 0.
    pub fn read(value: &Value) -> Result<Self, String> {
        if let Some(integer) = value.as_i64().or(value.is_null().then_some(0)) {
            return Ok(Self::integer(integer));
        }
        let written = text(value);
        let digits = written.trim();
        let not_a_number = || format!("{} is not a number", excerpt(&written));
        if !is_number(value) && !is_decimal(digits) {
            return Err(not_a_number());
        }
        if digits.len() > MAX_DIGITS {
            return Err(too_large());
        }
        let value: BigDecimal = digits.parse().map_err(|_| not_a_number())?;
        if value.fractional_digit_count().unsigned_abs() > MAX_DIGITS as u64 {
            return Err(too_large());
        }
        Ok(Self { value, is_integer: !digits.contains(['.', 'e', 'E']) })
    }

    /// The nearest float.
    pub fn to_float(&self) -> f64 {
        self.value.to_scientific_notation().parse().unwrap_or(f64::NAN)
    }

    /// An integer keeps all of its digits, and any other number becomes the nearest float.
    pub fn to_value(&self) -> Result<Value, String> {
        if !self.is_integer {
            return serde_json::Number::from_f64(self.to_float()).map(Value::Number).ok_or_else(too_large);
        }
        match self.value.with_scale(0).into_bigint_and_exponent().0.to_string() {
            digits if digits.len() > MAX_DIGITS => Err(too_large()),
            digits => exact::parse(&digits).map_err(|error| error.to_string()),
        }
    }

    /// The number as an index, without any fraction.
    fn to_index(&self) -> Result<i128, String> {
        // Sums and differences of two indexes must fit too.
        let index = self.value.with_scale(0).to_i128().filter(|it| it.unsigned_abs() < 1 << 100);
        index.ok_or_else(too_large)
    }
}

pub fn is_number(value: &Value) -> bool {
    value.is_number() || exact::digits(value).is_some()
}

/// An integer of any size as a value.
pub fn integer(integer: i128) -> Result<Value, String> {
    i64::try_from(integer).map_or_else(|_| Number::integer(integer).to_value(), |small| Ok(small.into()))
}

/// Reads the end of a range, or a number of decimal places. Nil is 0, and a fraction is dropped.
pub fn truncated(value: &Value) -> Result<i128, String> {
    Number::read(value)?.to_index()
}

/// Reads a length or a position, which must be a whole number and not nil.
pub fn count(value: &Value) -> Result<i128, String> {
    match Number::read(value)? {
        _ if value.is_null() => Err("a whole number is needed, but the value is nil".to_owned()),
        number if number.value.is_integer() => number.to_index(),
        _ => Err(format!("{} is not a whole number", excerpt(&text(value)))),
    }
}

fn is_decimal(text: &str) -> bool {
    let mut parts = text.strip_prefix(['-', '+']).unwrap_or(text).splitn(2, '.');
    parts.all(|part| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit()))
}

fn too_large() -> String {
    "the number is too large".to_owned()
}
