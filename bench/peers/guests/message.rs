//! What the SDK does for its guest: read a message from JSON, and write it back.

#[derive(serde::Deserialize, serde::Serialize)]
struct Message {
    id: u32,
    text: String,
}

pub fn rewrite(json: &str) -> serde_json::Result<String> {
    serde_json::to_string(&serde_json::from_str::<Message>(json)?)
}

/// Parses JSON of any shape, and writes it back.
pub fn reformat(json: &str) -> serde_json::Result<String> {
    serde_json::to_string(&serde_json::from_str::<serde_json::Value>(json)?)
}
