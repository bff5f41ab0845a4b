//! Arithmetic filters. They compute in decimal, so that `10.1 | minus: 2.2` is 7.9.

use bigdecimal::{BigDecimal, RoundingMode, Signed, Zero};
use toolcell_sdk::Value;

use super::{Call, Outcome, lists};
use crate::number::{Number, truncated};
use crate::value::members;

/// No number has more digits on either side of its point, so rounding to more places changes nothing.
const MAX_PLACES: i128 = 2000;

/// Applies an operation to the input and the argument. The result is an integer if both are.
pub fn combine(call: &Call, operation: fn(&BigDecimal, &BigDecimal) -> BigDecimal) -> Outcome {
    let (a, b) = operands(call)?;
    Number { value: operation(&a.value, &b.value), is_integer: a.is_integer && b.is_integer }.to_value()
}

/// Dividing two integers returns an integer, rounded down.
pub fn divided_by(call: &Call) -> Outcome {
    let (a, b) = operands(call)?;
    check_divisor(&b)?;
    if !(a.is_integer && b.is_integer) {
        return Number { value: a.value / b.value, is_integer: false }.to_value();
    }
    // The division is done on big integers, since that of decimals has limited precision.
    let whole = |value: &BigDecimal| value.with_scale(0).into_bigint_and_exponent().0;
    Number::integer(whole(&(&a.value - remainder(&a.value, &b.value))) / whole(&b.value)).to_value()
}

pub fn modulo(call: &Call) -> Outcome {
    check_divisor(&Number::read(call.argument(0))?)?;
    combine(call, remainder)
}

pub fn abs(call: &Call) -> Outcome {
    let number = Number::read(call.input)?;
    Number { value: number.value.abs(), ..number }.to_value()
}

pub fn at_least(call: &Call) -> Outcome {
    let (input, least) = operands(call)?;
    (if input.value < least.value { least } else { input }).to_value()
}

pub fn at_most(call: &Call) -> Outcome {
    let (input, most) = operands(call)?;
    (if input.value > most.value { most } else { input }).to_value()
}

pub fn to_integer(call: &Call, mode: RoundingMode) -> Outcome {
    Number::integer(Number::read(call.input)?.value.with_scale_round(0, mode)).to_value()
}

pub fn round(call: &Call) -> Outcome {
    let number = Number::read(call.input)?;
    let places = truncated(call.argument(0))?.clamp(-MAX_PLACES, MAX_PLACES) as i64;
    let value = number.value.with_scale_round(places, RoundingMode::HalfUp);
    Number { value, is_integer: number.is_integer || places <= 0 }.to_value()
}

/// Adds up a list's items, or one member of each.
pub fn sum(call: &Call) -> Outcome {
    let mut total = Number::integer(0);
    for item in lists::items(call.input) {
        let term = lists::key(call, item)?;
        let term = Number::read(if members(term).is_some() { &Value::Null } else { term })?;
        total = Number { value: total.value + term.value, is_integer: total.is_integer && term.is_integer };
    }
    total.to_value()
}

fn operands(call: &Call) -> Result<(Number, Number), String> {
    Ok((Number::read(call.input)?, Number::read(call.argument(0))?))
}

/// The remainder has the divisor's sign.
fn remainder(a: &BigDecimal, b: &BigDecimal) -> BigDecimal {
    let rest = a % b;
    if !rest.is_zero() && rest.is_negative() != b.is_negative() { rest + b } else { rest }
}

fn check_divisor(divisor: &Number) -> Result<(), String> {
    if divisor.value.is_zero() { Err("it cannot divide by 0".to_owned()) } else { Ok(()) }
}
