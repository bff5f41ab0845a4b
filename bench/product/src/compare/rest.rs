//! REST calls with a tenant's key, the metrics and the audit trail, beside a route that only echoes.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench_kit::measure::{Samples, in_turns};
use bench_kit::rest::{Client, Server};

use crate::compare::Rig;
use crate::compare::calls::message_of;
use crate::compare::row::Row;
use crate::compare::servers::Servers;

const ROUNDS: usize = 11;
const SPAN: Duration = Duration::from_secs(1);
const CONNECTIONS: usize = 32;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (server, peer) = (Server::start(&rig.build, "", "")?, Servers::start()?);
    let (key, value) = (server.key_of(&rig.build, "acme")?, message_of(50));
    let arguments = format!(r#"{{"value":{value}}}"#);
    let mut own = || {
        let began = Instant::now();
        let calls = load(&server.address, &key, &arguments, &value)?;
        // This waits for the trail to be written, so that none of that work falls to the peer's turn.
        ensure!(server.connect()?.get("/v1/tenants/acme/envs/prod/audit?limit=1")?.status == 200);
        Ok(began.elapsed().as_secs_f64() * 1e6 / calls)
    };
    let mut echo = || {
        let (began, calls) = (Instant::now(), load(&peer.address, &key, &arguments, &arguments)?);
        Ok(began.elapsed().as_secs_f64() * 1e6 / calls)
    };
    let times = in_turns(ROUNDS, [&mut own, &mut echo])?.map(Samples::from_iter);
    let metrics = server.connect()?.get("/metrics")?.body;
    ensure!(metrics.contains("toolcell_audit_dropped_total 0\n"), "the audit trail has dropped records");
    Ok(vec![Row::lead("REST calls, audit on", "an axum echo", "µs", times.each_ref()).aiming_at(0.75)])
}

/// Keeps a request open on every connection, and returns how many were answered.
fn load(address: &str, key: &str, arguments: &str, expected: &str) -> Result<f64> {
    let mut clients = (0..CONNECTIONS).map(|_| Client::to(address, key)).collect::<Result<Vec<_>>>()?;
    clients.iter_mut().try_for_each(|client| client.begin("acme", "echo", arguments))?;
    let (began, mut calls, mut goes_on) = (Instant::now(), 0.0, true);
    while goes_on {
        goes_on = began.elapsed() < SPAN;
        for client in &mut clients {
            let answer = client.receive(began)?.body;
            ensure!(answer == expected, "a wrong answer: {answer}");
            calls += 1.0;
            if goes_on {
                client.begin("acme", "echo", arguments)?;
            }
        }
    }
    Ok(calls)
}
