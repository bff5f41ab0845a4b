//! Fuel for schema checks.
//!
//! No bound on a schema's shape makes every check cheap: a small recursive one can take exponential time
//! on a small value. So the validator reads the value through these types, which charge for each look.
//! Once the budget is spent everything looks empty, the check soon ends, and its verdict is dropped.

use std::borrow::Cow;
use std::cell::Cell;
use std::time::{Duration, Instant};

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, JsonText, JsonTextNode, Node, NodeIdentity, Object};
use jsonschema_value::LazyInstance;
use serde_json::Value;

use super::shape::Shape;

/// Steps between two looks at the clock.
const INSTALMENT: u64 = 4096;

/// What one check may use. A step is a few nanoseconds; the time catches work that is priced too low.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    steps: u64,
    time: Duration,
    stack: usize,
}

impl Budget {
    pub const BRIEF: Self = Self { steps: 200_000, time: Duration::from_millis(2), stack: 128 << 10 };
    pub const FIRST_FAULT: Self = Self { steps: 2_000_000, ..Self::FULL };
    pub const FULL: Self = Self { steps: 100_000_000, time: Duration::from_secs(5), stack: 1 << 20 };
}

#[derive(Clone, Copy)]
pub(super) struct Prices {
    /// For entering a value, which covers the subschemas that never look at it.
    value: u64,
    /// For 16 bytes of a string and of a property name, which a pattern may go on to search.
    string: u64,
    name: u64,
}

impl Prices {
    pub fn of(shape: &Shape) -> Self {
        Self {
            value: 1 + shape.per_value / 16,
            string: 1 + shape.value_states.min(1 << 20),
            name: 1 + shape.name_states.min(1 << 20),
        }
    }
}

struct Meter {
    /// What is left of the current instalment. The rest is in `budget`.
    ready: Cell<u64>,
    budget: Cell<Budget>,
    spent: Cell<bool>,
    since: Cell<Option<Instant>>,
    stack_base: Cell<usize>,
    prices: Cell<Prices>,
}

thread_local! {
    // Not a field of the node: the library makes nodes for property names out of nothing.
    static METER: Meter = const {
        Meter {
            ready: Cell::new(0),
            budget: Cell::new(Budget::BRIEF),
            spent: Cell::new(false),
            since: Cell::new(None),
            stack_base: Cell::new(0),
            prices: Cell::new(Prices { value: 1, string: 1, name: 1 }),
        }
    };
}

/// Runs a check, and gives its verdict if it stayed within `budget`.
pub(super) fn run<T>(budget: Budget, prices: Prices, check: impl FnOnce() -> T) -> Option<T> {
    METER.with(|meter| {
        meter.ready.set(INSTALMENT);
        meter.budget.set(budget);
        meter.spent.set(false);
        meter.since.set(None);
        meter.stack_base.set(stack_position());
        meter.prices.set(prices);
        let verdict = check();
        (!meter.spent.get()).then_some(verdict)
    })
}

impl Meter {
    #[inline]
    fn pay(&self, steps: u64) -> bool {
        match self.ready.get().checked_sub(steps) {
            Some(left) => {
                self.ready.set(left);
                true
            }
            None => self.draw(steps),
        }
    }

    #[cold]
    fn draw(&self, steps: u64) -> bool {
        let (budget, now) = (self.budget.get(), Instant::now());
        let since = self.since.get().unwrap_or(now);
        self.since.set(Some(since));
        match budget.steps.checked_sub(steps + INSTALMENT - self.ready.get()) {
            Some(steps) if !self.spent.get() && now - since < budget.time => {
                self.budget.set(Budget { steps, ..budget });
                self.ready.set(INSTALMENT);
                true
            }
            _ => self.give_up(),
        }
    }

    fn give_up(&self) -> bool {
        self.ready.set(0);
        self.spent.set(true);
        false
    }
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(&marker).addr()
}

#[inline]
fn pay(steps: u64) -> bool {
    METER.with(|meter| meter.pay(steps))
}

#[inline]
fn pay_for_bytes(bytes: usize, price: fn(Prices) -> u64) -> bool {
    METER.with(|meter| meter.pay(1 + bytes as u64 * price(meter.prices.get()) / 16))
}

#[inline]
fn enter(node: JsonTextNode<'_>) -> Option<MeteredNode<'_>> {
    METER.with(|meter| {
        let too_deep = meter.stack_base.get().abs_diff(stack_position()) > meter.budget.get().stack;
        let paid = if too_deep { meter.give_up() } else { meter.pay(meter.prices.get().value) };
        paid.then_some(MeteredNode(node))
    })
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

    fn look<T>(self, read: impl FnOnce(&JsonTextNode<'_>) -> T) -> T {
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
        self.look(|node| node.as_boolean())
    }

    fn is_null(&self) -> bool {
        self.look(|node| node.is_null())
    }

    fn is_number(&self) -> bool {
        self.look(|node| node.is_number())
    }

    fn json_type(&self) -> JsonType {
        self.look(|node| node.json_type())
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

    /// Only errors ask for this, and they are never shown with their value.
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
