//! JSON values, with jq's order and equality. A clone shares its contents, and a change copies only what is shared.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::ops::Deref;
use std::rc::Rc;

use foldhash::fast::FixedState;
use indexmap::IndexMap;

use crate::error::{Result, Stop};
use crate::json;
use crate::number::Number;

/// The longest JSON that an error message quotes whole, in bytes.
const QUOTED_BYTES: usize = 29;

pub type Members = IndexMap<Text, Value, FixedState>;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(Text),
    Array(Rc<Vec<Value>>),
    Object(Rc<Members>),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Rc<String>);

impl Text {
    pub fn push_str(&mut self, more: &str) {
        Rc::make_mut(&mut self.0).push_str(more);
    }
}

impl Value {
    pub fn object<const N: usize>(members: [(&str, Value); N]) -> Self {
        members.into_iter().map(|(key, value)| (key.into(), value)).collect::<Members>().into()
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    /// The position of the value's type in the sort order. `false` and `true` count as two types.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(truth) => 1 + u8::from(*truth),
            Self::Number(_) => 3,
            Self::String(_) => 4,
            Self::Array(_) => 5,
            Self::Object(_) => 6,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_truthy(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number.to_f64()) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Value]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The value as `tostring` returns it.
    pub fn into_text(self) -> Text {
        if let Self::String(text) = self { text } else { json::to_string(&self).into() }
    }

    pub fn into_key(self) -> Result<Text> {
        match self {
            Self::String(text) => Ok(text),
            _ => Err(Stop::error(format!("Cannot use {} as object key", self.describe()))),
        }
    }

    /// The values that `.[]` iterates over.
    pub fn into_elements(self) -> Result<Vec<Value>> {
        match self {
            Self::Array(items) => Ok(Rc::unwrap_or_clone(items)),
            Self::Object(members) => Ok(members.values().cloned().collect()),
            _ => Err(Stop::not_iterable(&self)),
        }
    }

    /// The type and the start of the value, for an error message.
    pub fn describe(&self) -> String {
        format!("{} ({})", self.type_name(), self.excerpt())
    }

    pub fn excerpt(&self) -> String {
        let text = json::to_prefix(self, QUOTED_BYTES + 1);
        if text.len() <= QUOTED_BYTES {
            return text;
        }
        let ending = match self {
            Self::String(_) => "...\"",
            Self::Array(_) => "...]",
            Self::Object(_) => "...}",
            _ => "...",
        };
        [&text[..text.floor_char_boundary(QUOTED_BYTES - ending.len())], ending].concat()
    }

    /// Whether this value is the same instance as `other`, and not merely equal to it.
    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => left.is_identical(right),
            (Self::String(left), Self::String(right)) => Rc::ptr_eq(&left.0, &right.0),
            (Self::Array(left), Self::Array(right)) => Rc::ptr_eq(left, right),
            (Self::Object(left), Self::Object(right)) => Rc::ptr_eq(left, right),
            _ => self.rank() == other.rank(),
        }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => left.compare(right),
            (Self::String(left), Self::String(right)) => left.cmp(right),
            (Self::Array(left), Self::Array(right)) => {
                first_difference(left.iter().zip(right.iter())).then(left.len().cmp(&right.len()))
            }
            (Self::Object(left), Self::Object(right)) => {
                let keys = sorted_keys(left);
                keys.cmp(&sorted_keys(right))
                    .then_with(|| first_difference(keys.iter().map(|key| (&left[*key], &right[*key]))))
            }
            _ => self.rank().cmp(&other.rank()),
        }
    }

    /// The order for sorting. [`Self::compare`] puts NaN below itself, which would upset a stable sort.
    pub fn sort_order(&self, other: &Self) -> Ordering {
        other.compare(self).reverse()
    }
}

fn first_difference<'a>(pairs: impl Iterator<Item = (&'a Value, &'a Value)>) -> Ordering {
    pairs
        .map(|(left, right)| left.compare(right))
        .find(|ordering| ordering.is_ne())
        .unwrap_or(Ordering::Equal)
}

pub fn sorted_keys(members: &Members) -> Vec<&Text> {
    let mut keys: Vec<_> = members.keys().collect();
    keys.sort_unstable();
    keys
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::String(left), Self::String(right)) => left == right,
            (Self::Array(left), Self::Array(right)) => Rc::ptr_eq(left, right) || left == right,
            (Self::Object(left), Self::Object(right)) => Rc::ptr_eq(left, right) || left == right,
            _ => self.compare(other).is_eq(),
        }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

macro_rules! conversions {
    ($($from:ty => $to:ty: |$it:ident| $body:expr;)*) => {$(
        impl From<$from> for $to {
            fn from($it: $from) -> Self {
                $body
            }
        }
    )*};
}

conversions! {
    String => Text: |text| Self(Rc::new(text));
    &str => Text: |text| text.to_owned().into();
    Text => Value: |text| Self::String(text);
    String => Value: |text| Self::String(text.into());
    &str => Value: |text| Self::String(text.into());
    bool => Value: |truth| Self::Bool(truth);
    f64 => Value: |float| Self::Number(Number::Computed(float));
    usize => Value: |count| (count as f64).into();
    Vec<Value> => Value: |items| Self::Array(Rc::new(items));
    Members => Value: |members| Self::Object(Rc::new(members));
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<_>>().into()
    }
}
