//! Takes the echoes of secrets out of a reply.
//!
//! Encoders disagree on which characters to escape, so each character of a secret may come in any of its spellings. The
//! search reads each byte once, and follows all partial matches together. It gives up if they are too many.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::HeaderName;
use percent_encoding::percent_decode_str;

/// A shorter secret, such as an emulator's `token`, would be found in ordinary replies.
const MIN_SCRUBBED: usize = 6;
/// The most matches that may overlap. Each costs time at every byte, and only a secret that repeats itself has several.
const MAX_OVERLAPPING: usize = 24;
/// The most NULs in a row that a match passes over. UTF-16 and UTF-32 spell ASCII by adding NULs to it.
const MAX_NULS: usize = 3;
/// The most digits that zeros pad a numeric entity to, as in `&#039;`.
const MAX_PADDED: usize = 4;
/// The escapes that do not follow from a character's code: those of JSON and forms, and HTML's names for ASCII.
const NAMED: &[(char, &str)] = &[
    ('\u{8}', r"\b"),
    ('\t', r"\t &Tab;"),
    ('\n', r"\n &NewLine;"),
    ('\u{c}', r"\f"),
    ('\r', r"\r"),
    (' ', "+"),
    ('!', "&excl;"),
    ('"', r#"\" \\\" &quot;"#),
    ('#', "&num;"),
    ('$', "&dollar;"),
    ('%', "&percnt;"),
    ('&', "&amp;"),
    ('\'', r"\' &apos;"),
    ('(', "&lpar;"),
    (')', "&rpar;"),
    ('*', "&ast; &midast;"),
    ('+', "&plus;"),
    (',', "&comma;"),
    ('.', "&period;"),
    ('/', r"\/ \\/ \\\/ &sol;"),
    (':', "&colon;"),
    (';', "&semi;"),
    ('<', "&lt;"),
    ('=', "&equals;"),
    ('>', "&gt;"),
    ('?', "&quest;"),
    ('@', "&commat;"),
    ('[', "&lsqb; &lbrack;"),
    ('\\', r"\\ \\\\ &bsol;"),
    (']', "&rsqb; &rbrack;"),
    ('^', "&Hat;"),
    ('_', "&lowbar; &UnderBar;"),
    ('`', "&grave; &DiacriticalGrave;"),
    ('{', "&lcub; &lbrace;"),
    ('|', "&verbar; &vert; &VerticalLine;"),
    ('}', "&rcub; &rbrace;"),
];

/// Overwrites secrets with as many asterisks, so that a reply keeps its length.
#[derive(Default)]
pub(super) struct Scrubber {
    secrets: Vec<Secret>,
    /// Whether an echo could give a secret away. What a signature sends is of no use without its key.
    has_sent_secret: bool,
    body: Search,
}

struct Secret {
    text: String,
    /// The spellings of each character. There is at least one character.
    characters: Vec<Arc<[Spelling]>>,
    /// The bytes that an echo can start with.
    first_bytes: Vec<u8>,
}

/// One way to write a character. It is never empty, and has no NUL.
#[derive(PartialEq)]
struct Spelling {
    bytes: Vec<u8>,
    ignores_case: bool,
}

/// The state of a search through a text that comes in pieces.
#[derive(Default)]
struct Search {
    /// The end of the bytes so far, which is held back because the next piece may complete a secret.
    withheld: Vec<u8>,
    /// The secret, the next character and the start of each match that is between two characters.
    between_characters: Vec<(usize, usize, usize)>,
    /// The matches that are within a character's spelling.
    partial_matches: Vec<PartialMatch>,
    nuls_in_a_row: usize,
}

/// A match that began at `start` in the withheld bytes. The other fields are the indices of the byte that it expects.
struct PartialMatch {
    start: usize,
    secret: usize,
    character: usize,
    spelling: usize,
    byte: usize,
}

impl Scrubber {
    /// Adds a secret that was sent.
    pub fn add(&mut self, secret: &str) {
        self.has_sent_secret |= secret.len() >= MIN_SCRUBBED;
        self.look_for(secret);
    }

    /// Adds a text to overwrite, without counting it as a secret that was sent.
    pub fn look_for(&mut self, secret: &str) {
        let text = secret.replace('\0', "");
        if text.len() < MIN_SCRUBBED || self.secrets.iter().any(|it| it.text == text) {
            return;
        }
        let mut known = BTreeMap::new();
        let characters: Vec<Arc<[Spelling]>> =
            text.chars().map(|it| Arc::clone(known.entry(it).or_insert_with(|| spellings(it)))).collect();
        let mut first_bytes = Vec::from_iter(characters[0].iter().map(|it| it.bytes[0]));
        first_bytes.dedup();
        self.secrets.push(Secret { text, characters, first_bytes });
    }

    pub fn has_sent_secret(&self) -> bool {
        self.has_sent_secret
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// Whether a header's name contains a secret. A name is in lower case, and can hold only a URL's escapes.
    pub fn is_in_name(&self, name: &HeaderName) -> bool {
        self.secrets.iter().any(|secret| {
            let secret = secret.text.to_ascii_lowercase();
            let decoded = percent_decode_str(name.as_str()).decode_utf8_lossy().to_ascii_lowercase();
            name.as_str().contains(&secret) || decoded.contains(&secret)
        })
    }

    /// Scrubs a text that is whole, such as a header's value. Returns `None` if too many matches overlap.
    pub fn scrub(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut search = Search::default();
        search.read(&self.secrets, bytes)?;
        Some(search.withheld)
    }

    /// Takes the next piece of a body, and returns the bytes that are safe to pass on so far. Returns `None` if too many
    /// matches overlap, and then the body must be given up.
    pub fn feed(&mut self, piece: &[u8]) -> Option<Vec<u8>> {
        if self.is_empty() {
            return Some(piece.to_vec());
        }
        self.body.read(&self.secrets, piece)?;
        Some(self.body.release())
    }

    pub fn finish(self) -> Vec<u8> {
        self.body.withheld
    }
}

impl Search {
    /// Appends a piece to the withheld bytes, and overwrites each echo that ends in it.
    fn read(&mut self, secrets: &[Secret], piece: &[u8]) -> Option<()> {
        let offset = self.withheld.len();
        self.withheld.extend_from_slice(piece);
        for (at, &byte) in (offset..).zip(piece) {
            if byte == 0 {
                self.nuls_in_a_row = self.nuls_in_a_row.saturating_add(1);
                if self.nuls_in_a_row > MAX_NULS {
                    self.between_characters.clear();
                    self.partial_matches.clear();
                }
                continue;
            }
            self.nuls_in_a_row = 0;
            for (index, secret) in secrets.iter().enumerate() {
                if secret.first_bytes.contains(&byte) {
                    self.between_characters.insert(0, (index, 0, at));
                }
            }
            if !(self.between_characters.is_empty() && self.partial_matches.is_empty()) {
                self.advance(secrets, byte, at);
            }
            // Within an escape, one match follows several spellings.
            let overlapping = self.between_characters.len() + self.partial_matches.len() / 4;
            if overlapping > MAX_OVERLAPPING + 2 * secrets.len() {
                return None;
            }
        }
        Some(())
    }

    /// Takes each partial match past the byte at `at`, or drops it.
    fn advance(&mut self, secrets: &[Secret], byte: u8, at: usize) {
        for (secret, character, start) in self.between_characters.drain(..) {
            for (spelling, it) in secrets[secret].characters[character].iter().enumerate() {
                if it.bytes[0] == byte {
                    self.partial_matches.push(PartialMatch { start, secret, character, spelling, byte: 0 });
                }
            }
        }
        self.partial_matches.retain_mut(|it| {
            let spelling = &secrets[it.secret].characters[it.character][it.spelling];
            let expected = spelling.bytes[it.byte];
            let fits = expected == byte || (spelling.ignores_case && expected.eq_ignore_ascii_case(&byte));
            it.byte += 1;
            let is_last = it.byte == spelling.bytes.len();
            if fits && is_last {
                self.between_characters.push((it.secret, it.character + 1, it.start));
            }
            fits && !is_last
        });
        // Of the matches that reach the same character, the earliest covers the others.
        self.between_characters.sort_unstable();
        self.between_characters.dedup_by_key(|it| (it.0, it.1));
        self.between_characters.retain(|&(secret, character, start)| {
            let is_whole = character == secrets[secret].characters.len();
            if is_whole {
                // The NULs stay, so that UTF-16 reads as asterisks too.
                self.withheld[start..=at].iter_mut().filter(|it| **it != 0).for_each(|it| *it = b'*');
            }
            !is_whole
        });
    }

    /// Removes and returns the bytes before the earliest partial match.
    fn release(&mut self) -> Vec<u8> {
        let between = self.between_characters.iter_mut().map(|it| &mut it.2);
        let starts = Vec::from_iter(between.chain(self.partial_matches.iter_mut().map(|it| &mut it.start)));
        let safe = starts.iter().map(|it| **it).min().unwrap_or(self.withheld.len());
        for start in starts {
            *start -= safe;
        }
        let rest = self.withheld.split_off(safe);
        std::mem::replace(&mut self.withheld, rest)
    }
}

/// Returns a character's spellings in UTF-8, UTF-16, a URL, JSON and HTML. The character is not NUL.
fn spellings(character: char) -> Arc<[Spelling]> {
    let (text, code) = (character.to_string(), u32::from(character));
    let (mut in_url, mut in_json) = (String::new(), String::new());
    for byte in text.bytes() {
        in_url += &format!("%{byte:02x}");
    }
    for unit in text.encode_utf16() {
        in_json += &format!("\\u{unit:04x}");
    }
    // A URL within a URL, or JSON within JSON, is escaped twice.
    let mut escapes = vec![in_url.replace('%', "%25"), in_url, in_json.replace('\\', r"\\"), in_json];
    for width in 1..=MAX_PADDED {
        escapes.extend([format!("&#{code:0width$};"), format!("&#x{code:0width$x};")]);
    }
    if let Some((_, names)) = NAMED.iter().find(|it| it.0 == character) {
        escapes.extend(names.split(' ').map(str::to_owned));
    }
    let in_utf16 = |order: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(order).filter(|byte| *byte != 0).collect()
    };
    let plain = [text.as_bytes().to_vec(), in_utf16(u16::to_le_bytes), in_utf16(u16::to_be_bytes)];
    let plain = plain.into_iter().map(|bytes| Spelling { bytes, ignores_case: false });
    let escaped = escapes.into_iter().map(|it| Spelling { bytes: it.into_bytes(), ignores_case: true });
    let mut distinct = Vec::new();
    for spelling in plain.chain(escaped) {
        if !distinct.contains(&spelling) {
            distinct.push(spelling);
        }
    }
    distinct.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubber_of(secrets: &[&str]) -> Scrubber {
        let mut scrubber = Scrubber::default();
        secrets.iter().for_each(|secret| scrubber.add(secret));
        scrubber
    }

    #[test]
    fn an_escaped_echo_is_scrubbed_and_a_common_word_is_not() {
        let reply = br#"a/b"c+ a\/b\"c+ a/b\"c+ a%2Fb%22c%2B next_token"#;
        let scrubbed = scrubber_of(&["a/b\"c+", "token"]).scrub(reply).unwrap();
        assert_eq!(scrubbed, b"****** ******** ******* ************ next_token");
    }

    #[test]
    fn an_echo_is_scrubbed_however_it_is_cut() {
        let cases: [(&[u8], &[u8]); 4] = [
            (b"ss3cr3t, k3y+%=s3cr3t and s3c", b"s******, ************ and s3c"),
            (br"k3y\u002B%25&#x3d; k3y&plus;%!", b"****************** k3y&plus;%!"),
            (b"(\0k\x003\0y\0+\0%\0=\0)\0", b"(\0*\0*\0*\0*\0*\0*\0)\0"),
            (b"S3CR3T", b"S3CR3T"),
        ];
        for (reply, expected) in cases {
            for size in 1..=reply.len() {
                let mut scrubber = scrubber_of(&["s3cr3t", "k3y+%="]);
                let mut passed: Vec<u8> =
                    reply.chunks(size).flat_map(|piece| scrubber.feed(piece).unwrap()).collect();
                passed.extend(scrubber.finish());
                assert_eq!(passed, expected, "{size}");
            }
        }
    }

    #[test]
    fn an_echo_that_is_escaped_twice_is_scrubbed() {
        for echo in ["a%252Fb%2522c%252B", r#"a\\/b\\\"c\\u002B"#, r#"a\\\/b"c+"#] {
            let scrubbed = scrubber_of(&["a/b\"c+"]).scrub(echo.as_bytes());
            assert_eq!(scrubbed, Some(vec![b'*'; echo.len()]), "{echo}");
        }
    }

    #[test]
    fn the_search_gives_up_only_where_many_matches_overlap() {
        let mut scrubber = scrubber_of(&[&format!("{}b", "a".repeat(1024))]);
        assert_eq!(scrubber.scrub(&[b'a'; 100]), None);
        assert_eq!(scrubber.feed(&[b'a'; 100]), None);
        for echo in ["x".repeat(1000), "&#120;".repeat(16)] {
            let scrubbed = scrubber_of(&[&"x".repeat(16)]).scrub(format!("next xxx {echo}").as_bytes());
            assert_eq!(scrubbed, Some(format!("next xxx {}", "*".repeat(echo.len())).into_bytes()));
        }
    }

    #[test]
    fn little_is_withheld_of_a_reply_that_keeps_beginning_a_secret() {
        let mut scrubber = scrubber_of(&["aaaaab"]);
        assert_eq!(scrubber.feed(&[b'a'; 1000]).unwrap().len(), 995);
        assert_eq!(scrubber.feed(&[0; 1000]).unwrap().len(), 1005);
    }
}
