//! A catalog's tools as JSON, in Toolcell's shape and in those of the model APIs.

use serde_json::{Value, json};

use crate::call::{Catalog, Tool};
use crate::schema;

impl Catalog {
    /// Lists the tools as [`Tool::to_json`] describes them. The built-in tools, which are for models, are left out.
    pub fn to_json(&self) -> Value {
        self.tools().iter().filter(|tool| !tool.is_builtin()).map(Tool::to_json).collect()
    }

    /// Returns the `tools` of a request to OpenAI's Chat Completions API.
    pub fn openai_tools(&self) -> Value {
        self.render(|tool| openai_tool(tool, tool.parameters().for_clients()))
    }

    /// Like [`openai_tools`](Self::openai_tools), for strict mode, in which a model writes `null` for a parameter
    /// that it leaves out. A tool that strict mode cannot describe, such as one that takes any JSON, has `"strict":
    /// false`.
    pub fn openai_strict_tools(&self) -> Value {
        self.render(|tool| {
            let strict = schema::strict(tool.parameters().as_json());
            let is_strict = strict.is_some();
            let mut shown = openai_tool(tool, strict.unwrap_or_else(|| tool.parameters().for_clients()));
            shown["function"]["strict"] = is_strict.into();
            shown
        })
    }

    /// Returns the `tools` of a request to OpenAI's Responses API.
    pub fn openai_responses_tools(&self) -> Value {
        self.render(|tool| {
            let (name, description, parameters) = (tool.name(), tool.description(), tool.parameters().for_clients());
            // Unless it is told otherwise, that API makes every parameter a required one.
            json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
        })
    }

    /// Returns the `tools` of a request to Anthropic's Messages API.
    pub fn anthropic_tools(&self) -> Value {
        self.render(|tool| {
            json!({"name": tool.name(), "description": tool.description(), "input_schema": tool.parameters().for_clients()})
        })
    }

    fn render(&self, shape: impl Fn(&Tool) -> Value) -> Value {
        self.tools().iter().map(shape).collect()
    }
}

fn openai_tool(tool: &Tool, parameters: Value) -> Value {
    let function = json!({"name": tool.name(), "description": tool.description(), "parameters": parameters});
    json!({"type": "function", "function": function})
}
