//! jq's numbers. Arithmetic is on doubles, but a literal keeps its digits until it is used in arithmetic.

use std::cell::Cell;
use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

/// A decimal of this many digits survives the trip through a double.
const EXACT_DIGITS: usize = 15;
/// jq rounds a literal to this many digits before it converts it to a double.
const ROUNDED_DIGITS: usize = 17;
const MAX_EXPONENT: i64 = 999_999_999;

thread_local! {
    static NEXT_SERIAL: Cell<u32> = const { Cell::new(0) };
}

#[derive(Clone)]
pub enum Number {
    Computed(f64),
    /// A literal whose double prints with the same digits. Most literals are of this kind, which needs no allocation.
    /// The serial number stands in for an address in [`Number::is_identical`].
    Short(f64, u32),
    Long(Rc<Decimal>),
}

#[derive(Clone, Default)]
pub struct Decimal {
    negative: bool,
    /// The significant digits as written. Zero has none.
    digits: String,
    /// The power of ten of the last digit.
    exponent: i64,
    magnitude: f64,
}

impl Number {
    /// Reads what `tonumber` reads, which is more than JSON: `+1`, `.5`, `007`, `nan` and `infinity` too.
    pub fn parse(text: &str) -> Option<Self> {
        let negative = text.starts_with('-');
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let signed = |magnitude: f64| if negative { -magnitude } else { magnitude };
        if let Some(magnitude) = parse_short(unsigned) {
            return Some(Self::short(signed(magnitude)));
        }
        if let Some(decimal) = Decimal::parse(negative, unsigned) {
            return Some(match (decimal.point() - 1).abs() > MAX_EXPONENT {
                true => Self::Computed(signed(decimal.magnitude)),
                false => Self::Long(Rc::new(decimal)),
            });
        }
        let name = unsigned.to_ascii_lowercase();
        match (name.as_str(), name.trim_end_matches('0')) {
            ("inf" | "infinity", _) => Some(Self::Computed(signed(f64::INFINITY))),
            (_, "nan" | "snan") => Some(Self::Computed(f64::NAN)),
            _ => None,
        }
    }

    fn short(float: f64) -> Self {
        Self::Short(float, NEXT_SERIAL.replace(NEXT_SERIAL.get().wrapping_add(1)))
    }

    pub fn to_f64(&self) -> f64 {
        match self {
            Self::Computed(float) | Self::Short(float, _) => *float,
            Self::Long(decimal) if decimal.negative => -decimal.magnitude,
            Self::Long(decimal) => decimal.magnitude,
        }
    }

    /// A literal keeps its digits, and a literal zero loses its sign.
    pub fn negate(&self) -> Self {
        match self {
            Self::Computed(float) => Self::Computed(-float),
            Self::Short(float, _) => Self::short(0.0 - float),
            Self::Long(decimal) => {
                let negative = !decimal.negative && !decimal.digits.is_empty();
                Self::Long(Rc::new(Decimal { negative, ..Decimal::clone(decimal) }))
            }
        }
    }

    pub fn abs(&self) -> Self {
        match self {
            Self::Computed(float) => Self::Computed(float.abs()),
            Self::Short(float, _) => Self::short(float.abs()),
            Self::Long(decimal) => {
                Self::Long(Rc::new(Decimal { negative: false, ..Decimal::clone(decimal) }))
            }
        }
    }

    /// jq tells two literals apart even if they are equal, so `del(.[] | floor)` fails and deletes nothing.
    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Computed(left), Self::Computed(right)) => left.to_bits() == right.to_bits(),
            (Self::Short(_, left), Self::Short(_, right)) => left == right,
            (Self::Long(left), Self::Long(right)) => Rc::ptr_eq(left, right),
            _ => false,
        }
    }

    /// Two literals are compared by their digits. NaN is below everything, itself included.
    pub fn compare(&self, other: &Self) -> Ordering {
        let (left, right) = (self.to_f64(), other.to_f64());
        match (left.partial_cmp(&right), self, other) {
            (None, ..) if left.is_nan() => Ordering::Less,
            (None, ..) => Ordering::Greater,
            (Some(Ordering::Equal), Self::Long(left), Self::Long(right)) => left.compare(right),
            (Some(Ordering::Equal), Self::Long(left), Self::Short(..)) => {
                left.compare(&Decimal::shortest(right))
            }
            (Some(Ordering::Equal), Self::Short(..), Self::Long(right)) => {
                Decimal::shortest(left).compare(right)
            }
            (Some(ordering), ..) => ordering,
        }
    }
}

