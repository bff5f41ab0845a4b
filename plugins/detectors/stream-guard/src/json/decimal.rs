//! Compares JSON numbers exactly, however many digits they have.

use std::cmp::Ordering;

/// The number `sign` × 0.`digits` × 10^`exponent`. The digits neither start nor end with a zero.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Decimal {
    sign: i8,
    exponent: i64,
    digits: String,
}

impl Decimal {
    /// `number` must be a valid JSON number.
    pub fn of(number: &str) -> Self {
        let (sign, unsigned) = number.strip_prefix('-').map_or((1, number), |rest| (-1, rest));
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let out_of_range = if exponent.starts_with('-') { i32::MIN } else { i32::MAX };
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Self { sign: 0, exponent: 0, digits: String::new() };
        }
        let shift = significant.len() as i64 - fraction.len() as i64;
        let exponent = i64::from(exponent.parse().unwrap_or(out_of_range)) + shift;
        Self { sign, exponent, digits: significant.trim_end_matches('0').to_owned() }
    }

    pub fn is_integer(&self) -> bool {
        self.scale() >= 0
    }

    /// Returns `None` if the divisor is zero or has too many digits.
    pub fn is_multiple_of(&self, divisor: &Self) -> Option<bool> {
        let modulus = u128::from(divisor.digits.parse::<u64>().ok()?);
        // A 64-bit modulus has fewer than 64 factors of 2 or 5, so further zeros cannot change the answer.
        let zeros = std::iter::repeat_n(b'0', (self.scale() - divisor.scale()).clamp(0, 64) as usize);
        let rest = self
            .digits
            .bytes()
            .chain(zeros)
            .fold(0, |rest, it| (rest * 10 + u128::from(it - b'0')) % modulus);
        Some(self.sign == 0 || (self.scale() >= divisor.scale() && rest == 0))
    }

    /// The power of ten of the last digit.
    fn scale(&self) -> i64 {
        self.exponent - self.digits.len() as i64
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { by_size.reverse() } else { by_size })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
