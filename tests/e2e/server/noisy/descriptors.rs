//! Open files and connections, under the system's limit on them.

use std::fs;

use futures_util::future::join_all;
use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;
use tokio::net::TcpStream;
use toolcell::ErrorKind;

use super::{ready, under_ulimit, with_data};
use crate::support::{Folder, Reply, Server, assert_fails, eventually, wasm};

fn open_descriptors(server: &Server) -> usize {
    fs::read_dir(format!("/proc/{}/fd", server.id())).unwrap().count()
}

/// Counts up in a session of the tenant `quiet`, on the connection of the last call if that is still open.
async fn count(server: &Server) -> Reply {
    let request = server.request("POST", "/v1/tenants/quiet/envs/prod/tools/counter/count", "");
    Reply::to(request.header("Toolcell-Session", "one")).await
}

fn with_counter(folder: &Folder) -> &Folder {
    folder.write("counter.wasm", wasm("greedy")).write("counter.toml", "isolation = 'session'")
}

#[tokio::test]
async fn a_tenants_guests_get_an_eighth_of_the_descriptors_and_connections_half() {
    let folder = with_data("");
    fs::write(folder.aside("data/file"), "").unwrap();
    let server = ready(&mut under_ulimit("-n 512", &with_counter(&folder).serve_command(""))).await;
    assert_eq!(count(&server).await.expect(200), 1);
    let open = |tenant, times| {
        server.call(tenant, "greedy/open", json!({"path": "/data/file", "times": times, "wait_ms": 0}))
    };
    assert_eq!(open("noisy", 60).await.expect(200), 60);
    open("noisy", 64).await.refuses(429, "busy", "too many files");
    for reply in join_all((0..16).map(|_| open("noisy", 900))).await {
        reply.refuses(429, "busy", "too many files");
    }

    let mut idle = Vec::new();
    for _ in 0..600 {
        idle.push(TcpStream::connect(&server.address).await.unwrap());
    }
    let newcomer =
        toolcell::internal::http_client().build().unwrap().get(format!("http://{}/readyz", server.address));
    assert_eq!(Reply::to(newcomer).await.status, 200);
    assert!(open_descriptors(&server) < 256 + 64);
    assert_eq!(open("other", 60).await.expect(200), 60);
    assert_eq!(count(&server).await.expect(200), 2);
}

#[tokio::test]
async fn a_folder_that_the_machine_cannot_read_keeps_its_tools_and_sessions() {
    let folder = Folder::with(&[]);
    let server = with_counter(&folder).serve_with("http.request_timeout = '10m'", &[]).await;
    assert_eq!(count(&server).await.expect(200), 1);
    let server_id = Pid::from_raw(server.id() as i32);
    let usual = rustix::process::getrlimit(Resource::Nofile).maximum;
    prlimit(server_id, Resource::Nofile, Rlimit { current: Some(3), maximum: usual }).unwrap();
    folder.write("text.wasm", wasm("text"));
    server.logs("last good state stays in use").await;
    assert_eq!(count(&server).await.expect(200), 2);

    prlimit(server_id, Resource::Nofile, Rlimit { current: usual, maximum: usual }).unwrap();
    let stats = async || server.call("quiet", "text/stats", json!({"text": ""})).await.status == 200;
    eventually("the new plugin is loaded", stats).await;
    assert_eq!(count(&server).await.expect(200), 3);
}

#[tokio::test]
async fn a_named_pipe_is_refused_and_holds_no_thread() {
    let folder = with_data(", write = true");
    mknodat(CWD, folder.aside("data/pipe"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    let scope = folder.scope().await;
    // 600 is more than the executor has blocking threads.
    for _ in 0..600 {
        assert_fails(
            scope.call("greedy", "read", json!({"path": "/data/pipe"})).await,
            ErrorKind::Tool,
            "upported",
        );
    }
    let written = scope.call("greedy", "write", json!({"path": "/data/pipe", "kibibytes": 4})).await;
    assert_eq!(written.unwrap_err().kind(), ErrorKind::Tool);
}
