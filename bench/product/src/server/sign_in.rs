//! Measures what a token and a user add to a call over REST.

use anyhow::{Result, anyhow, ensure};
use axum::Json;
use axum::routing::get;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bench_kit::measure::interleaved;
use bench_kit::rest::{Build, Client, Server};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

const AUDIENCE: &str = "https://tools.example.com";
const ROUNDS: usize = 101;

pub fn run(build: &Build) -> Result<()> {
    let executor = tokio::runtime::Runtime::new()?;
    let (issuer, token) = executor.block_on(start_provider())?;
    let settings = format!(
        "auth.url = '{AUDIENCE}'\nauth.issuers.bench = {{ issuer = '{issuer}', tenant = 'acme', env = 'prod' }}"
    );
    let server = Server::start(build, "", &settings)?;
    let caller = |credential: &str| {
        let mut client = Client::to(&server.address, credential)?;
        anyhow::Ok(move |calls| {
            for n in 0..calls {
                let answer = client.call("acme", "echo", &format!(r#"{{"value":{n}}}"#))?;
                ensure!(answer.body == format!("{n}"), "a wrong answer: {}", answer.body);
            }
            Ok(())
        })
    };
    let (mut with_key, mut with_token) = (caller(&server.key_of(build, "acme")?)?, caller(&token)?);
    let [key, signed_in] = interleaved(ROUNDS, [&mut with_key, &mut with_token])?;
    let ratio = signed_in.divided_by(&key);
    let (low, high) = ratio.middle_80_percent();
    println!(
        "An echo with a token of {} bytes and a user, beside one with a key (target: 1.2x)",
        token.len()
    );
    println!(
        "  {:.1} µs beside {:.1} µs: {:.2}x ({low:.2} to {high:.2})",
        signed_in.median(),
        key.median(),
        ratio.median()
    );
    Ok(())
}

/// Publishes a key. Returns the issuer, and a token with enough groups to be as long as a real provider's.
async fn start_provider() -> Result<(String, String)> {
    let pair = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).map_err(|why| anyhow!("{why}"))?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let issuer = format!("http://{}", listener.local_addr()?);
    let metadata = Json(json!({"issuer": issuer, "jwks_uri": format!("{issuer}/keys")}));
    let keys = Json(
        json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": URL_SAFE_NO_PAD.encode(pair.public_key())}]}),
    );
    let router = axum::Router::new()
        .route("/.well-known/openid-configuration", get(metadata))
        .route("/keys", get(keys));
    tokio::spawn(async { axum::serve(listener, router).await });

    let groups = Vec::from_iter((0..40).map(|n| format!("department-{n}")));
    let claims =
        json!({"iss": issuer, "aud": AUDIENCE, "sub": "auth0|123", "exp": u32::MAX, "groups": groups});
    let signed =
        [json!({"alg": "EdDSA"}), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = URL_SAFE_NO_PAD.encode(pair.sign(signed.as_bytes()));
    Ok((issuer, format!("{signed}.{signature}")))
}
