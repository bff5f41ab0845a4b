//! Cuts a filter into tokens.

use super::{Result, SyntaxError};

/// The symbols. Each is listed before any other that is a prefix of it.
const SYMBOLS: &[&str] = &[
    "(", ")", "|=", "|", ",", ":", ";", "[", "]", "{", "}", "..", ".", "==", "=", "!=", "<=", "<", ">=", ">",
    "+=", "+", "-=", "-", "*=", "*", "//=", "//", "/=", "/", "%=", "%", "?//", "?",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Token<'a> {
    /// Punctuation. It includes a string's quotes, and the `\(` that opens an interpolation.
    Symbol(&'static str),
    /// A name or a keyword.
    Word(&'a str),
    Field(&'a str),
    Variable(&'a str),
    Format(&'a str),
    Number(&'a str),
    /// A string's characters that stand for themselves.
    Text(&'a str),
    /// A run of a string's escapes, not yet decoded.
    Escapes(&'a str),
    End,
}

/// Returns each token with its offset. The last is [`Token::End`].
pub fn tokenize(source: &str) -> Result<Vec<(Token<'_>, usize)>> {
    let mut tokens = Vec::new();
    let mut rest = source.strip_prefix('\u{feff}').unwrap_or(source);
    // The open quotes and parentheses, which tell a string's text from the filters inside it.
    let mut open = Vec::new();
    loop {
        let in_string = open.last() == Some(&"\"");
        if !in_string {
            rest = skip_blanks(rest);
        }
        let offset = source.len() - rest.len();
        let Some(first) = rest.chars().next() else {
            tokens.push((Token::End, offset));
            return Ok(tokens);
        };
        let (token, length) = if in_string { Some(string_part(rest)) } else { code_token(rest) }
            .ok_or_else(|| SyntaxError { message: format!("unexpected character {first:?}"), offset })?;
        match token {
            Token::Symbol("\"") if in_string => _ = open.pop(),
            Token::Symbol(")") => _ = open.pop(),
            Token::Symbol(opening @ ("\"" | "(" | "\\(")) => open.push(opening),
            _ => {}
        }
        tokens.push((token, offset));
        rest = &rest[length..];
    }
}

fn skip_blanks(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_ascii_start();
        if !rest.starts_with('#') {
            return rest;
        }
        // A comment goes on past a line that ends in an odd number of backslashes.
        loop {
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            rest = after;
            let line = line.strip_suffix('\r').unwrap_or(line);
            if (line.len() - line.trim_end_matches('\\').len()).is_multiple_of(2) {
                break;
            }
        }
    }
}

fn string_part(rest: &str) -> (Token<'_>, usize) {
    match rest.as_bytes() {
        [b'"', ..] => (Token::Symbol("\""), 1),
        [b'\\', b'(', ..] => (Token::Symbol("\\("), 2),
        [b'\\', ..] => {
            let mut length = 0;
            while let [b'\\', after @ ..] = &rest.as_bytes()[length..] {
                length = rest.ceil_char_boundary(match after {
                    [b'(', ..] => break,
                    [b'u', digits @ ..] => length + 2 + count(digits, u8::is_ascii_hexdigit).min(4),
                    _ => length + 2,
                });
            }
            (Token::Escapes(&rest[..length]), length)
        }
        bytes => {
            let length = memchr::memchr2(b'"', b'\\', bytes).unwrap_or(rest.len());
            (Token::Text(&rest[..length]), length)
        }
    }
}

fn code_token(rest: &str) -> Option<(Token<'_>, usize)> {
    let word = |start: usize| {
        let length = count(&rest.as_bytes()[start..], |byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        &rest[start..start + length]
    };
    Some(match rest.as_bytes() {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let length = number_length(rest.as_bytes());
            (Token::Number(&rest[..length]), length)
        }
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let name = word(0);
            (Token::Word(name), name.len())
        }
        [sigil @ (b'.' | b'$' | b'@'), b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let name = word(1);
            let token = match sigil {
                b'.' => Token::Field(name),
                b'$' => Token::Variable(name),
                _ => Token::Format(name),
            };
            (token, 1 + name.len())
        }
        [b'"', ..] => (Token::Symbol("\""), 1),
        bytes => {
            let symbol = SYMBOLS
                .iter()
                .find(|symbol| symbol.as_bytes()[0] == bytes[0] && rest.starts_with(**symbol))?;
            (Token::Symbol(symbol), symbol.len())
        }
    })
}

fn number_length(bytes: &[u8]) -> usize {
    let past_digits = |start: usize| start + count(&bytes[start..], u8::is_ascii_digit);
    let mut length = past_digits(0);
    if bytes.get(length) == Some(&b'.') {
        length = past_digits(length + 1);
    }
    match bytes[length..] {
        [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => {
            past_digits(length + 2)
        }
        _ => length,
    }
}

fn count(bytes: &[u8], wanted: impl Fn(&u8) -> bool) -> usize {
    bytes.iter().take_while(|byte| wanted(byte)).count()
}
