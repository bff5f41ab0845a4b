use toolcell_sdk::Value;

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Message {
    id: u32,
    text: String,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Document {
    items: Value,
}

#[toolcell_sdk::plugin]
mod rewrite {
    /// Gives its arguments back.
    #[tool(read_only)]
    fn rewrite(id: u32, text: String) -> Message {
        Message { id, text }
    }

    /// Likewise, with a schema that says nothing of the items.
    #[tool(read_only)]
    fn reformat(items: Value) -> Document {
        Document { items }
    }
}
