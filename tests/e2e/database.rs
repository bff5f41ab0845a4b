//! Everything that is stored. These run on SQLite, and `cargo xtask test --interop` runs them again on PostgreSQL.

mod delivery;
mod released;
mod store;
mod stored;
