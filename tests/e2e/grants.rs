//! What a plugin can do with each grant, and what it cannot do without.

mod egress;
mod files;
mod routes;
