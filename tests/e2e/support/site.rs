//! A web site on loopback, for plugins to talk to.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use futures_util::{StreamExt, stream};

const PAGE: &str =
    "<title>Tea</title><script>evil()</script><h1>Green tea</h1><p>Steep it <a href='/how'>briefly</a>.";

pub struct Site {
    /// The site's address, such as `127.0.0.1:4711`.
    pub host: String,
    requests: Arc<Mutex<Vec<(Uri, HeaderMap)>>>,
    /// Each request that is left hanging holds a clone, so the reference count tells how many there are.
    hanging: Arc<()>,
}

impl Site {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = Self {
            host: listener.local_addr().unwrap().to_string(),
            requests: Arc::default(),
            hanging: Arc::default(),
        };
        let (requests, hanging) = (site.requests.clone(), Arc::downgrade(&site.hanging));
        let router = axum::Router::new().fallback(move |request: Request| {
            requests.lock().unwrap().push((request.uri().clone(), request.headers().clone()));
            answer(request, hanging.upgrade())
        });
        tokio::spawn(async {
            axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()).await
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    /// What each request so far had in this header.
    pub fn saw(&self, header: &str) -> Vec<String> {
        let text = |headers: &HeaderMap| headers.get(header).map_or("", |it| it.to_str().unwrap()).to_owned();
        self.requests.lock().unwrap().iter().map(|(_, headers)| text(headers)).collect()
    }

    /// The path and query of each request so far.
    pub fn targets(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|(uri, _)| uri.to_string()).collect()
    }

    pub fn hanging(&self) -> usize {
        Arc::strong_count(&self.hanging) - 1
    }
}

async fn answer(request: Request, hanging: Option<Arc<()>>) -> Response {
    let pieces = || stream::repeat(Ok::<_, Infallible>([b'x'; 4096].as_slice()));
    match request.uri().path() {
        "/page" => Html(PAGE).into_response(),
        "/redirect" => Redirect::temporary(request.uri().query().unwrap()).into_response(),
        "/echo" => {
            Body::from(axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap()).into_response()
        }
        "/mirror" => {
            let credentials = request.headers()["authorization"].to_str().unwrap().to_owned();
            (
                [("x-seen".to_owned(), credentials.clone()), (credentials.replace(' ', "-"), String::new())],
                format!("you sent {credentials}."),
            )
                .into_response()
        }
        path if path.starts_with("/repos") => {
            format!("{} {}", request.method(), request.uri()).into_response()
        }
        "/peer" => {
            request.extensions().get::<ConnectInfo<SocketAddr>>().unwrap().0.to_string().into_response()
        }
        "/encoded" => {
            ([("content-encoding", request.uri().query().unwrap().to_owned())], "hello").into_response()
        }
        "/packed-redirect" => {
            (StatusCode::FOUND, [("content-encoding", "gzip"), ("location", "/")], "moved").into_response()
        }
        "/large" => vec![b'x'; 100_000].into_response(),
        "/endless" => Body::from_stream(pieces()).into_response(),
        "/stall" => {
            let body = pieces().take(1).chain(stream::pending()).inspect(move |_| drop(hanging.clone()));
            Body::from_stream(body).into_response()
        }
        "/hang" => {
            let _hanging = hanging;
            std::future::pending().await
        }
        _ => "hello".into_response(),
    }
}
