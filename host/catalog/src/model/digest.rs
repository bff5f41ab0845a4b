//! The hash that identifies content, such as a plugin's component.

use std::fmt;

use easy_ext::ext;
use sha2::{Digest as _, Sha256};

/// A SHA-256 hash, shown in hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    /// Hashes `content`.
    pub fn of(content: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(content).into())
    }
}

/// Methods of [`Digest`] for Toolcell's own crates.
#[ext(DigestExt)]
pub impl Digest {
    /// Parses the 64 hexadecimal digits that a digest displays as.
    fn from_hex(text: &str) -> Option<Digest> {
        let digit = |byte: u8| char::from(byte).to_digit(16).map(|it| it as u8);
        let (pairs, []) = text.as_bytes().as_chunks() else { return None };
        let bytes = pairs.iter().map(|&[high, low]| Some(digit(high)? << 4 | digit(low)?));
        bytes.collect::<Option<Vec<_>>>()?.try_into().ok().map(Self)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Formatting 16 bytes at a time is faster, and the audit trail writes two digests for each call.
        self.0.as_chunks().0.iter().try_for_each(|half| write!(f, "{:032x}", u128::from_be_bytes(*half)))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{self}")
    }
}
