//! Reads a whole JSON text, strictly but for the slips in strings that [`mend`] forgives. Of a key that is given twice, the last value counts.

use std::fmt;

use super::{Balance, Json, Members, Progress, is_space, mend};

pub(crate) enum Fault {
    /// It could still become JSON.
    Unfinished,
    /// With the text at which it goes wrong.
    Invalid(String),
    TooDeep(usize),
}

pub(crate) fn parse(text: &str, max_depth: usize) -> Result<Json, Fault> {
    let mut reader = Reader { rest: text, max_depth };
    let value = reader.value(1)?;
    if reader.skip_space().is_empty() { Ok(value) } else { Err(reader.fault()) }
}

struct Reader<'a> {
    rest: &'a str,
    max_depth: usize,
}

impl Reader<'_> {
    fn value(&mut self, depth: usize) -> Result<Json, Fault> {
        match self.skip_space().bytes().next() {
            Some(b'{' | b'[') if depth > self.max_depth => Err(Fault::TooDeep(self.max_depth)),
            Some(b'{') => {
                let mut members = Members::default();
                self.elements('}', |reader| {
                    let key = reader.string()?;
                    reader.expect(':')?;
                    members.insert(key, reader.value(depth + 1)?);
                    Ok(())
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
        mut read: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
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

    fn string(&mut self) -> Result<String, Fault> {
        if !self.skip_space().starts_with('"') {
            return Err(self.fault());
        }
        let Progress::Ended(length) = Balance::default().scan(self.rest) else {
            return Err(Fault::Unfinished);
        };
        let (written, rest) = self.rest.split_at(length);
        let mended = |_| {
            let mut mended = String::from('"');
            mend(&written[1..], &mut mended);
            serde_json::from_str(&mended)
        };
        let text = serde_json::from_str(written).or_else(mended).map_err(|_| self.fault())?;
        self.rest = rest;
        Ok(text)
    }

    fn word(&mut self) -> Result<Json, Fault> {
        let length = self.rest.bytes().take_while(|&byte| super::balance::is_in_word(byte)).count();
        let (word, rest) = self.rest.split_at(length);
        let value = match word {
            "null" => Json::Null,
            "true" | "false" => Json::Bool(word == "true"),
            _ if is_number(word) => Json::Number(word.into()),
            _ if rest.is_empty() => return Err(Fault::Unfinished),
            _ => return Err(self.fault()),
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

    fn expect(&mut self, mark: char) -> Result<(), Fault> {
        if self.eat(mark) { Ok(()) } else { Err(self.fault()) }
    }

    fn fault(&self) -> Fault {
        if self.rest.is_empty() {
            Fault::Unfinished
        } else {
            Fault::Invalid(self.rest.chars().take(30).collect())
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

/// It completes "the arguments are".
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unfinished => f.write_str("not valid JSON: the text ends too soon"),
            Self::Invalid(at) => write!(f, "not valid JSON at {at:?}"),
            Self::TooDeep(limit) => write!(f, "nested too deep: the limit is {limit} levels"),
        }
    }
}
