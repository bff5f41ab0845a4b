//! Runs one statement at a time on PostgreSQL or MySQL, for code that is not trusted and on servers that are not.
//!
//! A [`Query`] is what a plugin asks. A [`Pool`] runs it on a [`Target`], in a transaction of its own and within
//! [`Bounds`], and returns the rows as JSON. Dropping that future cancels the statement in the database.
//!
//! The crate speaks both wire protocols itself. The general drivers open their own sockets, read defaults from the
//! host's files and variables, allocate whatever length a server announces, or cannot return a type that they do not know.
//!
//! Hosts use the `toolcell` crate. This one may change in any release.

mod address;
mod connection;
mod cursor;
mod error;
mod mysql;
mod parameter;
mod pool;
mod postgres;
mod query;
mod rows;
mod syntax;
mod transport;

pub use self::address::Address;
pub use self::connection::Access;
pub use self::error::{Error, ErrorKind};
pub use self::pool::Pool;
pub use self::query::{Bounds, Query};
pub use self::syntax::Engine;
pub use self::transport::Target;
