//! A component of typed functions that take and return long lists.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

wit_bindgen::generate!({
    inline: "package acme:lists; world lists {
        export sum: func(numbers: list<u32>) -> u64;
        export ones: func(count: u32) -> list<u32>;
    }",
});

struct Lists;

impl Guest for Lists {
    fn sum(numbers: Vec<u32>) -> u64 {
        numbers.into_iter().map(u64::from).sum()
    }

    fn ones(count: u32) -> Vec<u32> {
        vec![1; count as usize]
    }
}

export!(Lists);
