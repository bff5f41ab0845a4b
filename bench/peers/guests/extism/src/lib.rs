#[path = "../../message.rs"]
mod message;

use extism_pdk::{FnResult, plugin_fn};

#[plugin_fn]
pub fn echo(json: String) -> FnResult<String> {
    Ok(json)
}

#[plugin_fn]
pub fn rewrite(json: String) -> FnResult<String> {
    Ok(message::rewrite(&json)?)
}

#[plugin_fn]
pub fn reformat(json: String) -> FnResult<String> {
    Ok(message::reformat(&json)?)
}
