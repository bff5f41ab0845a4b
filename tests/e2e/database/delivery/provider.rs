//! A provider on loopback that answers as it is told.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

pub struct Provider {
    pub host: String,
    script: Arc<Mutex<Script>>,
}

/// A scripted answer. Without one, `/send` returns a new id, and any other path an empty page.
pub enum Cue {
    Json(Value),
    /// JSON that a `Value` cannot hold.
    Text(String),
    /// An HTTP status, with the seconds of a `Retry-After`.
    Status(u16, Option<u32>),
    /// Repeats the credential, with needless escapes.
    Mirror(u16),
    /// The usual answer, after a second.
    Slow,
    Hang,
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

#[derive(Default)]
struct Script {
    cues: VecDeque<Cue>,
    seen: Vec<Seen>,
}

impl Provider {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider = Self { host: listener.local_addr().unwrap().to_string(), script: Arc::default() };
        let router = axum::Router::new().fallback(answer).with_state(provider.script.clone());
        tokio::spawn(async { axum::serve(listener, router).await });
        provider
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    /// Sets the next answers, in place of any that were not used.
    pub fn cue(&self, cues: impl IntoIterator<Item = Cue>) {
        self.script.lock().unwrap().cues = cues.into_iter().collect();
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.script.lock().unwrap().seen.clone()
    }

    pub fn last(&self) -> Seen {
        self.seen().pop().unwrap()
    }
}

async fn answer(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let (cue, count) = {
        let mut script = script.lock().unwrap();
        script.seen.push(Seen { uri: uri.clone(), headers: headers.clone(), body });
        (script.cues.pop_front(), script.seen.len())
    };
    if let Some(Cue::Slow) = cue {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
    match cue {
        None | Some(Cue::Slow) if uri.path() == "/send" => {
            Json(json!({"id": format!("m{count}")})).into_response()
        }
        None | Some(Cue::Slow) => Json(json!({"items": []})).into_response(),
        Some(Cue::Json(json)) => Json(json).into_response(),
        Some(Cue::Text(json)) => ([("content-type", "application/json")], json).into_response(),
        Some(Cue::Status(status, wait)) => {
            let wait = wait.map(|seconds| [("retry-after", seconds.to_string())]);
            (StatusCode::from_u16(status).unwrap(), wait, "not now").into_response()
        }
        Some(Cue::Mirror(status)) => {
            let message = format!("{} is no key", headers["authorization"].to_str().unwrap());
            let escaped = json!({"message": message}).to_string().replace('-', r"\u002D");
            (StatusCode::from_u16(status).unwrap(), escaped).into_response()
        }
        Some(Cue::Hang) => std::future::pending().await,
    }
}
