//! The functions of C's maths library.

use super::Native::{Two, Zero};
use super::Table;
use crate::error::{Result, Stop};
use crate::value::Value;

macro_rules! unary {
    ($function:expr) => {
        Zero(|value| Ok($function(number(&value)?).into()))
    };
}

macro_rules! binary {
    ($function:expr) => {
        Two(|_, left, right| Ok($function(number(&left)?, number(&right)?).into()))
    };
}

pub const BUILTINS: Table = &[
    ("floor", unary!(f64::floor)),
    ("ceil", unary!(f64::ceil)),
    ("round", unary!(f64::round)),
    ("trunc", unary!(f64::trunc)),
    ("rint", unary!(f64::round_ties_even)),
    ("nearbyint", unary!(f64::round_ties_even)),
    ("fabs", unary!(f64::abs)),
    ("sqrt", unary!(f64::sqrt)),
    ("cbrt", unary!(libm::cbrt)),
    ("exp", unary!(f64::exp)),
    ("exp2", unary!(f64::exp2)),
    ("exp10", unary!(|power| 10_f64.powf(power))),
    ("expm1", unary!(f64::exp_m1)),
    ("log", unary!(f64::ln)),
    ("log2", unary!(f64::log2)),
    ("log10", unary!(f64::log10)),
    ("log1p", unary!(f64::ln_1p)),
    ("logb", unary!(exponent)),
    ("significand", unary!(|float| libm::frexp(float).0 * 2.0)),
    ("sin", unary!(f64::sin)),
    ("cos", unary!(f64::cos)),
    ("tan", unary!(f64::tan)),
    ("asin", unary!(f64::asin)),
    ("acos", unary!(f64::acos)),
    ("atan", unary!(f64::atan)),
    ("sinh", unary!(f64::sinh)),
    ("cosh", unary!(f64::cosh)),
    ("tanh", unary!(f64::tanh)),
    ("asinh", unary!(libm::asinh)),
    ("acosh", unary!(libm::acosh)),
    ("atanh", unary!(libm::atanh)),
    ("gamma", unary!(libm::lgamma)),
    ("lgamma", unary!(libm::lgamma)),
    ("tgamma", unary!(libm::tgamma)),
    ("erf", unary!(libm::erf)),
    ("erfc", unary!(libm::erfc)),
    ("j0", unary!(libm::j0)),
    ("j1", unary!(libm::j1)),
    ("y0", unary!(libm::y0)),
    ("y1", unary!(libm::y1)),
    ("frexp", unary!(|float| pair(libm::frexp(float)))),
    ("modf", unary!(|float| pair(libm::modf(float)))),
    ("lgamma_r", unary!(|float| pair(libm::lgamma_r(float)))),
    ("pow", binary!(f64::powf)),
    ("atan2", binary!(f64::atan2)),
    ("hypot", binary!(f64::hypot)),
    ("copysign", binary!(f64::copysign)),
    ("fmin", binary!(f64::min)),
    ("fmax", binary!(f64::max)),
    ("fdim", binary!(libm::fdim)),
    ("fmod", binary!(libm::fmod)),
    ("drem", binary!(libm::remainder)),
    ("remainder", binary!(libm::remainder)),
    ("nextafter", binary!(libm::nextafter)),
    ("nexttoward", binary!(libm::nextafter)),
    ("ldexp", binary!(scale)),
    ("scalbln", binary!(scale)),
    (
        "scalb",
        binary!(|float, power: f64| if power.trunc() == power { scale(float, power) } else { f64::NAN }),
    ),
    ("jn", binary!(|order, float| libm::jn(order as i32, float))),
    ("yn", binary!(|order, float| libm::yn(order as i32, float))),
    ("_fma", Two(|left, right, addend| Ok(number(&left)?.mul_add(number(&right)?, number(&addend)?).into()))),
    ("infinite", Zero(|_| Ok(f64::INFINITY.into()))),
    ("nan", Zero(|_| Ok(f64::NAN.into()))),
    ("isinfinite", Zero(|value| Ok(value.as_f64().is_some_and(f64::is_infinite).into()))),
    ("isfinite", Zero(|value| Ok(value.as_f64().is_some_and(|float| !float.is_infinite()).into()))),
    ("isnan", Zero(|value| Ok(value.as_f64().is_some_and(f64::is_nan).into()))),
    ("isnormal", Zero(|value| Ok(value.as_f64().is_some_and(f64::is_normal).into()))),
];

fn number(value: &Value) -> Result<f64> {
    value.as_f64().ok_or_else(|| Stop::bad_value(value, "number required"))
}

fn pair((first, second): (f64, impl Into<f64>)) -> Value {
    [first, second.into()].into_iter().collect()
}

fn scale(float: f64, power: f64) -> f64 {
    libm::scalbn(float, power as i32)
}

fn exponent(float: f64) -> f64 {
    if float == 0.0 || !float.is_finite() { float.abs().log2() } else { libm::ilogb(float).into() }
}
