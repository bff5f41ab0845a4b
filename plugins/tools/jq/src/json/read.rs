//! Reads JSON without recursion. The parser accepts what jq's `fromjson` does, and fails with the same messages.

use std::borrow::Cow;

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use crate::number::Number;
use crate::value::{Members, Text, Value};

const MAX_DEPTH: usize = 10_000;
/// This many distinct keys are shared between objects, since records repeat theirs.
const SHARED_KEYS: usize = 1024;
const NO_SEPARATOR: &str = "Expected separator between values";
const NO_PAIR: &str = "Objects must consist of key:value pairs";

type Result<T> = std::result::Result<T, &'static str>;

/// An unfinished container, with the position in [`Reader::finished`] where its contents start.
#[derive(Clone, Copy)]
enum Open {
    Array(usize),
    /// An object whose next token should be a key.
    Object(usize),
    /// An object that has read a key and its colon.
    Member(usize),
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a str,
    /// How many bytes have been read. It is one past the length once the end has been reached.
    position: usize,
    open: Vec<Open>,
    /// The items, keys and members of all the open containers.
    finished: Vec<Value>,
    /// The value that waits for a separator.
    pending: Option<Value>,
    keys: IndexSet<Text, FixedState>,
}

pub fn parse(text: &str) -> std::result::Result<Value, String> {
    let mut reader = Reader { text: text.strip_prefix('\u{feff}').unwrap_or(text), ..Reader::default() };
    let Some(value) = reader.next_value().map_err(|why| reader.locate(why))? else {
        return Err("Expected JSON value".into());
    };
    match reader.next_value().map_err(|why| reader.locate(why))? {
        Some(_) => Err("Unexpected extra JSON values".into()),
        None => Ok(value),
    }
}

