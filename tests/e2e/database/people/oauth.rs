//! Stored OAuth clients, against a token endpoint that counts. `tests/interop` has a real provider.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Json;
use futures_util::future::join_all;
use reqwest::Url;
use serde_json::{Value, json};

use super::{Client, Cluster, sending_secret_of};
use crate::support::{Reply, assert_has};

/// A token endpoint. Its tokens are numbered, and a refresh token works once.
#[derive(Clone)]
struct Provider {
    host: String,
    state: Arc<Mutex<Issued>>,
}

#[derive(Default)]
struct Issued {
    requests: Vec<HashMap<String, String>>,
    lifetime: u32,
    refresh: Option<String>,
}

impl Provider {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = Arc::new(Mutex::new(Issued { lifetime: 3600, ..Issued::default() }));
        let provider = Self { host: listener.local_addr().unwrap().to_string(), state: state.clone() };
        let router = axum::Router::new().fallback(async move |form: String| {
            let form = Url::parse(&format!("form:?{form}")).unwrap().query_pairs().into_owned().collect();
            // The delay lets the other calls arrive.
            tokio::time::sleep(Duration::from_millis(200)).await;
            Json(state.lock().unwrap().answer(form))
        });
        tokio::spawn(async { axum::serve(listener, router).await });
        provider
    }

    async fn cluster(&self, owner: &str, mut client: Value) -> Cluster {
        let cluster =
            Cluster::start("", &sending_secret_of(owner), &format!("delivery.hosts = ['{}']", self.host))
                .await;
        (client["token_url"], client["client_id"]) =
            (format!("http://{}/token", self.host).into(), "app".into());
        cluster.at("acme").send("PUT", "secrets/api", json!({"oauth2": client})).await.expect(200);
        cluster
    }

    fn grants(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.iter().map(|it| it["grant_type"].clone()).collect()
    }
}

impl Issued {
    fn answer(&mut self, form: HashMap<String, String>) -> Value {
        let is_stale = form.get("refresh_token").is_some_and(|it| Some(it) != self.refresh.as_ref());
        self.requests.push(form);
        if is_stale {
            return json!({"error": "invalid_grant"});
        }
        let number = self.requests.len();
        self.refresh = Some(format!("refresh-{number}"));
        json!({"access_token": format!("token-{number}"), "refresh_token": self.refresh, "expires_in": self.lifetime})
    }
}

async fn assert_all_send(client: Client<'_>, token: &str) {
    for sent in join_all((0..10).map(|at| client.on(at % 2).token_sent())).await {
        assert_eq!(sent.unwrap(), format!("Bearer {token}"));
    }
}

/// Makes a call that lacks consent, and returns the path of its link.
async fn consent_path(client: Client<'_>) -> String {
    let refused = client.token_sent().await.unwrap_err().expect(403);
    let link = refused["consent_url"].as_str().unwrap();
    assert_has(refused["error"].as_str().unwrap(), link);
    Url::parse(link).unwrap().path().to_owned()
}

#[tokio::test(flavor = "multi_thread")]
async fn all_nodes_share_one_token_by_client_credentials() {
    let provider = Provider::start().await;
    let cluster = provider.cluster("scope", json!({"client_secret": "s", "scopes": ["a", "b"]})).await;
    assert_all_send(cluster.at("acme"), "token-1").await;
    assert_eq!(provider.grants(), ["client_credentials"]);
    assert_eq!(provider.state.lock().unwrap().requests[0]["scope"], "a b");

    let inward = json!({"oauth2": {"token_url": cluster.site.url("/token"), "client_id": "app"}});
    cluster.at("acme").send("PUT", "secrets/other", inward).await.refuses(
        422,
        "invalid_arguments",
        "[delivery] hosts",
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_user_consents_by_a_link_and_one_node_refreshes_their_token() {
    let provider = Provider::start().await;
    let cluster =
        provider.cluster("user", json!({"authorization_url": "https://login.example/authorize"})).await;
    let (ann, browser) = (cluster.at("acme").user("<ann>"), cluster.at("acme").with("").on(1));
    let consent = async |path: &str, lifetime| {
        provider.state.lock().unwrap().lifetime = lifetime;
        let page = browser.get(path).await.text;
        assert_has(&page, "&lt;ann&gt;");
        let onward = || browser.request("GET", &format!("{path}/continue"));
        assert_eq!(Reply::to(onward().header("Sec-Fetch-Site", "cross-site")).await.status, 403);
        let sent_on = Reply::to(onward()).await.headers;
        let [location, cookie] = ["location", "set-cookie"].map(|name| sent_on[name].to_str().unwrap());
        assert_has(location, "%2Foauth%2Fcallback%2Facme&state=");
        assert_has(location, "code_challenge_method=S256");
        let (state, cookie) = (path.rsplit('/').next().unwrap(), cookie.split(';').next().unwrap());
        for (tenant, cookie, status) in
            [("acme", "", 403), ("globex", cookie, 404), ("acme", cookie, 200), ("acme", cookie, 404)]
        {
            let back = browser.request("GET", &format!("/oauth/callback/{tenant}?code=c&state={state}"));
            assert_eq!(Reply::to(back.header("Cookie", format!("a=b; {cookie}"))).await.status, status);
        }
        provider.state.lock().unwrap().lifetime = 3600;
    };
    let path = consent_path(ann).await;
    assert_eq!(consent_path(ann.on(1)).await, path);
    assert!(!cluster.at("acme").get("audit").await.text.contains(&path));
    consent(&path, 0).await;
    assert_all_send(ann, "token-2").await;
    assert_eq!(provider.grants(), ["authorization_code", "refresh_token"]);
    assert_ne!(consent_path(ann.user("bo")).await, path);

    // A manager must not be able to send the token elsewhere.
    let mut redirected = cluster.at("acme").get("secrets").await.expect(200)["items"][0].clone();
    redirected = json!({"oauth2": redirected["oauth2"], "hosts": [cluster.site.host]});
    cluster.at("acme").send("PUT", "secrets/api", redirected).await.expect(200);
    consent(&consent_path(ann).await, 0).await;
    // The user has withdrawn their consent at the provider.
    provider.state.lock().unwrap().refresh = None;
    consent_path(ann).await;
}
