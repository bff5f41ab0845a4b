//! A server under more load than it can take. These tests count; `cargo xtask bench server` measures time.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{Folder, eventually};

#[tokio::test]
async fn forty_spinning_calls_leave_the_probes_and_another_tenant_answering() {
    let folder = Folder::with(&["unruly"]);
    folder
        .write("unruly.toml", "limits = { fuel = 1_000_000_000_000_000, timeout = '1h', memory = '16MiB' }");
    let server = folder.serve_with("capacity.tenant_calls = 40", &[]).await;
    let spinners =
        (0..40).map(|_| Box::pin(server.call("hog", "unruly/note", json!({"text": "", "then": "loop"}))));
    let neighbour = async {
        eventually("all spin", async || server.metric("toolcell_instance_cache_misses_total").await == 40.0)
            .await;
        for n in 0..30 {
            server.get("/healthz", "").await.expect(200);
            server.get("/readyz", "").await.expect(200);
            assert_eq!(server.call("quiet", "unruly/echo", json!({"value": n})).await.expect(200), n);
        }
    };
    tokio::select! {
        (reply, ..) = futures_util::future::select_all(spinners) => panic!("{reply:?}"),
        () = neighbour => {}
    }
}

#[tokio::test]
async fn five_hundred_tenants_share_a_full_node_fairly_and_within_its_memory() {
    const TENANTS: usize = 500;
    let folder = Folder::with(&["unruly"]);
    folder.write("unruly.toml", "limits = { memory = '8MiB', timeout = '1h' }");
    // Memory admits 64 calls, and the queue has a place for each tenant.
    // With the usual timeout, the server may close a spare connection just as the client takes it up again.
    let settings = "capacity = { memory = '512MiB', queue = 500, wait = '10m' }\ninstances.memory = '64MiB'
        http.request_timeout = '10m'";
    let server = folder.serve_with(settings, &[]).await;
    let (served, refused) = ([const { AtomicUsize::new(0) }; TENANTS], AtomicUsize::new(0));
    let total = || served.iter().map(|count| count.load(SeqCst)).sum::<usize>();

    // Every tenth tenant asks on ten connections, which is more than its share. The calls and the pauses are long,
    // so that the queue decides who is served, and not a processor that other tests keep busy.
    let callers = (0..TENANTS).flat_map(|tenant| vec![tenant; if tenant % 10 == 0 { 10 } else { 1 }]);
    join_all(callers.map(async |tenant| {
        while total() < 4 * TENANTS {
            let reply =
                server.call(&format!("t{tenant}"), "unruly/note", json!({"text": "", "wait_ms": 800})).await;
            if reply.status == 200 {
                // The calls that are left at the end have no rivals.
                served[tenant].fetch_add((total() < 4 * TENANTS).into(), SeqCst);
            } else {
                reply.refuses(429, "busy", "try again");
                refused.fetch_add(1, SeqCst);
                tokio::time::sleep(std::time::Duration::from_secs(2)).await;
            }
        }
    }))
    .await;

    let share = |is_greedy| {
        let counts = served.iter().enumerate().filter(|(tenant, _)| (tenant % 10 == 0) == is_greedy);
        let counts = Vec::from_iter(counts.map(|(_, count)| count.load(SeqCst)));
        (*counts.iter().min().unwrap(), counts.iter().sum::<usize>() as f64 / counts.len() as f64)
    };
    let ((least, modest), (_, greedy)) = (share(false), share(true));
    assert!(least >= 1 && greedy < 2.0 * modest, "at least {least}; {greedy} against {modest}");
    assert!(refused.into_inner() > 0);
    assert!(server.metric("toolcell_warm_memory_bytes").await <= f64::from(64 << 20));
    let peak = kibibytes(server.id(), "VmHWM:");
    assert!(peak < (512 + 64) << 10, "{peak} KiB");
}

#[tokio::test]
async fn the_pages_of_a_greedy_instance_do_not_stay_with_the_next_one_in_its_slot() {
    const TENANTS: u64 = 100;
    let folder = Folder::with(&["unruly"]);
    folder.write("unruly.toml", "limits.output = '256KiB'");
    let (server, mut held) = (folder.serve_with("", &[]).await, Vec::new());
    for tenant in (0..=TENANTS).map(|tenant| format!("t{tenant}")) {
        let flood = server.call(&tenant, "unruly/flood", json!({"text": 1 << 20})).await;
        let recursion = server.call(&tenant, "unruly/note", json!({"text": "", "then": "recurse"})).await;
        assert!(flood.text.contains(r#""kind":"output""#), "{}", flood.text);
        assert!(recursion.text.contains("its stack overflowed"), "{}", recursion.text);
        server.call(&tenant, "unruly/echo", json!({"value": 1})).await.expect(200);
        held.push(kibibytes(server.id(), "RssAnon:"));
    }
    let each = held[held.len() - 1].saturating_sub(held[0]) / TENANTS;
    assert!(each < 512, "{each} KiB for each tenant");
}

fn kibibytes(process: u32, figure: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status.split(figure).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}
