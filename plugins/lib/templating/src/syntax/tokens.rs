//! A cursor over the words, symbols and literals inside one tag.

use toolcell_sdk::Value;

use crate::error::excerpt;
use crate::number::Number;

pub struct Tokens<'a>(&'a str);

impl<'a> Tokens<'a> {
    pub fn new(markup: &'a str) -> Self {
        Self(markup.trim())
    }

    pub fn is_at_end(&self) -> bool {
        self.0.is_empty()
    }

    /// The markup that has not been consumed yet.
    pub fn rest(&self) -> &'a str {
        self.0
    }

    /// Consumes this symbol or word, if it is next.
    pub fn eat(&mut self, token: &str) -> bool {
        let is_next =
            if token.starts_with(is_in_word) { self.next_word() == token } else { self.0.starts_with(token) };
        if is_next {
            self.take(token.len());
        }
        is_next
    }

    /// Consumes the dot before a key, but not the two of a range.
    pub fn eat_dot(&mut self) -> bool {
        !self.0.starts_with("..") && self.eat(".")
    }

    pub fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("'{token}'"))) }
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str, String> {
        match self.next_word() {
            "" => Err(self.expected(what)),
            word => Ok(self.take(word.len())),
        }
    }

    /// A variable's name cannot start with `-`, or `-x` would be nil where its author meant a negative number.
    pub fn name(&mut self, what: &str) -> Result<&'a str, String> {
        if self.0.starts_with('-') { Err(self.expected(what)) } else { self.word(what) }
    }

    /// Consumes a string or a number, if one is next.
    pub fn literal(&mut self) -> Result<Option<Value>, String> {
        if let Some(quote) = self.0.chars().next().filter(|it| matches!(it, '"' | '\'')) {
            let (text, _) = self.0[1..].split_once(quote).ok_or("a quote is not closed; close it")?;
            self.take(text.len() + 2);
            return Ok(Some(text.into()));
        }
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        let sign = usize::from(self.0.starts_with('-'));
        let whole = sign + digits(&self.0[sign..]);
        // A name such as `2fa` starts with a digit.
        if whole == sign || self.next_word().len() > whole {
            return Ok(None);
        }
        let fraction = self.0[whole..].strip_prefix('.').map_or(0, digits);
        let written = self.take(if fraction == 0 { whole } else { whole + 1 + fraction });
        Number::read(&written.into())?.to_value().map(Some)
    }

    pub fn expected(&self, what: &str) -> String {
        match self.0 {
            "" => format!("expected {what} before the end of the tag"),
            rest => format!("expected {what}, but found {}", excerpt(rest)),
        }
    }

    fn next_word(&self) -> &'a str {
        self.0.split(|it| !is_in_word(it)).next().unwrap_or_default()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.0.split_at(bytes);
        self.0 = rest.trim_start();
        taken
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '@')
}
