//! A component of a world of its own, which knows nothing of Toolcell.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use self::exports::acme::shop::orders::{self, Cart, Extras, Line, Payment, Refusal, Speed};
use self::exports::acme::shop::stock;
use self::wasi::config::{runtime, store};

wit_bindgen::generate!({ path: "typed.wit", generate_all });
export!(Shop);

static CALLS: AtomicU32 = AtomicU32::new(0);

struct Shop;

impl Guest for Shop {
    fn reverse(data: Vec<u8>) -> Vec<u8> {
        data.into_iter().rev().collect()
    }

    fn zeros(count: u32) -> Vec<u8> {
        vec![0; count as usize]
    }

    fn divide(a: f64, b: f64) -> f64 {
        a / b
    }

    fn setting(key: String) -> Result<String, String> {
        assert_eq!(store::get(&key).unwrap(), runtime::get(&key).unwrap());
        store::get(&key).unwrap().ok_or(format!("{key} is not set"))
    }

    fn read_file(path: String) -> Result<String, String> {
        std::fs::read_to_string(path).map_err(|error| error.to_string())
    }

    fn count() -> u32 {
        CALLS.fetch_add(1, Relaxed) + 1
    }

    fn spin() {
        loop {
            std::hint::black_box(());
        }
    }

    fn check(passes: bool) -> Result<(), ()> {
        passes.then_some(()).ok_or(())
    }
}

impl orders::Guest for Shop {
    type Cart = Self;

    fn total(lines: Vec<Line>) -> Result<u64, Refusal> {
        let total = lines.iter().try_fold(0_u64, |total, line| total.checked_add(line.unit_price));
        total.ok_or(Refusal { code: 7, reason: "too dear".into() })
    }

    fn spell(
        speed: Speed,
        extras: Extras,
        payment: Payment,
        pair: (char, i64),
        tip: Option<Option<f32>>,
    ) -> String {
        format!("{speed:?} {} {payment:?} {pair:?} {tip:?}", extras.bits())
    }

    fn open() -> Cart {
        Cart::new(Self)
    }

    fn name() -> String {
        "orders".into()
    }
}

impl orders::GuestCart for Shop {
    fn new() -> Self {
        Self
    }
}

impl stock::Guest for Shop {
    fn name() -> String {
        "stock".into()
    }
}
