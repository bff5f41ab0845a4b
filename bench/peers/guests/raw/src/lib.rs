//! A Toolcell plugin that echoes without parsing, which the SDK never does. It has the SDK guest's schemas.

use self::exports::toolcell::plugin::operations::{Context, Failure, Guest, Output};

wit_bindgen::generate!({ path: "../../../../wit", world: "tool" });

const MESSAGE: &str = r#"{
    "type": "object",
    "properties": {"id": {"type": "integer", "minimum": 0, "maximum": 4294967295}, "text": {"type": "string"}},
    "required": ["id", "text"],
    "additionalProperties": false
}"#;

struct Raw;

impl Guest for Raw {
    fn describe() -> String {
        format!(r#"{{"operations": [{{"name": "echo", "parameters": {MESSAGE}, "result": {MESSAGE}}}]}}"#)
    }

    fn invoke(_: &Context, _: String, arguments: String) -> Result<Output, Failure> {
        Ok(Output { value: arguments, attachments: Vec::new() })
    }
}

export!(Raw);
