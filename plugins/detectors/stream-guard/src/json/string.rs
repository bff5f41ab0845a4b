//! Repairs the inside of a JSON string: a raw control character, or a backslash that starts no escape, is taken
//! literally.

use super::escape;

/// Copies `text` through the closing quote, or else up to its end or an unfinished escape. Returns how many bytes were
/// read, and whether the string has ended.
pub(crate) fn repair_string(text: &str, out: &mut String) -> (usize, bool) {
    let mut rest = text;
    let has_ended = loop {
        let plain = rest.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ')).unwrap_or(rest.len());
        out.push_str(&rest[..plain]);
        rest = &rest[plain..];
        let valid = match rest.as_bytes() {
            [] | [b'\\'] => break false,
            [b'"', ..] => {
                out.push('"');
                rest = &rest[1..];
                break true;
            }
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', digits @ ..] => {
                match digits.iter().take(4).take_while(|it| it.is_ascii_hexdigit()).count() {
                    4 => 6,
                    count if count == digits.len() => break false,
                    _ => 0,
                }
            }
            _ => 0,
        };
        if valid == 0 {
            escape(&rest[..1], |piece| out.push_str(piece));
        }
        out.push_str(&rest[..valid]);
        rest = &rest[valid.max(1)..];
    };
    (text.len() - rest.len(), has_ended)
}
