//! Translates a request to OpenAI's Responses API into a chat completion.

use serde_json::{Value, json};

use super::tools::{INPUT, SEARCH, Tools, flat_name};
use crate::proxy::dialect::conversation::{Conversation, Part};
use crate::proxy::dialect::{set_messages, shared_fields};
use crate::proxy::fields::Fields;
use crate::proxy::{ChatError, Object};

/// The request fields that refer to something that only OpenAI could have stored.
const STATEFUL: [&str; 3] = ["previous_response_id", "conversation", "prompt"];

pub(super) fn to_chat(body: &mut Fields, tools: &mut Tools) -> Result<Object, ChatError> {
    if let Some(key) = STATEFUL.into_iter().find(|key| body.has(key)) {
        return Err(body.invalid(
            key,
            "cannot be used, since the proxy stores nothing. Send the whole conversation in `input`.",
        ));
    }
    if body.optional("background")? == Some(true) {
        return Err(
            body.invalid("background", "cannot be used, since the proxy stores nothing. Ask for a stream.")
        );
    }
    let mut chat = shared_fields(body)?;
    if let Some(is_parallel) = body.optional::<bool>("parallel_tool_calls")? {
        chat.insert("parallel_tool_calls".into(), is_parallel.into());
    }
    tools.declare(body.objects("tools")?)?;
    set_messages(&mut chat, messages(body, tools)?, false);
    chat.insert("tools".into(), tools.take_functions());
    if let Some(choice) = tool_choice(body)? {
        chat.insert("tool_choice".into(), choice);
    }
    if let Some(limit) = body.optional::<u64>("max_output_tokens")? {
        chat.insert("max_tokens".into(), limit.into());
    }
    if let Some(mut reasoning) = body.object("reasoning")?
        && let Some(effort) = reasoning.optional::<String>("effort")?
    {
        chat.insert("reasoning_effort".into(), effort.into());
    }
    if let Some(mut text) = body.object("text")?
        && let Some(mut format) = text.object("format")?
    {
        let format = match &*format.required::<String>("type")? {
            "json_schema" => json!({"type": "json_schema", "json_schema": format.rest}),
            other => json!({"type": other}),
        };
        chat.insert("response_format".into(), format);
    }
    Ok(chat)
}

fn messages(body: &mut Fields, tools: &mut Tools) -> Result<Value, ChatError> {
    let mut conversation = Conversation::default();
    if let Some(instructions) = body.optional("instructions")? {
        conversation.add_system(Part::Text(instructions));
    }
    match body.rest.get("input") {
        Some(Value::String(_)) => conversation.add_user(Part::Text(body.required("input")?)),
        None | Some(Value::Null) => return Err(body.invalid("input", "is missing")),
        Some(Value::Array(items)) if items.is_empty() => {
            return Err(body.invalid("input", "must have at least one item"));
        }
        Some(_) => {
            for item in body.objects("input")? {
                add_item(&mut conversation, tools, item)?;
            }
        }
    }
    Ok(conversation.into_messages())
}

