//! HTTP+SSE, the transport of revision 2024-11-05. One stream has all of the server's messages, and its first
//! event says where to post the client's.

use futures_util::StreamExt;
use reqwest::Url;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;

use super::http::{EVENT_STREAM, Events, Http, HttpError, JSON, is_event_stream};

pub(super) struct SseTransport {
    http: Http,
    endpoint: Url,
    events: Events,
}

impl SseTransport {
    pub async fn open(http: Http, url: &Url) -> Result<Self, HttpError> {
        let response =
            http.begin(reqwest::Method::GET, url.clone()).header(ACCEPT, EVENT_STREAM).send().await?;
        if !response.status().is_success() {
            return Err(HttpError::of_refusal(response).await);
        }
        let no_endpoint = || HttpError::new("it does not speak HTTP+SSE. Check its `url` and `type`");
        if !is_event_stream(&response) {
            return Err(no_endpoint());
        }
        let base = response.url().clone();
        let mut events = http.events(response, None);
        let endpoint = loop {
            let event = events.next().await.and_then(Result::ok).ok_or_else(no_endpoint)?;
            if event.event.as_deref() == Some("endpoint") {
                break base.join(event.data.unwrap_or_default().trim()).map_err(|_| no_endpoint())?;
            }
        };
        if endpoint.origin() != url.origin() {
            return Err(HttpError::new(
                "it wants its messages sent to another origin, which would get its headers",
            ));
        }
        Ok(Self { http, endpoint, events })
    }
}

impl Transport<RoleClient> for SseTransport {
    type Error = HttpError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        let request =
            self.http.begin(reqwest::Method::POST, self.endpoint.clone()).header(CONTENT_TYPE, JSON);
        let text = self.http.wire.outgoing(&message).map_err(|error| HttpError::new(error.to_string()));
        async move {
            let response = request.body(text?).send().await?;
            if response.status().is_success() { Ok(()) } else { Err(HttpError::of_refusal(response).await) }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?.ok()?;
            let data = event.data.filter(|_| matches!(event.event.as_deref(), None | Some("" | "message")));
            if let Some(message) = data.and_then(|data| serde_json::from_str(&data).ok()) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), HttpError> {
        Ok(())
    }
}
