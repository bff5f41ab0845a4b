//! Joins a template's own text and its values, and escapes each value for the place where it lands.

use toolcell_sdk::http::escape;
use toolcell_sdk::{Value, exact};

use crate::budget::check_size;
use crate::value::{flatten, text};

/// The format of the output, which decides how values are escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escaping {
    /// JSON. Inside a string, a value is escaped text. Outside one it is a JSON value, and nil is `null`.
    Json,
    /// A URL. Values are percent-encoded, and may not make a path segment empty, `.` or `..`.
    Url,
    /// A form's body. Values are percent-encoded.
    Form,
    /// The value of one query parameter. All of it is percent-encoded.
    Parameter,
    /// The value of a header. Control characters are refused.
    Header,
    /// XML or HTML. Values have `<`, `>`, `&` and quotes escaped.
    Markup,
    /// Plain text. Nothing is escaped, and the items of a list run together.
    Text,
}

/// What JSON output looks like, going by the template's own text and not by the data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Blank,
    /// The output starts with `{` or `[`.
    Container,
    /// The output starts with `"`.
    Quoted,
    /// One value, or one piece of text.
    Single,
    Prose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum JsonState {
    Outside,
    InString,
    AfterBackslash,
}

pub struct Output {
    escaping: Escaping,
    written: String,
    /// In a `capture`, the bytes that the enclosing outputs hold, which count toward the size limit.
    outer_bytes: usize,
    shape: Shape,
    json_state: JsonState,
    /// Where each value in a URL starts.
    value_starts: Vec<usize>,
}

impl Output {
    pub fn new(escaping: Escaping) -> Self {
        Self {
            escaping,
            written: String::new(),
            outer_bytes: 0,
            shape: Shape::Blank,
            json_state: JsonState::Outside,
            value_starts: Vec::new(),
        }
    }

    /// An unescaped output for a `capture`, which shares this output's size limit.
    pub fn capture(&self) -> Self {
        Self { outer_bytes: self.outer_bytes + self.written.len(), ..Self::new(Escaping::Text) }
    }

    pub fn escaping(&self) -> Escaping {
        self.escaping
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn literal(&mut self, literal: &str) -> Result<(), String> {
        match self.escaping {
            Escaping::Parameter => return self.push(&escape(literal)),
            Escaping::Header => check_header(literal)?,
            Escaping::Json => self.follow_json(literal),
            _ => {}
        }
        self.push(literal)
    }

    /// Writes a value, escaped. `is_json` says that it is a string which the `json` filter has just made.
    pub fn value(&mut self, value: &Value, is_json: bool) -> Result<(), String> {
        match self.escaping {
            Escaping::Json => {
                self.note_part(None);
                match self.json_state {
                    JsonState::Outside if is_json => self.push(&text(value)),
                    JsonState::Outside => self.push(&exact::to_string(value)),
                    JsonState::InString => self.push(&escape_json(&text(value))),
                    JsonState::AfterBackslash => {
                        Err(r"a backslash would escape the start of this value; write it as \\".to_owned())
                    }
                }
            }
            Escaping::Url => {
                self.value_starts.push(self.written.len());
                self.push(&escape(&text(value)))
            }
            Escaping::Form | Escaping::Parameter => self.push(&escape(&text(value))),
            Escaping::Markup => self.push(&escape_markup(&text(value))),
            Escaping::Header => self.literal(&text(value)),
            // Only in plain text does a list run together, as in Liquid. In a URL, [1, 2] must not name the record 12.
            Escaping::Text if value.is_array() => {
                flatten(value).into_iter().try_for_each(|it| self.push(&text(it)))
            }
            Escaping::Text => self.push(&text(value)),
        }
    }

    pub fn finish(self) -> Result<String, String> {
        if !self.value_starts.is_empty() {
            self.check_path()?;
        }
        Ok(self.written)
    }

    fn push(&mut self, text: &str) -> Result<(), String> {
        check_size(self.outer_bytes + self.written.len() + text.len())?;
        self.written.push_str(text);
        Ok(())
    }

    fn follow_json(&mut self, literal: &str) {
        if let Some(first) = literal.trim_start().chars().next() {
            self.note_part(Some(first));
        }
        for byte in literal.bytes() {
            self.json_state = match (self.json_state, byte) {
                (JsonState::Outside, b'"') | (JsonState::AfterBackslash, _) => JsonState::InString,
                (JsonState::InString, b'"') => JsonState::Outside,
                (JsonState::InString, b'\\') => JsonState::AfterBackslash,
                (json_state, _) => json_state,
            };
        }
    }

    fn note_part(&mut self, first_of_literal: Option<char>) {
        self.shape = match (self.shape, first_of_literal) {
            (Shape::Blank, Some('{' | '[')) => Shape::Container,
            (Shape::Blank, Some('"')) => Shape::Quoted,
            (Shape::Blank, _) => Shape::Single,
            (Shape::Single, _) => Shape::Prose,
            (shape, _) => shape,
        };
    }

    /// Refuses a value that makes a path segment `.` or `..`, which no escaping hides from a server, or that leaves it
    /// empty, which would turn `/users/{{ id }}` into all users.
    fn check_path(&self) -> Result<(), String> {
        let path = self.written.split(['?', '#']).next().unwrap_or_default();
        let mut start = 0;
        for segment in path.split('/') {
            let end = start + segment.len();
            let next_value = self.value_starts.get(self.value_starts.partition_point(|&it| it < start));
            if next_value.is_some_and(|&it| it <= end) {
                match segment.to_ascii_lowercase().replace("%2e", ".").as_str() {
                    "" => return Err("a value in the URL's path is missing or empty; give it".to_owned()),
                    "." | ".." => return Err("a value in the URL's path may not be '.' or '..'".to_owned()),
                    _ => {}
                }
            }
            start = end + 1;
        }
        Ok(())
    }
}

fn check_header(text: &str) -> Result<(), String> {
    if text.contains(char::is_control) {
        return Err("a header may not hold a line break or other control character; remove it".to_owned());
    }
    Ok(())
}

/// Escapes a text for use between the quotes of a JSON string.
pub fn escape_json(text: &str) -> String {
    let mut quoted = Value::from(text).to_string();
    quoted.pop();
    quoted.remove(0);
    quoted
}

pub fn escape_markup(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    entities.iter().fold(text.to_owned(), |text, (character, entity)| text.replace(*character, entity))
}
