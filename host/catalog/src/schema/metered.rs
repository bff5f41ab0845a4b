//! JSON text as the validator reads it, paying the meter for each read.

use std::borrow::Cow;

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, JsonText, JsonTextNode, Node, NodeIdentity, Object};
use jsonschema_value::LazyInstance;
use serde_json::Value;

use super::meter::{pay, pay_for_bytes, pay_to_enter};

#[inline]
fn enter(node: JsonTextNode<'_>) -> Option<MeteredNode<'_>> {
    pay_to_enter().then_some(MeteredNode(node))
}

/// JSON text, read through the meter.
pub(super) struct Metered;

#[derive(Clone, Copy)]
pub(super) struct MeteredNode<'a>(pub JsonTextNode<'a>);

impl Json for Metered {
    type Node<'a> = MeteredNode<'a>;
    type PreparedKey = <JsonText as Json>::PreparedKey;
    type StringBuffer = <JsonText as Json>::StringBuffer;

    const KEYS_PER_LOOKUP: usize = JsonText::KEYS_PER_LOOKUP;
    const MEMBERS_PER_PROPERTY: usize = JsonText::MEMBERS_PER_PROPERTY;
    const ACYCLIC: bool = JsonText::ACYCLIC;

    fn prepare_key(key: &str) -> Self::PreparedKey {
        JsonText::prepare_key(key)
    }

    fn with_string_node<T>(
        buffer: &mut Self::StringBuffer,
        string: &str,
        f: impl FnOnce(MeteredNode<'_>) -> T,
    ) -> T {
        pay(string.len() as u64);
        JsonText::with_string_node(buffer, string, |node| f(MeteredNode(node)))
    }
}

impl MeteredNode<'_> {
    /// The length of this value's text.
    fn size(self) -> usize {
        match self.0.lazy_value() {
            LazyInstance::Deferred { bytes, .. } => bytes.len(),
            LazyInstance::Ready(_) => 0,
        }
    }

    fn pay_and_read<T>(self, read: impl FnOnce(&JsonTextNode<'_>) -> T) -> T {
        pay(1);
        read(&self.0)
    }
}

type TextObject<'a> = <JsonTextNode<'a> as Node<'a, JsonText>>::Object;
type TextArray<'a> = <JsonTextNode<'a> as Node<'a, JsonText>>::Array;

impl<'a> Node<'a, Metered> for MeteredNode<'a> {
    type Object = MeteredObject<'a>;
    type Array = MeteredArray<'a>;
    type Number = serde_json::Number;

    fn as_object(&self) -> Option<MeteredObject<'a>> {
        pay(1);
        self.0.as_object().map(MeteredObject)
    }

    fn as_array(&self) -> Option<MeteredArray<'a>> {
        pay(1);
        self.0.as_array().map(|items| MeteredArray { whole: *self, items })
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        if !self.is_string() {
            return None;
        }
        if pay_for_bytes(self.size(), |prices| prices.string) { self.0.as_string() } else { Some("".into()) }
    }

    fn as_number(&self) -> Option<serde_json::Number> {
        if !self.is_number() {
            return None;
        }
        if pay(self.size() as u64 / 4) { self.0.as_number() } else { Some(0.into()) }
    }

    fn as_boolean(&self) -> Option<bool> {
        self.pay_and_read(|node| node.as_boolean())
    }

    fn is_null(&self) -> bool {
        self.pay_and_read(|node| node.is_null())
    }

    fn is_number(&self) -> bool {
        self.pay_and_read(|node| node.is_number())
    }

    fn json_type(&self) -> JsonType {
        self.pay_and_read(|node| node.json_type())
    }

    fn string_length(&self) -> Option<u64> {
        if !self.is_string() {
            return None;
        }
        if pay_for_bytes(self.size(), |_| 2) { self.0.string_length() } else { Some(0) }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        let bytes = if expected.is_null() || expected.is_boolean() { 0 } else { self.size() };
        pay_for_bytes(bytes, |_| 1) && self.0.equals_value(expected)
    }

    fn to_value(&self) -> Cow<'a, Value> {
        if pay(1 + self.size() as u64) { self.0.to_value() } else { Cow::Owned(Value::Null) }
    }

    /// Returns `null`, since only errors ask for this, and they are never shown with their value.
    fn lazy_value(&self) -> LazyInstance<'a> {
        pay(16);
        LazyInstance::Ready(Cow::Owned(Value::Null))
    }

    fn identity(&self) -> Option<NodeIdentity> {
        self.0.identity()
    }
}

pub(super) struct MeteredObject<'a>(TextObject<'a>);

impl<'a> Object<'a, Metered> for MeteredObject<'a> {
    type Node = MeteredNode<'a>;
    type MemberName = Cow<'a, str>;
    type MembersIter = Members<'a>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, key: &String) -> Option<MeteredNode<'a>> {
        pay(1 + self.0.len() as u64).then(|| enter(self.0.get(key)?))?
    }

    fn members(&self) -> Members<'a> {
        Members(self.0.members())
    }
}

pub(super) struct Members<'a>(<TextObject<'a> as Object<'a, JsonText>>::MembersIter);

impl<'a> Iterator for Members<'a> {
    type Item = (Cow<'a, str>, MeteredNode<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let (name, value) = pay(1).then(|| self.0.next())??;
        pay_for_bytes(name.len(), |prices| prices.name).then_some((name, enter(value)?))
    }
}

pub(super) struct MeteredArray<'a> {
    whole: MeteredNode<'a>,
    items: TextArray<'a>,
}

impl<'a> Array<'a, Metered> for MeteredArray<'a> {
    type Node = MeteredNode<'a>;
    type ElementsIter = Elements<'a>;

    fn len(&self) -> usize {
        self.items.len()
    }

    fn elements(&self) -> Elements<'a> {
        Elements(self.items.elements())
    }

    fn is_unique(&self) -> bool {
        pay(4 * self.whole.size() as u64) && self.items.is_unique()
    }
}

pub(super) struct Elements<'a>(<TextArray<'a> as Array<'a, JsonText>>::ElementsIter);

impl<'a> Iterator for Elements<'a> {
    type Item = MeteredNode<'a>;

    fn next(&mut self) -> Option<MeteredNode<'a>> {
        enter(self.0.next()?)
    }
}
