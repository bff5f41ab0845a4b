//! A plugin that calls a function of its host. The `own_source` example of the `toolcell` crate runs it.

use toolcell_sdk::{Context, Result, json, plugin};

#[derive(serde::Deserialize)]
struct Customer {
    name: String,
}

#[plugin(calls = ["crm__lookup"])]
mod greeter {
    /// Writes a greeting for a customer.
    #[tool(read_only)]
    fn greet(
        context: &Context,
        /// The customer's id.
        customer: u64,
    ) -> Result<String> {
        let Customer { name } = context.call("crm__lookup", json!({"id": customer}))?;
        Ok(format!("Dear {name}, greetings from {}.", context.tenant()))
    }
}
