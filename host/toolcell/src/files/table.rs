//! Walks a TOML document with keys in any letter case, and words each fault with its line.
//!
//! No message quotes a value, since a sidecar may hold something private by mistake.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use serde_json::{Map, Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toolcell_catalog::text::{clip, nearest, parse_duration, parse_size, size};

/// A table all of whose keys are known.
pub(crate) struct Table<'a>(Vec<Item<'a>>);

/// A value, and the key that it is blamed by.
#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    text: &'a str,
    key: &'a str,
    offset: usize,
    value: &'a DeValue<'a>,
}

pub(crate) fn parse(text: &str) -> Result<DeValue<'_>, String> {
    let table = DeTable::parse(text).map_err(|error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        format!("line {line}: it is not valid TOML: {}.", error.message())
    })?;
    Ok(DeValue::Table(table.into_inner()))
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<&Item<'a>> {
        self.0.iter().find(|item| item.key.eq_ignore_ascii_case(key))
    }

    /// Replaces a setting if the table has its key.
    pub fn set<T>(
        &self,
        key: &str,
        setting: &mut T,
        read: impl FnOnce(&Item<'a>) -> Result<T, String>,
    ) -> Result<(), String> {
        self.read(key, |item| read(item).map(|value| *setting = value)).map(drop)
    }

    pub fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Item<'a>) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        self.get(key).map(read).transpose()
    }
}

impl<'a> Item<'a> {
    pub fn root(text: &'a str, document: &'a DeValue<'a>) -> Self {
        Self { text, key: "", offset: 0, value: document }
    }

    pub fn key(&self) -> &'a str {
        self.key
    }

    /// `problem` completes a sentence about the key.
    pub fn fault(&self, problem: impl Display) -> String {
        format!("line {}: `{}` {problem}.", line_at(self.text, self.offset), clip(self.key, 100))
    }

    pub fn table(&self, known: &[&str]) -> Result<Table<'a>, String> {
        let mut table = Table(Vec::new());
        for member in self.members()? {
            if !known.iter().any(|key| key.eq_ignore_ascii_case(member.key)) {
                let (guess, all) = (nearest(member.key, known).unwrap_or(&""), known.join(", "));
                return Err(member
                    .fault(format!("is an unknown key. Did you mean `{guess}`? The keys here are {all}")));
            }
            if table.get(member.key).is_some() {
                return Err(member.fault("is given twice. Keep one"));
            }
            table.0.push(member);
        }
        Ok(table)
    }

    /// The members of a table with any keys, in the order of the file.
    pub fn members(&self) -> Result<Vec<Self>, String> {
        let table = self.value.as_table().ok_or_else(|| self.fault("must be a table"))?;
        let members = table.iter().map(|(key, value)| Self {
            key: key.get_ref(),
            offset: key.span().start,
            value: value.get_ref(),
            ..*self
        });
        let mut members: Vec<_> = members.collect();
        members.sort_by_key(|member| member.offset);
        Ok(members)
    }

    pub fn elements(&self) -> Result<Vec<Self>, String> {
        let array = self.value.as_array().ok_or_else(|| self.fault("must be a list in square brackets"))?;
        let element =
            |it: &'a Spanned<DeValue<'a>>| Self { offset: it.span().start, value: it.get_ref(), ..*self };
        Ok(array.iter().map(element).collect())
    }

    pub fn boolean(&self) -> Result<bool, String> {
        self.value.as_bool().ok_or_else(|| self.fault("must be true or false, without quotes"))
    }

    pub fn string(&self) -> Result<String, String> {
        self.value.as_str().map(str::to_owned).ok_or_else(|| self.fault("takes text in quotes"))
    }

    pub fn list<T>(&self, element: impl Fn(&Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        self.elements()?.iter().map(element).collect()
    }

    /// Text whose type's error completes a sentence about the key.
    pub fn parsed<T: FromStr<Err: Display>>(&self) -> Result<T, String> {
        self.string()?.parse().map_err(|why| self.fault(why))
    }

    pub fn number(&self, range: RangeInclusive<u64>) -> Result<u64, String> {
        self.scalar().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            self.fault(match range.into_inner() {
                (1, u64::MAX) => "must be a whole number above 0".to_owned(),
                (least, most) => format!("must be a whole number from {least} to {most}"),
            })
        })
    }

    pub fn size(&self, max: u64) -> Result<u64, String> {
        parse_size(&self.scalar(), max).map_err(|why| self.fault(why))
    }

    /// A size of at least `min`. A smaller one most likely lacks its unit.
    pub fn size_from(&self, min: u64, max: u64) -> Result<u64, String> {
        match self.size(max)? {
            bytes if bytes >= min => Ok(bytes),
            _ => {
                Err(self.fault(format!(r#"must be at least {}. Give it a unit, as in "512MiB""#, size(min))))
            }
        }
    }

    pub fn duration(&self, max: Duration) -> Result<Duration, String> {
        parse_duration(&self.scalar(), max).map_err(|why| self.fault(why))
    }

    /// A string or a number as text. Anything else is empty, which no parser accepts.
    pub fn scalar(&self) -> String {
        match self.json() {
            Ok(Value::String(text)) => text,
            Ok(Value::Number(number)) => number.to_string().trim_end_matches(".0").to_owned(),
            _ => String::new(),
        }
    }

    pub fn object(&self) -> Result<Map<String, Value>, String> {
        self.members()?.iter().map(|member| Ok((member.key.to_owned(), member.json()?))).collect()
    }

    /// The parser bounds the depth.
    fn json(&self) -> Result<Value, String> {
        let number =
            |number: Option<Number>| number.ok_or_else(|| self.fault("is a number that JSON cannot hold"));
        Ok(match self.value {
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Integer(it) => {
                number(i128::from_str_radix(it.as_str(), it.radix()).ok().and_then(Number::from_i128))?.into()
            }
            DeValue::Float(it) => number(it.as_str().parse().ok().and_then(Number::from_f64))?.into(),
            DeValue::Boolean(flag) => (*flag).into(),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Array(_) => self.elements()?.iter().map(Self::json).collect::<Result<_, _>>()?,
            DeValue::Table(_) => self.object()?.into(),
        })
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Key by key, the nearer winning.
pub(crate) fn merge(table: &mut Map<String, Value>, nearer: &Map<String, Value>) {
    for (key, value) in nearer {
        match (table.entry(key).or_insert(Value::Null), value) {
            (Value::Object(table), Value::Object(nearer)) => merge(table, nearer),
            (setting, value) => setting.clone_from(value),
        }
    }
}

/// A whole document. The error gives the line.
pub fn as_json(text: &str) -> Result<Value, String> {
    Item::root(text, &parse(text)?).json()
}
