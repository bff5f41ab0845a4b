//! A model's server on loopback, which gives the answers that it was told to.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::guard::cut;

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
    /// Each answer under way holds a clone, so the reference count tells how many there are.
    answering: Arc<()>,
}

#[derive(Default)]
struct State {
    answers: VecDeque<Answer>,
    requests: Vec<(HeaderMap, Value)>,
}

#[derive(Clone)]
pub struct Answer {
    status: u16,
    content_type: &'static str,
    pieces: Vec<String>,
    end: End,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Close,
    Stall,
    Die,
}

impl Answer {
    /// An answer that sends this text a few characters at a time, and then ends properly.
    pub fn says(text: &str) -> Self {
        Self::begins(text).finish("stop")
    }

    pub fn begins(text: &str) -> Self {
        let empty =
            Self { status: 200, content_type: "text/event-stream", pieces: Vec::new(), end: End::Close };
        let start = empty.delta(json!({"role": "assistant", "content": null}));
        cut(text, || 5).into_iter().fold(start, |answer, text| answer.delta(json!({"content": text})))
    }

    pub fn whole(status: u16, body: Value) -> Self {
        Self { status, content_type: "application/json", pieces: vec![body.to_string()], end: End::Close }
    }

    pub fn delta(self, delta: Value) -> Self {
        self.chunk(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}))
    }

    pub fn chunk(self, mut chunk: Value) -> Self {
        let head = [
            ("id", json!("c1")),
            ("object", json!("chat.completion.chunk")),
            ("created", json!(7)),
            ("model", json!("m")),
        ];
        head.into_iter().for_each(|(key, value)| chunk[key] = value);
        self.raw(&format!("data: {chunk}\n\n"))
    }

    pub fn raw(mut self, text: &str) -> Self {
        self.pieces.push(text.to_owned());
        self
    }

    pub fn finish(self, reason: &str) -> Self {
        self.chunk(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}))
            .chunk(json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 3}}))
            .raw("data: [DONE]\n\n")
    }

    pub fn then(self, end: End) -> Self {
        Self { end, ..self }
    }

    fn respond(self, answering: Option<Arc<()>>) -> impl IntoResponse {
        let end = stream::once(async move {
            let _answering = answering;
            if self.end == End::Stall {
                std::future::pending::<()>().await;
            }
            // What came before must be sent first.
            tokio::task::yield_now().await;
            if self.end == End::Die { Err(io::Error::other("dies")) } else { Ok(String::new()) }
        });
        let body = Body::from_stream(stream::iter(self.pieces).map(Ok).chain(end));
        (StatusCode::from_u16(self.status).unwrap(), [("content-type", self.content_type)], body)
    }
}

impl Model {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let model = Self { url, state: Arc::default(), answering: Arc::default() };
        let (state, answering) = (model.state.clone(), Arc::downgrade(&model.answering));
        let complete = async move |headers: HeaderMap, body: String| {
            let mut state = state.lock().unwrap();
            state.requests.push((headers, serde_json::from_str(&body).unwrap()));
            let answer = state.answers.pop_front();
            answer
                .unwrap_or_else(|| Answer::whole(500, json!("one question too many")))
                .respond(answering.upgrade())
        };
        let router = axum::Router::new()
            .route("/v1/chat/completions", post(complete))
            .route("/v1/models", get(async || axum::Json(json!({"data": [{"id": "m", "size": 1}]}))));
        tokio::spawn(async { axum::serve(listener, router).await });
        model
    }

    /// Sets the next answers, and forgets the requests so far.
    pub fn will(&self, answers: impl IntoIterator<Item = Answer>) {
        *self.state.lock().unwrap() = State { answers: answers.into_iter().collect(), requests: Vec::new() };
    }

    pub fn requests(&self) -> Vec<Value> {
        self.state.lock().unwrap().requests.iter().map(|(_, body)| body.clone()).collect()
    }

    pub fn last_headers(&self) -> HeaderMap {
        self.state.lock().unwrap().requests.last().unwrap().0.clone()
    }

    pub fn answering(&self) -> usize {
        Arc::strong_count(&self.answering) - 1
    }
}
