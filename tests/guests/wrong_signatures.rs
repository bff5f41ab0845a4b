//! Types that the SDK must refuse in its own words.

struct Opaque;

#[toolcell_sdk::plugin]
mod wrong {
    /// Takes what cannot be read from JSON.
    #[tool]
    fn takes(value: Opaque) -> bool {
        true
    }

    /// Gives what cannot be written as JSON.
    #[tool]
    fn gives() -> Opaque {
        Opaque
    }
}
