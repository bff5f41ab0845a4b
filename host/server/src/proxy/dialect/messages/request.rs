//! Translates a request to Anthropic's Messages API into a chat completion.

use serde_json::{Value, json};

use crate::proxy::dialect::conversation::{Conversation, Part, function};
use crate::proxy::dialect::{set_messages, shared_fields};
use crate::proxy::fields::Fields;
use crate::proxy::{ChatError, Object, object};

/// Claude Code starts its system prompt with a line that differs in each request, and would defeat a server's cache.
const BILLING_LINE: &str = "x-anthropic-billing-header:";

pub(super) fn to_chat(mut body: Fields) -> Result<Object, ChatError> {
    let mut chat = shared_fields(&mut body)?;
    set_messages(&mut chat, messages(&mut body)?, true);
    let tools = body.objects("tools")?.into_iter().map(tool);
    chat.insert("tools".into(), tools.collect::<Result<_, _>>()?);
    if let Some(mut choice) = body.object("tool_choice")? {
        chat.insert("tool_choice".into(), tool_choice(&mut choice)?);
        if let Some(is_serial) = choice.optional::<bool>("disable_parallel_tool_use")? {
            chat.insert("parallel_tool_calls".into(), (!is_serial).into());
        }
    }
    if let Some(words) = body.optional::<Vec<String>>("stop_sequences")? {
        chat.insert("stop".into(), words.into());
    }
    // Only `disabled` is passed on, since clients turn thinking on whether or not the model can think.
    if body.object("thinking")?.is_some_and(|it| it.rest.get("type").is_some_and(|it| it == "disabled")) {
        let mut switches =
            object(json!({"enable_thinking": false, "thinking": false, "thinking_mode": "disabled"}));
        switches.extend(chat.shift_remove("chat_template_kwargs").map(object).unwrap_or_default());
        chat.insert("chat_template_kwargs".into(), switches.into());
    }
    let format = match body.object("output_config")? {
        Some(mut config) => config.object("format")?,
        None => None,
    };
    if let Some(mut format) = format.or(body.object("output_format")?) {
        let schema = json!({"name": "answer", "schema": format.required::<Object>("schema")?});
        chat.insert("response_format".into(), json!({"type": "json_schema", "json_schema": schema}));
    }
    Ok(chat)
}

fn messages(body: &mut Fields) -> Result<Value, ChatError> {
    let mut conversation = Conversation::default();
    for mut block in body.parts("system", "text")? {
        let text: String = block.required("text")?;
        if !text.starts_with(BILLING_LINE) || text.trim_end().contains('\n') {
            conversation.add_system(Part::Text(text));
        }
    }
    let messages = body.objects("messages")?;
    if messages.is_empty() {
        return Err(body.invalid("messages", "must have at least one message"));
    }
    for mut message in messages {
        let role: String = message.required("role")?;
        if !matches!(&*role, "user" | "assistant" | "system") {
            return Err(message.invalid("role", r#"must be "user" or "assistant""#));
        }
        if !message.has("content") {
            return Err(message.invalid("content", "is missing"));
        }
        for block in message.parts("content", "text")? {
            add_block(&mut conversation, &role, block)?;
        }
    }
    Ok(conversation.into_messages())
}

fn add_block(conversation: &mut Conversation, role: &str, mut block: Fields) -> Result<(), ChatError> {
    let kind: String = block.required("type")?;
    match (role, &*kind) {
        ("assistant", "text") => conversation.add_assistant(block.required("text")?),
        ("assistant", "thinking") => conversation.add_reasoning(block.required("thinking")?),
        // Only Anthropic can read redacted thinking.
        ("assistant", "redacted_thinking") => {}
        ("assistant", "tool_use") => {
            let input = Value::Object(block.required("input")?).to_string();
            conversation.add_call(block.required("id")?, block.required("name")?, input);
        }
        ("assistant", _) => return Err(block.unsupported("type", &kind, "text, thinking and tool_use")),
        ("user", "tool_result") => {
            let mut parts = Vec::new();
            if block.optional("is_error")? == Some(true) {
                parts.push(Part::Text("The call failed.".to_owned()));
            }
            for mut inner in block.parts("content", "text")? {
                parts.push(part(&inner.required::<String>("type")?, inner)?);
            }
            conversation.add_result(block.required("tool_use_id")?, parts);
        }
        ("user", _) => conversation.add_user(part(&kind, block)?),
        _ => conversation.add_system(part(&kind, block)?),
    }
    Ok(())
}

fn part(kind: &str, mut block: Fields) -> Result<Part, ChatError> {
    match kind {
        "text" => return block.required("text").map(Part::Text),
        "tool_reference" => {
            return Ok(Part::Text(format!(
                "The tool {} can be called.",
                block.required::<String>("tool_name")?
            )));
        }
        "image" | "document" => {}
        _ => return Err(block.unsupported("type", kind, "text, image, document and tool_result")),
    }
    let mut source = block.object("source")?.ok_or_else(|| block.invalid("source", "is missing"))?;
    let data_url = |source: &mut Fields| -> Result<String, ChatError> {
        let media_type: String = source.required("media_type")?;
        let data: String = source.required("data")?;
        Ok(format!("data:{media_type};base64,{data}"))
    };
    match (kind, &*source.required::<String>("type")?) {
        ("image", "base64") => data_url(&mut source).map(Part::image),
        ("image", "url") => source.required("url").map(Part::image),
        ("document", "base64") => Ok(Part::file(block.optional("title")?, data_url(&mut source)?)),
        ("document", "text") => source.required("data").map(Part::Text),
        (_, other) => Err(source.unsupported("type", other, "base64, an image's url and a document's text")),
    }
}

fn tool(mut tool: Fields) -> Result<Value, ChatError> {
    if let Some(kind) = tool.optional::<String>("type")?.filter(|it| it != "custom") {
        return Err(tool.unsupported("type", &kind, "only tools that have an `input_schema`"));
    }
    let name: String = tool.required("name")?;
    let schema: Object = tool.required("input_schema")?;
    Ok(function(&name, tool.optional("description")?, Some(schema.into())))
}

fn tool_choice(choice: &mut Fields) -> Result<Value, ChatError> {
    match &*choice.required::<String>("type")? {
        same @ ("auto" | "none") => Ok(same.into()),
        "any" => Ok("required".into()),
        "tool" => Ok(json!({"type": "function", "function": {"name": choice.required::<String>("name")?}})),
        _ => Err(choice.invalid("type", r#"must be "auto", "any", "tool" or "none""#)),
    }
}
