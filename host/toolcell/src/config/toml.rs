//! Reads a TOML document into any type that derives `Deserialize`.
//!
//! The `toml` crate's own deserializer will not do for files that people type. Here keys may be in any letter case, an
//! unknown key is told the nearest known one, and no message quotes a value, which could be private. A type's own error
//! completes a sentence about its key, as "must be a size" does.

mod values;

use std::fmt::{self, Display};

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, Visitor,
};
use toml::de::{DeTable, DeValue};
use toolcell_catalog::internal::text::{clip, nearest};

pub use self::values::{Integer, Located, Parsed, Scalar, Size, Time, merge};

/// Reads a whole document. The error starts with a line number.
pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let line_feeds = Vec::from_iter(text.match_indices('\n').map(|(offset, _)| offset));
    let table = DeTable::parse(text).map_err(|error| {
        let line = line_at(&line_feeds, error.span().map_or(0, |span| span.start));
        format!("line {line}: it is not valid TOML: {}.", error.message())
    })?;
    let document = DeValue::Table(table.into_inner());
    let root = Item { line_feeds: &line_feeds, key: "", offset: 0, value: &document };
    T::deserialize(root).map_err(|error| root.locate(error).to_string())
}

fn line_at(line_feeds: &[usize], offset: usize) -> usize {
    1 + line_feeds.partition_point(|line_feed| *line_feed < offset)
}

/// A value of the document, with the key that messages about it name.
#[derive(Clone, Copy)]
struct Item<'a> {
    line_feeds: &'a [usize],
    key: &'a str,
    offset: usize,
    value: &'a DeValue<'a>,
}

#[derive(Debug)]
struct Error {
    /// The line and the key, as set by the innermost item that the error passes through.
    position: Option<String>,
    problem: String,
}

impl Item<'_> {
    fn position(&self) -> String {
        format!("line {}: `{}`", line_at(self.line_feeds, self.offset), clip(self.key, 100))
    }

    fn locate(&self, error: Error) -> Error {
        Error { position: error.position.or_else(|| Some(self.position())), ..error }
    }

    /// The members of a table, in the order of the file.
    fn members(&self) -> Result<Vec<Self>, Error> {
        let table = self.value.as_table().ok_or_else(|| Error::custom("must be a table"))?;
        let mut members = Vec::new();
        for (key, value) in table {
            members.push(Self {
                key: key.get_ref(),
                offset: key.span().start,
                value: value.get_ref(),
                ..*self
            });
        }
        members.sort_by_key(|member| member.offset);
        Ok(members)
    }

    /// The members of a table that may have only the `known` keys, each under its known spelling.
    fn fields(&self, known: &[&'static str]) -> Result<Vec<(&'static str, Self)>, Error> {
        let mut fields = Vec::new();
        for member in self.members()? {
            let problem = match known.iter().find(|key| key.eq_ignore_ascii_case(member.key)) {
                Some(key) if fields.iter().all(|(earlier, _)| earlier != key) => {
                    fields.push((*key, member));
                    continue;
                }
                Some(_) => "is given twice. Keep one".to_owned(),
                None => {
                    let (guess, all) = (nearest(member.key, known).unwrap_or(&""), known.join(", "));
                    format!("is an unknown key. Did you mean `{guess}`? The keys here are {all}")
                }
            };
            return Err(member.locate(Error::custom(problem)));
        }
        Ok(fields)
    }
}

impl<'de> Deserializer<'de> for Item<'_> {
    type Error = Error;

    /// The recursion is safe, since the parser has bounded the document's depth.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let not_json = || Error::custom("is a number that JSON cannot hold");
        match self.value {
            DeValue::String(text) => visitor.visit_str(text),
            DeValue::Integer(integer) => match u64::from_str_radix(integer.as_str(), integer.radix()) {
                Ok(unsigned) => visitor.visit_u64(unsigned),
                Err(_) => visitor.visit_i64(
                    i64::from_str_radix(integer.as_str(), integer.radix()).map_err(|_| not_json())?,
                ),
            },
            DeValue::Float(float) => visitor.visit_f64(
                float.as_str().parse().ok().filter(|it: &f64| it.is_finite()).ok_or_else(not_json)?,
            ),
            DeValue::Boolean(flag) => visitor.visit_bool(*flag),
            DeValue::Datetime(time) => visitor.visit_string(time.to_string()),
            DeValue::Array(_) => self.deserialize_seq(visitor),
            DeValue::Table(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(
            self.value.as_bool().ok_or_else(|| Error::custom("must be true or false, without quotes"))?,
        )
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.value.as_str().ok_or_else(|| Error::custom("takes text in quotes"))?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let array =
            self.value.as_array().ok_or_else(|| Error::custom("must be a list in square brackets"))?;
        let elements =
            array.iter().map(|it| ("", Item { offset: it.span().start, value: it.get_ref(), ..self }));
        visitor.visit_seq(Items::new(elements.collect()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor
            .visit_map(Items::new(self.members()?.into_iter().map(|member| (member.key, member)).collect()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name == "Located" {
            let position = DeValue::String(self.position().into());
            return visitor.visit_seq(Items::new(vec![("", Item { value: &position, ..self }), ("", self)]));
        }
        visitor.visit_map(Items::new(self.fields(keys)?))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let written = self.value.as_str().unwrap_or_default().trim();
        match choices.iter().find(|choice| choice.eq_ignore_ascii_case(written)) {
            Some(choice) => visitor.visit_enum(choice.into_deserializer()),
            None => Err(Error::custom(format!("must be one of \"{}\"", choices.join("\", \"")))),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct
        identifier
    }
}

/// The members of a table or the elements of a list, each with the key that serde is given.
struct Items<'a>(std::iter::Peekable<std::vec::IntoIter<(&'a str, Item<'a>)>>);

impl<'a> Items<'a> {
    fn new(items: Vec<(&'a str, Item<'a>)>) -> Self {
        Self(items.into_iter().peekable())
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some((_, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(item).map(Some).map_err(|error| item.locate(error))
    }
}

impl<'de> de::MapAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some((key, item)) = self.0.peek() else { return Ok(None) };
        seed.deserialize(key.into_deserializer()).map(Some).map_err(|error| item.locate(error))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        de::SeqAccess::next_element_seed(self, seed)?.ok_or_else(|| Error::custom("has no value"))
    }
}

impl de::Error for Error {
    fn custom<T: Display>(problem: T) -> Self {
        Self { position: None, problem: problem.to_string() }
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("needs `{key}`"))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}.", self.position.as_deref().unwrap_or_default(), self.problem)
    }
}

impl std::error::Error for Error {}
