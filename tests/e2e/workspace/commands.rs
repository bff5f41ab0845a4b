//! `bash`: its output, its time, and its end.

use std::path::Path;
use std::time::Duration;

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use toolcell::Limits;

use super::{Work, bash, with};
use crate::support::{Folder, assert_has, eventually};

/// A script that ignores SIGTERM, leaves its session, holds the output open, and has a lock while it lives.
pub const LINGERER: &str = "trap '' TERM HUP; (setsid flock alive sh -c 'touch started; sleep 600' &); \
                            until [ -e started ]; do sleep 0.01; done";

pub fn assert_none_lingers(work: &Work) {
    work.shell("rm started; flock --nonblock alive true");
}

#[tokio::test]
async fn a_command_fails_unless_it_exits_with_zero() {
    let work = Work::new().await;
    let output = work.fails(bash(r"echo out; printf 'caf\xe9' >&2; exit 7"), "exited with 7").await;
    let facts = json!([output["exit_code"], output["stdout"], output["stderr"], output["timed_out"]]);
    assert_eq!(facts, json!([7, "out\n", "caf\u{fffd}", false]));
    work.fails(bash("kill -TERM $$"), "exited with 143").await;
    work.fails(bash("--version"), "exited with 127").await;
    work.fails(bash("echo \0"), "no NUL").await;
    work.fails(bash("read -r line"), "exited with 1").await;
    assert_eq!(
        work.passes(bash("cat; yes | head -1; echo e > /dev/stderr; cat <(echo p)")).await["stdout"],
        "y\np\n"
    );
}

#[tokio::test]
async fn of_a_flood_the_head_and_the_tail_are_kept() {
    let work = Work::new().await;
    let output = work.passes(bash("echo first; yes | head -c 20000000; echo last; seq 99999 >&2")).await;
    let [stdout, stderr] = ["stdout", "stderr"].map(|stream| output[stream].as_str().unwrap());
    assert!(stdout.starts_with("first\n") && stdout.ends_with("last\n") && stdout.len() < 33 << 10);
    assert_has(stdout, &format!("<{} bytes truncated>", 20_000_011 - (32 << 10)));
    assert!(stderr.starts_with("1\n") && stderr.ends_with("\n99999\n"));

    for flood in ["yes", "cat /dev/zero", "cat /dev/urandom & cat /dev/zero >&2"] {
        let output = work.fails(with(bash(flood), json!({"timeout_ms": 300})), "timed out after 300ms").await;
        assert_eq!((&output["timed_out"], &output["exit_code"]), (&json!(true), &json!(null)));
    }
}

#[tokio::test]
async fn nothing_outlives_its_command() {
    for unconfined in [false, true] {
        let work = Work::under(|policy| policy.unconfined = unconfined).await;
        work.passes(bash(LINGERER)).await;
        assert_none_lingers(&work);

        let endless = bash(&format!("{LINGERER}; echo so far; sleep 600"));
        assert_eq!(
            work.fails(with(endless.clone(), json!({"timeout_ms": 3000})), "timed out").await["stdout"],
            "so far\n"
        );
        assert_none_lingers(&work);

        tokio::select! {
            _ = work.passes(endless) => panic!("it should still run"),
            () = work.comes_to_have("started") => {}
        }
        assert_none_lingers(&work);
    }
}

#[tokio::test]
async fn a_host_that_is_stopped_or_killed_takes_its_command_along() {
    let work = Work::new().await;
    let ops = [super::add_file("patched"), bash(&format!("{LINGERER}; sleep 600"))];
    work.put("../plan.json", json!({"ops": ops, "atomic": true}).to_string());
    // Under `nohup`, the host would inherit an order to ignore SIGHUP. A handler is not inherited.
    drop(signal(SignalKind::hangup()).unwrap());
    for signal in ["TERM", "HUP", "KILL"] {
        let plan = std::fs::File::open(work.dir.join("../plan.json")).unwrap();
        let mut host = work
            .exec(&["--allow", "write,run"])
            .env("TMPDIR", work.folder.aside(""))
            .stdin(plan)
            .spawn()
            .unwrap();
        work.comes_to_have("started").await;
        work.shell(&format!("kill -{signal} {}; flock --timeout 120 alive rm started", host.id()));
        assert!(!host.wait().unwrap().success());
        assert_eq!(work.dir.join("patched").exists(), signal == "KILL");
    }
}

#[tokio::test]
async fn the_policy_bounds_a_commands_time_and_the_plugins_limit_does_not() {
    let short = Duration::from_millis(200);
    let work = Work::under(|policy| (policy.timeout, policy.max_timeout) = (short, 2 * short)).await;
    work.fails(bash("sleep 600"), "timed out after 200ms").await;
    work.fails(with(bash("sleep 600"), json!({"timeout_ms": 1e18})), "timed out after 400ms").await;

    let folder = Folder::with(&["code-exec"]);
    folder.write("code-exec.toml", "limits.timeout = '2s'");
    Work::built(folder, |_| {}, |builder| builder).await.passes(bash("sleep 2.5")).await;

    let mut ceilings = Limits::MAX;
    ceilings.timeout = short;
    let work = Work::built(Folder::with(&[]), |_| {}, |builder| builder.ceilings(ceilings)).await;
    assert_has(work.call(json!({"ops": [bash("sleep 600")]})).await.unwrap_err().message(), "200ms");
}

#[tokio::test]
async fn a_plan_has_a_scratch_folder_of_its_own() {
    let work = Work::new().await;
    let fill = bash("mkdir -p ~/a/b; echo kept > $TMPDIR/a/b/c; chmod 500 ~/a/b; mktemp > /dev/null");
    let result = work.run(json!({"ops": [fill, bash("cat ~/a/b/c; printf %s ~")]})).await;
    let (kept, scratch) =
        result["results"][1]["output"]["stdout"].as_str().unwrap().split_once('\n').unwrap();
    assert_eq!(kept, "kept");
    eventually("the scratch folder is gone", async || !Path::new(scratch).parent().unwrap().exists()).await;
}
