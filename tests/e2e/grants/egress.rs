//! The `hosts` grant and secrets, against sites on loopback.

use std::fs;
use std::time::Duration;

use serde_json::json;
use toolcell::{BoxError, CallOptions, ErrorKind, Output, Scope, ScopeId, Secrets, async_trait};

use crate::support::{Folder, Site, assert_fails, assert_has, assert_reports, eventually};

fn granting(sites: &[&Site], more: &str) -> Folder {
    let (folder, hosts) = (Folder::with(&["granted"]), Vec::from_iter(sites.iter().map(|site| &site.host)));
    folder.write("granted.toml", format!("allow.hosts = {hosts:?}\n{more}"));
    folder
}

async fn get(scope: &Scope, url: String) -> toolcell::Result<Output> {
    scope.call("granted", "request", json!({"url": url})).await
}

#[tokio::test]
async fn a_request_is_refused_until_the_line_that_the_refusal_gives_is_added() {
    let (site, folder) = (Site::start().await, Folder::with(&["granted"]));
    let refused = folder.run(&["call", "granted", "request", &json!({"url": site.url("/")}).to_string()]);
    let name = folder.path().file_name().unwrap().to_str().unwrap();
    let line = format!(r#"[allow] hosts = ["{}"]"#, site.host);
    let advice = format!(
        "{name}/granted.wasm was refused a request to {}. To allow it, add to {name}/granted.toml:  {line}",
        site.host
    );
    assert_has(&refused.stderr, &advice);
    assert_has(refused.json()["error"].as_str().unwrap(), &advice);
    assert_eq!((refused.json()["kind"].as_str(), site.saw("host").len()), (Some("denied"), 0));

    folder.write("granted.toml", line.replace("] ", "]\n"));
    let body = "é".repeat(200_000);
    let posted = json!({"url": site.url("/echo"), "method": "POST", "body": body});
    assert_eq!(folder.scope().await.call("granted", "request", posted).await.unwrap().value()["body"], body);
    assert_eq!(site.saw("host"), [site.host.as_str()]);
}

#[tokio::test]
async fn each_hop_of_a_redirect_is_checked() {
    let (first, second, third) = (Site::start().await, Site::start().await, Site::start().await);
    let folder = granting(&[&first, &second], "");
    let (scope, via) = (folder.scope().await, |to: &Site| first.url(&format!("/redirect?{}", to.url("/"))));
    assert_eq!(get(&scope, via(&second)).await.unwrap().value()["url"], second.url("/"));
    assert_fails(get(&scope, via(&third)).await, ErrorKind::Denied, &third.host);
    assert!(third.saw("host").is_empty());
}

#[tokio::test]
async fn a_private_address_must_be_named() {
    let (site, folder) = (Site::start().await, Folder::with(&["granted"]));
    let by_name = site.host.replace("127.0.0.1", "localhost");
    folder.write("granted.toml", "allow.hosts = ['*']");
    folder.write("tenants/named/granted.toml", format!("allow.hosts = ['{by_name}']"));
    let runtime = folder.runtime().await;
    let (any, named) = (runtime.scope("any", "prod").unwrap(), runtime.scope("named", "prod").unwrap());

    assert_fails(get(&any, site.url("/")).await, ErrorKind::Denied, &site.host);
    assert_fails(get(&any, format!("http://{by_name}/")).await, ErrorKind::Denied, "has a private address");
    assert!(site.saw("host").is_empty());
    assert_eq!(get(&named, format!("http://{by_name}/")).await.unwrap().value()["body"], "hello");
    assert_fails(get(&named, site.url("/")).await, ErrorKind::Denied, "tenants/named/granted.toml");
}

#[tokio::test]
async fn a_reply_is_bounded_whether_or_not_it_tells_its_length() {
    let site = Site::start().await;
    let folder = granting(&[&site], "limits.reply = '64KiB'");
    let scope = folder.scope().await;
    for path in ["/large", "/endless"] {
        assert_fails(get(&scope, site.url(path)).await, ErrorKind::Denied, r#"[limits] reply = "128 KiB""#);
    }
    let head = json!({"url": site.url("/large"), "method": "HEAD"});
    assert_eq!(scope.call("granted", "request", head).await.unwrap().value()["status"], 200);
}

#[tokio::test]
async fn no_request_outlives_its_call() {
    let site = Site::start().await;
    let folder = granting(&[&site], "");
    let runtime = folder.runtime().await;
    let scope = runtime.scope("acme", "prod").unwrap();
    for path in ["/hang", "/stall"] {
        let (url, brief) = (site.url(path), CallOptions::new().timeout(Duration::from_millis(300)));
        let waited = scope.call_with("granted", "request", json!({"url": url}), brief).await;
        assert_fails(waited, ErrorKind::Timeout, "time limit");
        let before = site.saw("host").len();
        scope.call("granted", "abandon", json!({"url": url, "count": 100})).await.unwrap();
        eventually("every connection is closed", async || site.hanging() == 0).await;
        assert!(site.saw("host").len() - before <= 16 + 1);
        assert_eq!(runtime.stats().warm_instances, 0, "an instance that leaks handles is not kept");
    }
    scope.call("granted", "abandon", json!({"url": site.url("/stall"), "count": 16})).await.unwrap();
    eventually("a kept instance has no connection", async || site.hanging() == 0).await;
    assert_eq!(runtime.stats().warm_instances, 1);
    assert_eq!(get(&scope, site.url("/")).await.unwrap().value()["body"], "hello");
}

#[tokio::test]
async fn a_secret_goes_to_its_own_hosts_alone_and_never_back_to_the_guest() {
    let (api, other) = (Site::start().await, Site::start().await);
    let secret = format!("[secrets.api]\nfile = 'token'\nhosts = ['{}']\nshared = true", api.host);
    let folder = granting(&[&api, &other], &secret);
    folder.write("token", "\u{feff}first-secret\r\n");
    let scope = folder.scope().await;

    let forged = json!({"url": api.url("/mirror"), "headers": {"authorization": "mine"}});
    let mirrored = scope.call("granted", "request", forged).await.unwrap().value();
    assert_eq!(mirrored["body"], "you sent Bearer ************.");
    assert_eq!(mirrored["headers"]["x-seen"], "Bearer ************");
    assert!(!mirrored.to_string().contains("first-secret"), "{mirrored}");

    folder.write("token", "rotated-secret");
    get(&scope, api.url(&format!("/redirect?{}", other.url("/")))).await.unwrap();
    assert_eq!(api.saw("authorization"), ["Bearer first-secret", "Bearer rotated-secret"]);
    assert_eq!(other.saw("authorization"), [""]);

    let traced = scope.call("granted", "request", json!({"url": api.url("/"), "method": "TRACE"})).await;
    assert_eq!((traced.unwrap_err().kind(), api.saw("host").len()), (ErrorKind::Tool, 2));
    folder.write("token", "two\nlines");
    assert!(
        !assert_fails(get(&scope, api.url("/")).await, ErrorKind::Unavailable, "'api'")
            .message()
            .contains("lines")
    );
}

#[tokio::test]
async fn an_echo_of_a_secret_is_scrubbed_in_any_usual_spelling() {
    let api = Site::start().await;
    let secret = format!("[secrets.api]\nfile = 'token'\nhosts = ['{}']\nshared = true", api.host);
    let (folder, token) = (granting(&[&api], &secret), "dummy+AB/cd12==");
    let scope = folder.write("token", token).scope().await;
    let in_utf16 = String::from_iter(token.chars().flat_map(|it| [it, '\0']));
    for echo in [
        r"dummy+AB/cd12\u003d\u003d",
        r"\u0064ummy\u002BAB\/cd12=\u003D",
        "dummy%2BAB/cd12%3D%3d",
        "dummy&plus;AB&sol;cd12&equals;&equals;",
        "dummy&#43;AB&#x2F;cd12&#061;&#X003d;",
        in_utf16.as_str(),
    ] {
        let posted = json!({"url": api.url("/echo"), "method": "POST", "body": format!("dummy {echo}.")});
        let reply = scope.call("granted", "request", posted).await.unwrap().value();
        assert_eq!(reply["body"], format!("dummy {}.", echo.replace(|it: char| it != '\0', "*")), "{echo}");
    }
}

#[tokio::test]
async fn a_packed_reply_to_a_request_with_a_secret_is_refused() {
    let (api, other) = (Site::start().await, Site::start().await);
    let secret = format!("[secrets.api]\nfile = 'token'\nhosts = ['{}']\nshared = true", api.host);
    let folder = granting(&[&api, &other], &secret);
    let scope = folder.write("token", "dummy-token").scope().await;
    for path in ["/encoded?gzip", "/encoded?identity,BR"] {
        assert_fails(
            get(&scope, api.url(path)).await,
            ErrorKind::Denied,
            "was made, and answered with status 200",
        );
    }
    for url in [
        api.url("/encoded?identity"),
        api.url("/encoded?UTF-8"),
        api.url("/packed-redirect"),
        other.url("/encoded?gzip"),
    ] {
        assert_eq!(get(&scope, url).await.unwrap().value()["status"], 200);
    }
    let head = json!({"url": api.url("/encoded?gzip"), "method": "HEAD"});
    assert_eq!(scope.call("granted", "request", head).await.unwrap().value()["status"], 200);
}

#[tokio::test]
async fn an_embedder_supplies_secrets_in_each_scheme() {
    struct Vault;
    #[async_trait]
    impl Secrets for Vault {
        async fn secret(&self, scope: &ScopeId, key: &str) -> Result<Option<String>, BoxError> {
            if scope.env().as_str() == "down" {
                Err("it is sealed".into())
            } else {
                Ok(Some(format!("user:{key}")))
            }
        }
    }
    let site = Site::start().await;
    let secret = |name, scheme| {
        format!("[secrets.{name}]\nvault = '{name}/{{tenant}}'\nhosts = ['{}']\nas = '{scheme}'\n", site.host)
    };
    let folder = granting(&[&site], &(secret("a", "basic") + &secret("b", "header:X-Api-Key")));
    let runtime = folder.builder().secrets(Vault).build().await.unwrap();

    get(&runtime.scope("acme", "prod").unwrap(), site.url("/")).await.unwrap();
    assert_fails(
        get(&runtime.scope("acme", "down").unwrap(), site.url("/")).await,
        ErrorKind::Unavailable,
        "secret 'a'",
    );
    assert_eq!(
        [site.saw("authorization"), site.saw("x-api-key")],
        [["Basic dXNlcjphL2FjbWU="], ["user:b/acme"]]
    );
}

#[tokio::test]
async fn a_secret_can_sign_for_aws() {
    let site = Site::start().await;
    let secret = format!(
        "[secrets.aws]\nfile = 'key'\nhosts = ['{}']\nas = 'aws-sigv4:eu-west-1:sqs'\nshared = true",
        site.host
    );
    let folder = granting(&[&site], &secret);
    get(&folder.write("key", "AKID:hunter2:session\n").scope().await, site.url("/")).await.unwrap();
    let signature = &site.saw("authorization")[0];
    assert!(signature.starts_with("AWS4-HMAC-SHA256 Credential=AKID/") && !signature.contains("hunter2"));
    assert_has(signature, "/eu-west-1/sqs/aws4_request");
    assert_eq!(site.saw("x-amz-security-token"), ["session"]);

    // Keys of this length are looked for in replies, yet an object that was stored packed is readable.
    let scope = folder.write("key", "AKIDOFSIXTEENCHARS:a-key-of-sixteen-chars").scope().await;
    assert_eq!(get(&scope, site.url("/encoded?gzip")).await.unwrap().value()["body"], "hello");
}

#[tokio::test]
async fn a_plugin_that_could_read_its_secret_is_withdrawn() {
    let folder = Folder::with(&["granted"]);
    let files = folder.aside("files");
    fs::create_dir(&files).unwrap();
    for sidecar in [
        "allow.env = ['TOKEN']\nsecrets.a = { env = 'TOKEN', shared = true }".to_owned(),
        format!(
            "allow.dirs = [{{ host = {files:?}, guest = '/a' }}]\nsecrets.a = {{ file = {:?}, shared = true }}",
            files.join("t")
        ),
    ] {
        let catalog = folder.write("granted.toml", sidecar).scope().await.catalog().await;
        assert!(catalog.tools().is_empty());
        assert_reports(&catalog, "it could read its secret 'a'");
    }
    // This secret is withheld from the tenant, who must not get it in another way.
    folder.write("granted.toml", "allow.env = ['TOKEN']\nsecrets.a = { env = 'TOKEN' }");
    let catalog = folder.scope().await.catalog().await;
    let [refused, withheld] = catalog.diagnostics() else { panic!("{:#?}", catalog.diagnostics()) };
    assert!(catalog.tools().is_empty());
    assert_has(&refused.message, "it could read its secret 'a'");
    assert_has(&withheld.message, "for tenant `default` alone");
}

#[tokio::test]
async fn connections_are_kept_to_a_few_hosts_only() {
    let sites = futures_util::future::join_all((0..9).map(|_| Site::start())).await;
    let folder = granting(&Vec::from_iter(&sites), "");
    let (scope, mut were_kept) = (folder.scope().await, Vec::new());
    for site in &sites {
        let mut peers = std::collections::HashSet::new();
        for _ in 0..4 {
            peers.insert(get(&scope, site.url("/peer")).await.unwrap().value()["body"].to_string());
        }
        were_kept.push(peers.len() < 4);
    }
    assert_eq!(were_kept, [[true; 8].as_slice(), &[false]].concat());
}
