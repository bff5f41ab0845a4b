//! Parses a complete JSON text. Parsing is strict, except for the mistakes in strings that [`repair_string`] fixes.

use std::fmt;

use super::{Balance, Json, Members, Progress, is_space, repair_string};

pub(crate) enum ParseError {
    /// More text could still make valid JSON.
    Unfinished,
    /// Holds an excerpt that starts at the first invalid token.
    Invalid(String),
    TooDeep(usize),
    /// Holds a key that one object has with two different values.
    RepeatedKey(String),
}

/// If a key is repeated, its last value wins.
pub(crate) fn parse(text: &str, max_depth: usize) -> Result<Json, ParseError> {
    Reader { rest: text, max_depth, last_value_wins: true }.whole()
}

/// Parses a call's arguments or a part of them, where to choose between two values of a key would be a guess.
pub(crate) fn parse_arguments(text: &str, max_depth: usize) -> Result<Json, ParseError> {
    Reader { rest: text, max_depth, last_value_wins: false }.whole()
}

struct Reader<'a> {
    rest: &'a str,
    max_depth: usize,
    last_value_wins: bool,
}

impl Reader<'_> {
    fn whole(mut self) -> Result<Json, ParseError> {
        let value = self.value(1)?;
        if self.skip_space().is_empty() { Ok(value) } else { Err(self.error()) }
    }

    fn value(&mut self, depth: usize) -> Result<Json, ParseError> {
        match self.skip_space().bytes().next() {
            Some(b'{' | b'[') if depth > self.max_depth => Err(ParseError::TooDeep(self.max_depth)),
            Some(b'{') => {
                let mut members = Members::default();
                self.elements('}', |reader| {
                    let key = reader.string()?;
                    reader.expect(':')?;
                    let (index, earlier) = members.insert_full(key, reader.value(depth + 1)?);
                    match earlier.filter(|_| !reader.last_value_wins).zip(members.get_index(index)) {
                        Some((earlier, (key, value))) if earlier != *value => {
                            Err(ParseError::RepeatedKey(key.clone()))
                        }
                        _ => Ok(()),
                    }
                })?;
                Ok(Json::Object(Box::new(members)))
            }
            Some(b'[') => {
                let mut items = Vec::new();
                self.elements(']', |reader| reader.value(depth + 1).map(|item| items.push(item)))?;
                Ok(Json::Array(items))
            }
            Some(b'"') => self.string().map(Json::String),
            _ => self.word(),
        }
    }

    fn elements(
        &mut self,
        close: char,
        mut read: impl FnMut(&mut Self) -> Result<(), ParseError>,
    ) -> Result<(), ParseError> {
        self.rest = &self.rest[1..];
        if self.eat(close) {
            return Ok(());
        }
        read(self)?;
        while self.eat(',') {
            read(self)?;
        }
        self.expect(close)
    }

    fn string(&mut self) -> Result<String, ParseError> {
        if !self.skip_space().starts_with('"') {
            return Err(self.error());
        }
        let Progress::Ended(length) = Balance::default().scan(self.rest) else {
            return Err(ParseError::Unfinished);
        };
        let (written, rest) = self.rest.split_at(length);
        let repaired = |_| {
            let mut repaired = String::from('"');
            repair_string(&written[1..], &mut repaired);
            serde_json::from_str(&repaired)
        };
        let text = serde_json::from_str(written).or_else(repaired).map_err(|_| self.error())?;
        self.rest = rest;
        Ok(text)
    }

    fn word(&mut self) -> Result<Json, ParseError> {
        let length = self.rest.bytes().take_while(|&byte| super::balance::is_in_word(byte)).count();
        let (word, rest) = self.rest.split_at(length);
        let value = match word {
            "null" => Json::Null,
            "true" | "false" => Json::Bool(word == "true"),
            _ if is_number(word) => Json::Number(word.into()),
            _ if rest.is_empty() => return Err(ParseError::Unfinished),
            _ => return Err(self.error()),
        };
        self.rest = rest;
        Ok(value)
    }

    fn skip_space(&mut self) -> &str {
        self.rest = self.rest.trim_start_matches(is_space);
        self.rest
    }

    fn eat(&mut self, mark: char) -> bool {
        self.skip_space();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, mark: char) -> Result<(), ParseError> {
        if self.eat(mark) { Ok(()) } else { Err(self.error()) }
    }

    fn error(&self) -> ParseError {
        if self.rest.is_empty() {
            ParseError::Unfinished
        } else {
            ParseError::Invalid(self.rest.chars().take(30).collect())
        }
    }
}

fn is_number(word: &str) -> bool {
    let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    [whole, fraction, exponent.strip_prefix(['+', '-']).unwrap_or(exponent)].into_iter().all(are_digits)
        && (whole == "0" || !whole.starts_with('0'))
}

/// The message continues the sentence "the arguments are ...".
impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unfinished => f.write_str("not valid JSON: the text ends too soon"),
            Self::Invalid(at) => write!(f, "not valid JSON at {at:?}"),
            Self::TooDeep(limit) => write!(f, "nested too deep: the limit is {limit} levels"),
            Self::RepeatedKey(key) => write!(f, "ambiguous: `{key:.100}` is given twice"),
        }
    }
}
