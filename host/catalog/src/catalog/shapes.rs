//! A catalog's tools as JSON, in Toolcell's shape and in those of the model APIs.

use serde_json::{Value, json};

use crate::{Catalog, Tool};

impl Catalog {
    /// `[{"plugin", "operation", "name", "description", "parameters"}]`. The built-in tools, which are for
    /// models, are left out.
    pub fn to_json(&self) -> Value {
        self.tools().iter().filter(|tool| !tool.is_builtin()).map(Tool::to_json).collect()
    }

    /// The `tools` of a request to OpenAI's chat completions.
    pub fn openai_tools(&self) -> Value {
        self.render(|tool| {
            let parameters = tool.parameters().as_json();
            let function =
                json!({"name": tool.name(), "description": tool.description(), "parameters": parameters});
            json!({"type": "function", "function": function})
        })
    }

    /// The `tools` of a request to Anthropic's messages.
    pub fn anthropic_tools(&self) -> Value {
        self.render(|tool| {
            json!({"name": tool.name(), "description": tool.description(), "input_schema": tool.parameters().as_json()})
        })
    }

    fn render(&self, shape: impl Fn(&Tool) -> Value) -> Value {
        self.tools().iter().map(shape).collect()
    }
}
