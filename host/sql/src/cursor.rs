//! Reads the fields of a server's message. A field that is cut short is an error, never a panic.

use crate::error::{Error, Result};

pub(crate) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(Error::malformed)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| Error::malformed())
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    /// Reads the bytes before the next NUL, and skips that.
    pub fn terminated(&mut self) -> Result<&'a [u8]> {
        let text = self.take(self.0.iter().position(|byte| *byte == 0).ok_or_else(Error::malformed)?)?;
        self.take(1).map(|_| text)
    }

    /// Reads a little-endian integer of at most eight bytes.
    pub fn little_endian(&mut self, size: usize) -> Result<u64> {
        Ok(self.take(size)?.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    /// Reads MySQL's length-encoded integer.
    pub fn packed_integer(&mut self) -> Result<u64> {
        match self.byte()? {
            0xfc => self.little_endian(2),
            0xfd => self.little_endian(3),
            0xfe => self.little_endian(8),
            0xfb | 0xff => Err(Error::malformed()),
            small => Ok(small.into()),
        }
    }

    /// Reads MySQL's length-encoded string.
    pub fn packed_bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.packed_integer()?;
        self.take(length.try_into().map_err(|_| Error::malformed())?)
    }
}

/// Reads a value as text. A lossy reading would be a wrong answer.
pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Error::statement("a value is not UTF-8. Select it as bytes"))
}
