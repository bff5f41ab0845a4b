#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Message {
    id: u32,
    text: String,
}

#[toolcell_sdk::plugin]
mod rewrite {
    /// Gives its arguments back.
    #[tool(read_only)]
    fn rewrite(id: u32, text: String) -> Message {
        Message { id, text }
    }
}