fn add_item(conversation: &mut Conversation, tools: &mut Tools, mut item: Fields) -> Result<(), ChatError> {
    match item.optional::<String>("type")?.as_deref().unwrap_or("message") {
        "message" => add_message(conversation, item)?,
        "reasoning" => {
            let whole = item.objects("content")?;
            for mut part in if whole.is_empty() { item.objects("summary")? } else { whole } {
                conversation.add_reasoning(part.required("text")?);
            }
        }
        "function_call" => {
            conversation.add_call(item.required("call_id")?, name_of(&mut item)?, item.required("arguments")?)
        }
        "custom_tool_call" => {
            let arguments = json!({INPUT: item.required::<String>("input")?}).to_string();
            conversation.add_call(item.required("call_id")?, name_of(&mut item)?, arguments);
        }
        "function_call_output" | "custom_tool_call_output" => {
            let parts = item.parts("output", "input_text")?.into_iter().map(part);
            let parts: Vec<Part> = parts.collect::<Result<_, _>>()?;
            match item.optional("call_id")? {
                Some(call_id) => conversation.add_result(call_id, parts),
                // Codex hands a task to another of its agents this way.
                None if item.has("name") => parts.into_iter().for_each(|part| conversation.add_user(part)),
                None => return Err(item.invalid("call_id", "is missing")),
            }
        }
        "tool_search_call" => {
            if let Some(call_id) = item.optional("call_id")? {
                conversation.add_call(
                    call_id,
                    SEARCH.to_owned(),
                    item.required::<Value>("arguments")?.to_string(),
                );
            }
        }
        "tool_search_output" | "additional_tools" => {
            let found = format!(
                "These tools can now be called: {}",
                tools.add_later(item.objects("tools")?)?.join(", ")
            );
            if let Some(call_id) = item.optional("call_id")? {
                conversation.add_result(call_id, vec![Part::Text(found)]);
            }
        }
        // Codex's agents message each other with this item. It is encrypted only if the provider is OpenAI.
        "agent_message" => {
            for mut written in item.parts("content", "input_text")? {
                let text = written.optional("encrypted_content")?;
                conversation.add_user(text.map_or_else(|| part(written), |text| Ok(Part::Text(text)))?);
            }
        }
        // A conversation that began with OpenAI may have these, and they have no result to show.
        "web_search_call" | "image_generation_call" => {}
        other => {
            let supported = "messages, reasoning, and the calls and outputs of function and custom tools";
            return Err(item.unsupported("type", other, supported));
        }
    }
    Ok(())
}

fn add_message(conversation: &mut Conversation, mut message: Fields) -> Result<(), ChatError> {
    let role: String = message.required("role")?;
    if !matches!(&*role, "user" | "assistant" | "system" | "developer") {
        return Err(message.invalid("role", r#"must be "user", "assistant", "system" or "developer""#));
    }
    if !message.has("content") {
        return Err(message.invalid("content", "is missing"));
    }
    for written in message.parts("content", "input_text")? {
        match (&*role, part(written)?) {
            ("assistant", Part::Text(text)) => conversation.add_assistant(text),
            ("system" | "developer", part) => conversation.add_system(part),
            (_, part) => conversation.add_user(part),
        }
    }
    Ok(())
}

fn part(mut part: Fields) -> Result<Part, ChatError> {
    if let Some(key) = ["file_id", "file_url"].into_iter().find(|key| part.has(key)) {
        return Err(
            part.invalid(key, "cannot be used, since the proxy fetches no files. Send the file's data.")
        );
    }
    match &*part.required::<String>("type")? {
        "input_text" | "output_text" => part.required("text").map(Part::Text),
        "refusal" => part.required("refusal").map(Part::Text),
        "input_image" => part.required("image_url").map(Part::image),
        "input_file" => Ok(Part::file(part.optional("filename")?, part.required("file_data")?)),
        other => Err(part.unsupported("type", other, "input_text, output_text, input_image and input_file")),
    }
}

fn name_of(call: &mut Fields) -> Result<String, ChatError> {
    Ok(flat_name(call.optional::<String>("namespace")?.as_deref(), &call.required::<String>("name")?))
}

fn tool_choice(body: &mut Fields) -> Result<Option<Value>, ChatError> {
    if body.rest.get("tool_choice").is_some_and(Value::is_string) {
        return body.optional("tool_choice");
    }
    let Some(mut choice) = body.object("tool_choice")? else { return Ok(None) };
    let named = |tool: &mut Fields| {
        Ok::<_, ChatError>(json!({"type": "function", "function": {"name": name_of(tool)?}}))
    };
    match &*choice.required::<String>("type")? {
        "function" | "custom" => named(&mut choice).map(Some),
        "allowed_tools" => {
            let tools = choice.objects("tools")?.iter_mut().map(named).collect::<Result<Value, _>>()?;
            let allowed = json!({"mode": choice.required::<String>("mode")?, "tools": tools});
            Ok(Some(json!({"type": "allowed_tools", "allowed_tools": allowed})))
        }
        other => Err(choice.unsupported("type", other, "function, custom and allowed_tools")),
    }
}
