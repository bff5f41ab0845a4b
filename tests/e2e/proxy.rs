//! The chat proxy, between a real client and a scripted model.

mod agent;
mod answers;
mod faults;
mod messages;
mod parsed;
mod responses;
mod retries;
mod settings;

use serde_json::{Value, json};

use crate::support::guard::tools;
use crate::support::model::{Answer, Model};
use crate::support::{Folder, Reply, Server};

const CHAT: &str = "/v1/chat/completions";
const CUT: &str = "Tool call dropped: the output ended inside the call to 'any', so it was not run";

struct Proxy {
    server: Server,
    model: Model,
    folder: Folder,
}

impl Proxy {
    /// Starts a proxy for a model that writes as Hermes does. `settings` continues the `[proxy]` table.
    async fn start(settings: &str) -> Self {
        Self::with(Folder::with(&[]), settings).await
    }

    async fn with(folder: Folder, settings: &str) -> Self {
        Self::with_flags(folder, settings, &[]).await
    }

    async fn with_flags(folder: Folder, settings: &str, more: &[&str]) -> Self {
        let model = Model::start().await;
        let flags = [&["--upstream", &model.url, "--format", "hermes"][..], more].concat();
        Self { server: folder.serve_with(&format!("[proxy]\n{settings}"), &flags).await, model, folder }
    }

    async fn ask(&self, more: Value, answers: impl IntoIterator<Item = Answer>) -> Reply {
        self.model.will(answers);
        self.server.post(CHAT, "", request(more)).await
    }

    /// The first choice of an answer that is not streamed.
    async fn choice(&self, more: Value, answers: impl IntoIterator<Item = Answer>) -> Value {
        self.ask(more, answers).await.expect(200)["choices"][0].take()
    }
}

fn request(more: Value) -> Value {
    let mut request =
        json!({"model": "m", "messages": [{"role": "user", "content": "Hello"}], "tools": tools()});
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

/// The data of each event. `[DONE]` is returned as a string.
fn events(reply: &Reply) -> Vec<Value> {
    assert_eq!(
        (reply.status, &reply.headers["content-type"]),
        (200, &"text/event-stream".parse().unwrap()),
        "{reply:?}"
    );
    let data = reply.text.lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|data| serde_json::from_str(data).unwrap_or_else(|_| data.into())).collect()
}

/// A choice's content, calls and finish reason.
fn gist(choice: &Value) -> Value {
    let calls = choice["message"]["tool_calls"].as_array().into_iter().flatten().map(|it| &it["function"]);
    let calls =
        calls.map(|it| format!("{}{}", it["name"].as_str().unwrap(), it["arguments"].as_str().unwrap()));
    json!([choice["message"]["content"], Value::from_iter(calls), choice["finish_reason"]])
}
