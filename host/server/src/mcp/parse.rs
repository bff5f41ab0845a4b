//! Reads a tool call directly. rmcp tries each kind of message in turn, which costs more than most calls do.

use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage, JsonRpcVersion2_0,
    RequestId,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlainCall {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: Object,
}

/// Makes serde accept only an object for the parameters, and not a list too.
#[derive(Deserialize)]
struct Object {
    #[serde(flatten)]
    params: CallToolRequestParams,
}

/// Parses a message to the same value as rmcp would. Anything but a well-formed call is left to rmcp's own parser.
pub(super) fn parse(line: &[u8]) -> serde_json::Result<ClientJsonRpcMessage> {
    let call = if line.starts_with(b"{") { serde_json::from_slice(line).ok() } else { None };
    let Some(PlainCall { id, params: Object { mut params }, .. }) = call else {
        return serde_json::from_slice(line);
    };
    let meta = params.meta.take();
    let mut request = CallToolRequest::new(params);
    if let Some(meta) = meta {
        request.extensions.insert(meta);
    }
    Ok(ClientJsonRpcMessage::request(request.into(), id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_means_what_it_does_to_rmcp() {
        let call = |rest: &str| format!(r#"{{"jsonrpc":"2.0","method":"tools/call",{rest}}}"#);
        for line in [
            call(r#""id":7,"params":{"name":"a","arguments":{"n":1.5}}"#),
            call(r#""id":"7","params":{"name":"a","_meta":{"progressToken":1},"other":2}"#),
            call(r#""id":7,"params":{"name":"a","arguments":null}"#),
            call(r#""id":7,"params":{"name":"a"},"result":{}"#),
            call(r#""id":7,"params":{"name":"a"},"other":{}"#),
            call(r#""id":7,"params":[null,"a",{}]"#),
            call(r#""id":null,"params":{"name":"a"}"#),
            call(r#""params":{"name":"a"}"#),
            r#"["2.0","tools/call",7,{"name":"a"}]"#.to_owned(),
        ] {
            let shown = |message: serde_json::Result<ClientJsonRpcMessage>| {
                message.ok().map(|it| serde_json::to_value(it).unwrap())
            };
            assert_eq!(shown(parse(line.as_bytes())), shown(serde_json::from_str(&line)), "{line}");
        }
    }
}
