//! `code_exec` as a command, over MCP and over REST. `proxy/agent.rs` has it in the proxy.

use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use serde_json::{Value, json};

use super::{Work, add_file, bash, feed, put, read};
use crate::support::{Folder, assert_has, names};

#[tokio::test]
async fn the_command_exits_with_zero_only_if_the_plan_passed() {
    let work = Work::new().await;
    work.put("a", "text")
        .put("../plan.json", format!("\u{feff}{:#}", json!({"ops": [read("a")]})).replace('\n', "\r\n"));
    let (dir, plan) = (work.dir.to_str().unwrap(), work.dir.join("../plan.json"));
    let done = work.folder.run(&["exec", "--workspace", dir, plan.to_str().unwrap()]);
    assert_eq!(
        (done.code, &done.json()["results"][0]["output"]["content"], &*done.stderr),
        (0, &json!("text"), "")
    );

    let done = feed(&mut work.exec(&[]), [add_file("b")]);
    assert_eq!((done.code, &done.json()["status"]), (1, &json!("failed")));
    let done = feed(&mut work.exec(&[]), json!([{"op": "none"}]));
    assert_eq!((done.code, &done.json()["kind"]), (1, &json!("invalid_arguments")));
    assert_has(
        &work.folder.run(&["exec", "--workspace", dir, "none.json"]).stdout,
        "none.json cannot be read",
    );
    for (arguments, words) in [
        (&["exec", "-"][..], "--workspace DIR"),
        (&["serve", "--stdio", "--allow", "run"], "--workspace DIR"),
        (&["exec", "-", "--workspace", "/nowhere"], "no such folder"),
        (&["exec", "-", "--workspace", dir, "--allow", "all"], "write, run, network"),
    ] {
        let done = work.folder.run(arguments);
        assert_eq!(done.code, 2);
        assert_has(&done.stderr, words);
    }
}

#[tokio::test]
async fn only_a_scope_with_a_workspace_has_the_tool() {
    assert_eq!(names(&Folder::with(&["code-exec"]).scope().await.catalog().await), [""; 0]);
    assert_eq!(names(&Work::new().await.scope.catalog().await), ["code_exec"]);

    let work = Work::under(|it| {
        (it.run, it.tools) = (false, ["read", "apply_patch", "bash"].map(Into::into).into())
    })
    .await;
    assert_eq!(
        names(&work.scope.catalog().await),
        ["code_exec", "workspace__apply_patch", "workspace__read"]
    );
    work.scope.call("workspace", "apply_patch", json!({"patch": add_file("a")["patch"]})).await.unwrap();
    assert_eq!(
        work.scope.call("workspace", "read", json!({"path": "a"})).await.unwrap().value()["content"],
        "new\n"
    );
}

#[tokio::test]
async fn two_flags_serve_a_coding_agent() {
    let work = Work::new().await;
    let mut command = work.folder.command(&["serve", "--stdio", "--allow", "write,run", "--workspace-tools"]);
    command
        .env_remove("TOOLCELL_PLUGINS")
        .env("HOME", work.folder.aside("user"))
        .arg("--workspace")
        .arg(&work.dir);
    let mut server = tokio::process::Command::from(command).kill_on_drop(true).spawn().unwrap();
    let client = ().serve((server.stdout.take().unwrap(), server.stdin.take().unwrap())).await.unwrap();
    let call = async |name: &'static str, arguments: Value| {
        let request = CallToolRequestParams::new(name).with_arguments(arguments.as_object().unwrap().clone());
        json!(client.call_tool(request).await.unwrap())
    };
    let tools = client.list_all_tools().await.unwrap();
    assert_eq!(
        json!(tools.iter().find(|tool| tool.name == "code_exec"))["annotations"]["destructiveHint"],
        true
    );

    let answer = call("code_exec", json!({"ops": [add_file("a"), bash("cat a; read more")]})).await;
    assert_eq!((&answer["isError"], &answer["structuredContent"]["failed_op"]), (&json!(false), &json!(1)));
    let answer = call("workspace__bash", json!({"command": "cat a; false"})).await;
    assert_eq!(answer["isError"], true);
    assert_has(answer["content"][0]["text"].as_str().unwrap(), "new");

    tokio::select! {
        _ = call("code_exec", json!({"ops": [add_file("b"), bash("touch started; sleep 600")], "atomic": true})) => panic!(),
        () = work.comes_to_have("started") => {}
    }
    work.shell(&format!("kill -TERM {}", server.id().unwrap()));
    server.wait().await.unwrap();
    assert_eq!(work.shell("ls"), "a\nstarted\n");
}

#[tokio::test]
async fn a_server_keeps_each_tenant_in_its_own_folder() {
    let folder = Folder::with(&[]);
    ["acme", "globex"].iter().for_each(|tenant| put(&folder.aside("work").join(tenant).join("name"), tenant));
    let server =
        folder.serve_with("[workspace]\ndir = 'work/{tenant}'\nrun = true\nreadable = ['.']", &[]).await;
    for (tenant, other) in [("acme", "globex"), ("globex", "acme")] {
        let peek = bash(&format!("cat ../{other}/name ../../toolcell.toml"));
        let result =
            server.call(tenant, "toolcell/code_exec", json!({"ops": [read("name"), peek]})).await.expect(200);
        let outputs = [0, 1].map(|n| &result["results"][n]["output"]);
        assert_eq!(
            json!([outputs[0]["content"], outputs[1]["exit_code"], outputs[1]["stdout"]]),
            json!([tenant, 1, ""])
        );
    }
    server.call("acme", "toolcell/code_exec", json!({"ops": 1})).await.refuses(
        422,
        "invalid_arguments",
        "ops",
    );
    let audited = async || {
        server.get("/v1/tenants/acme/envs/prod/audit", "").await.text.contains(r#""call_id":"code-exec-2""#)
    };
    crate::support::eventually("the nested call is in the audit log", audited).await;
}