/// Reads an unsigned literal that [`Number::Short`] can hold.
fn parse_short(text: &str) -> Option<f64> {
    if text.is_empty() || text.len() > EXACT_DIGITS {
        return None;
    }
    let mut digits = 0_i64;
    let mut scale = None;
    for byte in text.bytes() {
        match byte {
            b'0'..=b'9' => {
                digits = digits * 10 + i64::from(byte - b'0');
                scale = scale.map(|scale| scale * 10.0);
            }
            b'.' if scale.is_none() => scale = Some(1.0),
            _ => return None,
        }
    }
    let Some(scale) = scale else { return Some(digits as f64) };
    // Both operands are exact, so the quotient is rounded correctly.
    Some(digits as f64 / scale).filter(|float| digits % 10 != 0 && *float >= 0.0001)
}

impl Decimal {
    fn parse(negative: bool, text: &str) -> Option<Self> {
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let written = [whole, fraction].concat();
        let power = exponent.strip_prefix(['-', '+']).unwrap_or(exponent);
        if written.is_empty() || power.is_empty() || !is_digits(&written) || !is_digits(power) {
            return None;
        }
        let power = i64::from(power.parse().unwrap_or(u32::MAX));
        let exponent = if exponent.starts_with('-') { -power } else { power } - fraction.len() as i64;
        let digits = written.trim_start_matches('0').to_owned();

        let (kept, dropped) = digits.split_at(digits.len().min(ROUNDED_DIGITS));
        let kept: u64 = kept.parse().unwrap_or(0);
        let rounds_up = match dropped.trim_end_matches('0').cmp("5") {
            Ordering::Equal => kept % 2 == 1,
            ordering => ordering.is_gt(),
        };
        let rounded = format!("{}e{}", kept + u64::from(rounds_up), exponent + dropped.len() as i64);
        Some(Self { negative, magnitude: rounded.parse().ok()?, digits, exponent })
    }

    /// The fewest digits that read back as `float`, which is finite.
    fn shortest(float: f64) -> Self {
        let written = Self::parse(float.is_sign_negative(), zmij::Buffer::new().format_finite(float.abs()));
        let mut decimal = written.unwrap_or_default();
        while decimal.digits.ends_with('0') {
            decimal.digits.pop();
            decimal.exponent += 1;
        }
        decimal
    }

    /// How many of the digits stand before the decimal point.
    fn point(&self) -> i64 {
        self.exponent + self.digits.len().max(1) as i64
    }

    fn compare(&self, other: &Self) -> Ordering {
        fn size(decimal: &Decimal) -> Option<(i64, &str)> {
            (!decimal.digits.is_empty()).then(|| (decimal.point(), decimal.digits.trim_end_matches('0')))
        }
        match (size(self), size(other), self.negative, other.negative) {
            (None, None, ..) => Ordering::Equal,
            (left, right, false, false) => left.cmp(&right),
            (left, right, true, true) => right.cmp(&left),
            (.., left, right) => right.cmp(&left),
        }
    }

    /// Writes the digits in full, or as a mantissa that the caller follows with an exponent.
    fn write_digits(&self, formatter: &mut fmt::Formatter, as_mantissa: bool) -> fmt::Result {
        let sign = if self.negative { "-" } else { "" };
        let digits = if self.digits.is_empty() { "0" } else { &self.digits };
        let point = if as_mantissa { 1 } else { self.point() };
        let distance = point.unsigned_abs() as usize;
        if point <= 0 {
            write!(formatter, "{sign}0.{}{digits}", "0".repeat(distance))
        } else if distance < digits.len() {
            write!(formatter, "{sign}{}.{}", &digits[..distance], &digits[distance..])
        } else {
            write!(formatter, "{sign}{digits}{}", "0".repeat(distance - digits.len()))
        }
    }
}

/// Writes JSON. As in jq, NaN is `null` and an infinity is the largest double.
impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Self::Long(decimal) = self {
            let is_scientific = decimal.exponent > 0 || decimal.point() < -5;
            decimal.write_digits(formatter, is_scientific)?;
            return if is_scientific { write!(formatter, "E{:+}", decimal.point() - 1) } else { Ok(()) };
        }
        let float = self.to_f64();
        if float.is_nan() {
            formatter.write_str("null")
        } else if float == 0.0 {
            formatter.write_str(if float.is_sign_negative() { "-0" } else { "0" })
        } else if float.abs() < 1e15 && float.fract() == 0.0 {
            (float as i64).fmt(formatter)
        } else if (1e-4..1e15).contains(&float.abs()) {
            formatter.write_str(zmij::Buffer::new().format_finite(float))
        } else {
            let decimal = Decimal::shortest(float.clamp(f64::MIN, f64::MAX));
            let is_scientific = decimal.exponent > 15 || decimal.point() < -3;
            decimal.write_digits(formatter, is_scientific)?;
            if is_scientific { write!(formatter, "e{:+03}", decimal.point() - 1) } else { Ok(()) }
        }
    }
}
