//! Decodes the strings that a PDF holds outside its pages' content, such as its title.

use encoding_rs::Encoding;
use hayro_syntax::object::{self, Dict};

/// The codes 0x80 to 0xA0 of PDFDocEncoding. Its other printable ones are Latin-1's.
const HIGH_CODES: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

pub fn entry(dictionary: &Dict, key: &[u8]) -> Option<String> {
    dictionary.get::<object::String>(key).map(|it| decode(it.as_bytes()))
}

pub fn decode(bytes: &[u8]) -> String {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return encoding.decode(bytes).0.into_owned();
    }
    let high = |byte: u8| HIGH_CODES.chars().nth(byte.checked_sub(0x80)?.into());
    bytes.iter().map(|&byte| high(byte).unwrap_or(byte.into())).collect()
}
