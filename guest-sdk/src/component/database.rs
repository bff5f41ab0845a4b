//! The database client's call to the host.

use super::Host;

wit_bindgen::generate!({ path: "wit", world: "database-imports" });

impl Host<'_> {
    pub fn query(&self, database: &str, request: &str) -> Result<String, String> {
        toolcell::plugin::databases::query(database, request)
    }
}
