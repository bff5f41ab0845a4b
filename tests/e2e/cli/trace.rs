//! `toolcell call --trace`.

use std::fs;

use serde_json::json;

use crate::support::{Folder, Site, assert_has, finish, wasm};

#[tokio::test(flavor = "multi_thread")]
async fn a_trace_has_each_step_with_its_time_and_no_secret() {
    let (folder, site) = (Folder::with(&["wanderer"]), Site::start().await);
    let (host, secret) = (&site.host, folder.aside("secret"));
    fs::write(&secret, "hunter2-attached").unwrap();
    let sidecar = format!(
        "[allow]\nhosts = [{host:?}]\nkeyvalue = true\nenv = ['BOT_TOKEN']\ncalls = ['inner__*']\n\
         [config]\nauth.all = ['hunter2/configured=']\n[secrets.api]\nfile = {secret:?}\nhosts = [{host:?}]\nas = 'query:k'\n"
    );
    folder
        .write("wanderer.toml", sidecar)
        .write("inner.wasm", wasm("wanderer"))
        .write("inner.toml", "[allow]\nkeyvalue = true");
    let get = |path| format!("get {}", site.url(path));
    let steps = [
        &get("/hunter2-variable/hunter2%2Fconfigured%3D?city=Oslo&access_token=hunter2-learnt"),
        &get("/sk-hunter2abcdefghijklmn?cookie=hunter2-baked&q=ghp_hunter2abcdefghijklmn"),
        "get http://refused.invalid/",
        "read a",
        "call fill 10",
        "query SELECT 1",
        &get("/hang"),
    ];
    let mut command = folder.command(&[
        "call",
        "wanderer",
        "walk",
        &json!({"steps": steps}).to_string(),
        "--trace",
        "--timeout=3s",
    ]);
    let traced = finish(command.env("BOT_TOKEN", "hunter2-variable"), b"");
    assert_has(&site.targets()[0], "k=hunter2-attached");
    assert!(!traced.stderr.contains("hunter2"), "{traced:?}");

    let lines = Vec::from_iter(traced.stderr.lines().filter(|line| line.contains(" -> ")));
    let expected = [
        format!(" ms  GET http://{host}/***/***?city=Oslo&access_token=*** -> 200 OK"),
        format!(" ms  GET http://{host}/sk-***?cookie=***&q=ghp_*** -> 200 OK"),
        " ms  GET http://refused.invalid/ -> HTTP request denied".to_owned(),
        r#" ms  keyvalue get "a" -> none"#.to_owned(),
        " ms  call inner__walk -> ok".to_owned(),
        r#" ms    keyvalue set "large" -> 12 B"#.to_owned(),
        r#" ms  query shop "SELECT 1" -> denied"#.to_owned(),
        format!("   GET http://{host}/hang -> unfinished"),
    ];
    assert_eq!(lines.len(), expected.len(), "{lines:#?}");
    lines.iter().zip(expected).for_each(|(line, words)| assert_has(line, &words));
}
