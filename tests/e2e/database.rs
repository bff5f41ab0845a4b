//! Everything that is stored. The tests run on SQLite, and `cargo xtask test --interop` repeats them on PostgreSQL.

mod delivery;
mod people;
mod recordings;
mod released;
mod store;
mod stored;