impl Reader<'_> {
    fn locate(&self, why: &str) -> String {
        let read = &self.text.as_bytes()[..self.position.min(self.text.len())];
        let line = memchr::memchr_iter(b'\n', read).count() + 1;
        let column = read.len() - memchr::memrchr(b'\n', read).map_or(0, |newline| newline + 1);
        let at_end = if self.position > self.text.len() { " at EOF" } else { "" };
        format!("{why}{at_end} at line {line}, column {column}")
    }

    fn next_value(&mut self) -> Result<Option<Value>> {
        while !self.open.is_empty() || self.pending.is_none() {
            let byte = self.text.as_bytes().get(self.position).copied();
            self.position += 1;
            match byte {
                None if self.open.is_empty() => break,
                None => return Err("Unfinished JSON term"),
                Some(b' ' | b'\t' | b'\r' | b'\n') => {}
                Some(b'"') => self.string()?,
                Some(b'[') => self.begin(Open::Array(self.finished.len()))?,
                Some(b'{') => self.begin(Open::Object(self.finished.len()))?,
                Some(b':') => self.colon()?,
                Some(b',') => self.comma()?,
                Some(b']') => self.end_array()?,
                Some(b'}') => self.end_object()?,
                Some(_) => self.word()?,
            }
        }
        Ok(self.pending.take())
    }

    fn found(&mut self, value: Value) -> Result<()> {
        if self.pending.replace(value).is_some() { Err(NO_SEPARATOR) } else { Ok(()) }
    }

    fn word(&mut self) -> Result<()> {
        let start = self.position - 1;
        let is_delimiter = |byte| {
            matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b'"' | b'[' | b']' | b'{' | b'}' | b':' | b',')
        };
        let rest = &self.text[start..];
        let word = &rest[..rest.bytes().position(is_delimiter).unwrap_or(rest.len())];
        // An error is placed at the delimiter, which is otherwise left to be read next.
        self.position = start + word.len() + 1;
        self.found(match word.as_bytes() {
            b"true" => true.into(),
            b"false" => false.into(),
            b"null" => Value::Null,
            [b't' | b'f', ..] | [b'n', b'u', ..] => return Err("Invalid literal"),
            [b'\'', ..] => return Err("Invalid string literal; expected \", but got '"),
            _ => Value::Number(Number::parse(word).ok_or("Invalid numeric literal")?),
        })?;
        self.position -= 1;
        Ok(())
    }

    fn string(&mut self) -> Result<()> {
        let start = self.position;
        let mut is_plain = true;
        loop {
            let byte = self.text.as_bytes().get(self.position);
            self.position += 1;
            match byte.ok_or("Unfinished string")? {
                b'"' => break,
                b'\\' => (self.position, is_plain) = (self.position + 1, false),
                ..b' ' => is_plain = false,
                _ => {}
            }
        }
        let written = &self.text[start..self.position - 1];
        let text = if is_plain { Cow::Borrowed(written) } else { Cow::Owned(unescape(written)?) };
        if !matches!(self.open.last(), Some(Open::Object(_))) {
            return self.found(text.into_owned().into());
        }
        let key = self.keys.get(&*text).cloned().unwrap_or_else(|| {
            let key = Text::from(text.into_owned());
            if self.keys.len() < SHARED_KEYS {
                self.keys.insert(key.clone());
            }
            key
        });
        self.found(key.into())
    }

    fn begin(&mut self, container: Open) -> Result<()> {
        if self.open.len() == MAX_DEPTH {
            return Err("Exceeds depth limit for parsing");
        }
        self.open.push(container);
        if self.pending.is_some() { Err(NO_SEPARATOR) } else { Ok(()) }
    }

    fn colon(&mut self) -> Result<()> {
        let key = self.pending.take().ok_or("Expected string key before ':'")?;
        let Some(top @ &mut Open::Object(start)) = self.open.last_mut() else {
            return Err("':' not as part of an object");
        };
        key.as_str().ok_or("Object keys must be strings")?;
        *top = Open::Member(start);
        self.finished.push(key);
        Ok(())
    }

    fn comma(&mut self) -> Result<()> {
        self.finished.push(self.pending.take().ok_or("Expected value before ','")?);
        let top = self.open.last_mut().ok_or("',' not as part of an object or array")?;
        match *top {
            Open::Array(_) => {}
            Open::Object(_) => return Err(NO_PAIR),
            Open::Member(start) => *top = Open::Object(start),
        }
        Ok(())
    }

    fn end_array(&mut self) -> Result<()> {
        let Some(Open::Array(start)) = self.open.pop() else { return Err("Unmatched ']'") };
        if self.pending.is_none() && self.finished.len() > start {
            return Err("Expected another array element");
        }
        self.finished.extend(self.pending.take());
        self.pending = Some(self.finished.drain(start..).collect());
        Ok(())
    }

    fn end_object(&mut self) -> Result<()> {
        let start = match (self.open.pop(), &self.pending) {
            (Some(Open::Member(start)), Some(_)) => start,
            (Some(Open::Object(start)), None) if start == self.finished.len() => start,
            (Some(Open::Object(_)), None) => return Err("Expected another key-value pair"),
            (Some(_), Some(_)) => return Err(NO_PAIR),
            _ => return Err("Unmatched '}'"),
        };
        self.finished.extend(self.pending.take());
        let mut contents = self.finished.drain(start..);
        let mut members = Members::with_capacity_and_hasher(contents.len() / 2, FixedState::default());
        while let (Some(Value::String(key)), Some(member)) = (contents.next(), contents.next()) {
            members.insert(key, member);
        }
        self.pending = Some(members.into());
        Ok(())
    }
}

/// Decodes what stands between the quotes of a JSON string.
pub fn unescape(written: &str) -> Result<String> {
    let mut text = String::with_capacity(written.len());
    let mut characters = written.chars();
    while let Some(character) = characters.next() {
        text.push(match character {
            ..' ' => {
                return Err("Invalid string: control characters from U+0000 through U+001F must be escaped");
            }
            '\\' => match characters.next() {
                Some(itself @ ('"' | '\\' | '/')) => itself,
                Some('b') => '\u{8}',
                Some('f') => '\u{c}',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('u') => {
                    let (character, rest) = unicode_escape(characters.as_str())?;
                    characters = rest.chars();
                    character
                }
                _ => return Err("Invalid escape"),
            },
            plain => plain,
        });
    }
    Ok(text)
}

/// Reads what follows a `\u`, and returns the character and the text after it.
fn unicode_escape(text: &str) -> Result<(char, &str)> {
    let code_unit =
        |text: &str| text.get(..4)?.chars().try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)?));
    if text.len() < 4 {
        return Err("Invalid \\uXXXX escape");
    }
    let (mut code, mut rest) = (code_unit(text).ok_or("Invalid characters in \\uXXXX escape")?, &text[4..]);
    if (0xd800..0xdc00).contains(&code) {
        let low = rest.strip_prefix("\\u").and_then(code_unit).filter(|low| (0xdc00..0xe000).contains(low));
        let low = low.ok_or("Invalid \\uXXXX\\uXXXX surrogate pair escape")?;
        (code, rest) = (0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00), &rest[6..]);
    }
    Ok((char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), rest))
}
