//! Fuel for schema checks.
//!
//! No bound on a schema's shape makes every check cheap: a small recursive one can take exponential time
//! on a small value. So the validator reads the value through the types of `metered`, which charge for each
//! read. Once the budget is spent everything looks empty, the check soon ends, and its verdict is dropped.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::shape::Shape;

/// The meter takes this many steps from the budget at a time, and reads the clock only then.
const BATCH_STEPS: u64 = 4096;

/// What one check may use. A step is a few nanoseconds; the time catches work that is priced too low.
#[derive(Clone, Copy)]
pub(super) struct CheckBudget {
    steps: u64,
    time: Duration,
    stack: usize,
}

impl CheckBudget {
    pub const BRIEF: Self = Self { steps: 200_000, time: Duration::from_millis(2), stack: 128 << 10 };
    pub const FIRST_ERROR: Self = Self { steps: 2_000_000, ..Self::FULL };
    pub const FULL: Self = Self { steps: 100_000_000, time: Duration::from_secs(5), stack: 1 << 20 };
}

/// The steps that reading a value costs under one schema.
#[derive(Clone, Copy)]
pub(super) struct Prices {
    /// The price of entering a value, which covers the subschemas that never read it.
    value: u64,
    /// The price of 16 bytes of a string, which a pattern may go on to search.
    pub string: u64,
    /// The price of 16 bytes of a property name.
    pub name: u64,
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
    /// The steps left of the current batch. The rest are in `budget`.
    ready: Cell<u64>,
    budget: Cell<CheckBudget>,
    spent: Cell<bool>,
    since: Cell<Option<Instant>>,
    stack_base: Cell<usize>,
    prices: Cell<Prices>,
}

thread_local! {
    // The meter cannot be a field of the node, since the library creates nodes for property names without a parent.
    static METER: Meter = const {
        Meter {
            ready: Cell::new(0),
            budget: Cell::new(CheckBudget::BRIEF),
            spent: Cell::new(false),
            since: Cell::new(None),
            stack_base: Cell::new(0),
            prices: Cell::new(Prices { value: 1, string: 1, name: 1 }),
        }
    };
}

/// Runs a check, and returns its verdict if it stayed within `budget`.
pub(super) fn run<T>(budget: CheckBudget, prices: Prices, check: impl FnOnce() -> T) -> Option<T> {
    METER.with(|meter| {
        meter.ready.set(BATCH_STEPS);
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
            None => self.next_batch(steps),
        }
    }

    #[cold]
    fn next_batch(&self, steps: u64) -> bool {
        let (budget, now) = (self.budget.get(), Instant::now());
        let since = self.since.get().unwrap_or(now);
        self.since.set(Some(since));
        match budget.steps.checked_sub(steps + BATCH_STEPS - self.ready.get()) {
            Some(steps) if !self.spent.get() && now - since < budget.time => {
                self.budget.set(CheckBudget { steps, ..budget });
                self.ready.set(BATCH_STEPS);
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
pub(super) fn pay(steps: u64) -> bool {
    METER.with(|meter| meter.pay(steps))
}

#[inline]
pub(super) fn pay_for_bytes(bytes: usize, price: fn(Prices) -> u64) -> bool {
    METER.with(|meter| meter.pay(1 + bytes as u64 * price(meter.prices.get()) / 16))
}

#[inline]
pub(super) fn pay_to_enter() -> bool {
    METER.with(|meter| {
        let too_deep = meter.stack_base.get().abs_diff(stack_position()) > meter.budget.get().stack;
        if too_deep { meter.give_up() } else { meter.pay(meter.prices.get().value) }
    })
}
