//! Helpers for decoding text, wording messages and reading quantities.

use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

/// Decodes UTF-8, or UTF-16 with a byte order mark as PowerShell writes it. Drops the mark, and never copies UTF-8.
///
/// Returns `None` for anything else. That includes text with a NUL, which is what UTF-16 looks like without the mark.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed && !text.contains('\0')).then_some(text)
}

/// Cuts `text` to at most `max` bytes on a character boundary, and marks the cut.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    if text.len() <= max {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max)]).into()
}

/// Replaces the control characters in untrusted text, so that it can neither forge a log line nor drive a terminal.
pub fn one_line(text: &str) -> String {
    let plain = |c: char| if c.is_whitespace() { ' ' } else { char::REPLACEMENT_CHARACTER };
    text.chars().map(|c| if c.is_control() { plain(c) } else { c }).collect()
}

/// Returns the candidate that is spelled most like `wanted`.
pub fn nearest<T: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    /// Only this many candidates get an edit distance, which takes microseconds for each.
    const FINALISTS: usize = 16;
    let wanted = clip(wanted, 128).to_lowercase();
    let mut candidates = Vec::from_iter(candidates.into_iter().enumerate());
    if candidates.len() > FINALISTS {
        let pairs = letter_pairs(&wanted);
        candidates.sort_by_cached_key(|(_, name)| {
            let differences = pairs.iter().zip(letter_pairs(name.as_ref()));
            differences.map(|(one, other)| (one ^ other).count_ones()).sum::<u32>()
        });
        candidates.truncate(FINALISTS);
    }
    let distance = |name: &T| strsim::osa_distance(&wanted, &name.as_ref().to_lowercase());
    candidates.into_iter().min_by_key(|(index, name)| (distance(name), *index)).map(|(_, name)| name)
}

/// Whether `written` is probably a typo of `name`. Only letters and digits count, in any case. A name of four or more
/// may be one edit away, but not in its first letter, which tells `set` from `get`.
pub fn is_near_miss(written: &str, name: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let (written, name) = (letters(written), letters(name));
    let length = name.chars().count();
    let edits = usize::from(length >= 4 && written.chars().next() == name.chars().next());
    written.chars().count().abs_diff(length) <= edits && strsim::osa_distance(&written, &name) <= edits
}

/// Returns a bit set of the name's pairs of neighbouring bytes. Names that are spelled alike differ in few bits.
fn letter_pairs(name: &str) -> [u64; 16] {
    let (mut bits, mut previous) = ([0; 16], 0);
    for byte in name.bytes().chain([0]).map(|byte| usize::from(byte.to_ascii_lowercase())) {
        let pair = (previous * 37 + byte) % 1024;
        bits[pair / 64] |= 1 << (pair % 64);
        previous = byte;
    }
    bits
}

/// Whether a name matches a pattern, in which `*` stands for any text.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let rest = name.strip_prefix(head).and_then(|rest| rest.strip_suffix(end));
    rest.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

/// Formats a number of bytes, as in `128 MiB`.
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string().replace(".0 ", " ")
}

/// Formats a duration, as in `200ms`.
pub fn duration(time: Duration) -> impl Display {
    const DAY: u64 = 24 * 3600;
    let whole_millis = Duration::new(time.as_secs(), time.subsec_millis() * 1_000_000);
    match (time.as_secs() / DAY, time.as_secs() % DAY) {
        // humantime would use months, and its month is not a whole number of days.
        (days @ 31.., 0) => format!("{days}days"),
        _ => humantime::format_duration(if whole_millis.is_zero() { time } else { whole_millis }).to_string(),
    }
}

/// Reads `16MiB`, `1.5 gb` or a number of bytes. The error completes a sentence about the setting.
pub fn parse_size(text: &str, max: u64) -> Result<u64, String> {
    match text.trim().parse() {
        Ok(bytesize::ByteSize(bytes)) if bytes > max => Err(format!("must be at most {}", size(max))),
        Ok(bytesize::ByteSize(bytes @ 1..)) => Ok(bytes),
        _ => Err(r#"must be a size above 0, such as "16MiB""#.to_owned()),
    }
}

/// Reads `200ms` or `1m 30s`, in any letter case. The error completes a sentence about the setting.
pub fn parse_duration(text: &str, max: Duration) -> Result<Duration, String> {
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(time) if time > max => Err(format!("must be at most {}", duration(max))),
        Ok(time) if !time.is_zero() => Ok(time),
        _ => Err(r#"must be a time above 0 with its unit, such as "200ms" or "30s""#.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clip_never_splits_a_character() {
        assert_eq!(clip("añb", 2), "a…");
        assert_eq!(clip("añb", 4), "añb");
    }

    #[test]
    fn a_typo_finds_its_name_among_a_thousand() {
        let names = Vec::from_iter((0..1000).map(|n| format!("plugin_{}__operation_number_{n}", n % 40)));
        for name in names.iter().step_by(37) {
            for typo in [name.replace("operation", "opreation"), name.replace("__", "_"), name.to_uppercase()]
            {
                assert_eq!(nearest(&typo, &names), Some(name), "{typo}");
            }
        }
    }

    #[test]
    fn one_line_disarms_control_characters() {
        assert_eq!(one_line("a\r\nb\x1b[2J"), "a  b\u{fffd}[2J");
    }
}
