//! Makes calls and requests side by side.

use toolcell_sdk::{Context, Result, Value, json, plugin};

#[plugin]
mod fan {
    /// Starts a call for each of the arguments, and gives each result, or its error's kind.
    #[tool]
    fn all(context: &Context, tool: &str, each: Vec<Value>) -> Vec<Value> {
        let mut calls = context.calls();
        each.iter().for_each(|arguments| _ = calls.start(tool, arguments));
        calls
            .wait_all()
            .into_iter()
            .map(|answer| answer.unwrap_or_else(|error| json!(error.kind())))
            .collect()
    }

    /// Gives the index of the call that ends first, and cancels the others.
    #[tool]
    fn first(context: &Context, calls: Vec<(String, Value)>) -> Option<usize> {
        let mut started = context.calls();
        calls.iter().for_each(|(tool, arguments)| _ = started.start(tool, arguments));
        started.wait_any::<Value>().map(|(index, _)| index)
    }

    /// Starts a call, and makes the same one again while that runs.
    #[tool]
    fn both(context: &Context, tool: &str, arguments: Value) -> Result<Vec<Value>> {
        let mut calls = context.calls();
        calls.start(tool, &arguments);
        [context.call(tool, &arguments)].into_iter().chain(calls.wait_all()).collect()
    }

    /// Starts a call, and then computes for ever without waiting for it.
    #[tool]
    fn neglect(context: &Context, tool: &str) {
        let mut calls = context.calls();
        calls.start(tool, json!({}));
        loop {
            std::hint::black_box(&calls);
        }
    }

    /// Gives the text at each URL, or its error.
    #[tool]
    fn get_all(context: &Context, urls: Vec<String>) -> Vec<String> {
        let http = context.http();
        let text = |reply: Result<toolcell_sdk::http::Response>| reply.map(|reply| reply.text());
        let replies = http.send_all(urls.iter().map(|url| http.get(url))).into_iter();
        replies.map(|reply| text(reply).unwrap_or_else(|error| error.to_string())).collect()
    }
}
