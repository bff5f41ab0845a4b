//! A thousand guarded streams at once, beside the same straight from the model's server.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench_kit::measure::{Samples, in_turns};
use bench_kit::rest::Server;
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::compare::Rig;
use crate::compare::row::Row;
use crate::compare::servers::{CALL, Servers, prose};

const STREAMS: u32 = 1000;
const TENANTS: u32 = 10;
const ROUNDS: usize = 7;
/// The time between the starts of two streams. All are open for four of their five seconds.
const STAGGER: Duration = Duration::from_millis(1);

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let model = Servers::start()?;
    let server = Server::start(
        &rig.build,
        "",
        &format!("[proxy]\nupstream = 'http://{}'\nformat = 'hermes'", model.address),
    )?;
    // One thread, since the clients share the machine with what they measure.
    let clients = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mean_time = |address: &str, streams, said: &str, arguments: &str| {
        let answers = clients.block_on(async {
            let open = |number| tokio::spawn(read(address.to_owned(), server.key.clone(), number));
            try_join_all((0..streams).map(open)).await
        })?;
        let mut total = Duration::ZERO;
        for answer in answers {
            let (time, text) = answer?;
            let found = ["content", "tool_calls/0/function/arguments"]
                .map(|part| joined(&text, part).replace(' ', ""));
            ensure!(found == [said.replace(' ', ""), arguments.to_owned()], "a wrong answer: {text}");
            total += time;
        }
        Ok(total.as_secs_f64() * 1e3 / f64::from(streams))
    };
    let guarded =
        |streams| mean_time(&server.address, streams, &String::from_iter(prose()), r#"{"port":"Hull"}"#);
    guarded(TENANTS)?;
    let mut direct = || mean_time(&model.address, STREAMS, &String::from_iter(prose().chain(CALL)), "");
    let times = in_turns(ROUNDS, [&mut || guarded(STREAMS), &mut direct])?.map(Samples::from_iter);
    Ok(vec![Row::cost("1,000 guarded streams", "no proxy", "ms", times.each_ref()).aiming_at(1.05)])
}

/// Reads a whole response, which is parsed only once all streams have ended.
async fn read(address: String, key: String, number: u32) -> Result<(Duration, String)> {
    let tools = json!([{"type": "function", "function": {"name": "tide", "parameters": {"type": "object"}}}]);
    let body = json!({"model": "any", "stream": true, "tools": tools, "messages": [{"role": "user", "content": "When?"}]}).to_string();
    let request = format!(
        "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n\
         Toolcell-Tenant: t{}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        number % TENANTS,
        body.len(),
    );
    tokio::time::sleep(STAGGER * number).await;
    let (began, mut socket, mut text) =
        (Instant::now(), TcpStream::connect(address).await?, Vec::with_capacity(64 << 10));
    socket.write_all(request.as_bytes()).await?;
    socket.read_to_end(&mut text).await?;
    Ok((began.elapsed(), String::from_utf8(text)?))
}

fn joined(response: &str, part: &str) -> String {
    let chunks =
        response.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    let pointer = format!("/choices/0/delta/{part}");
    chunks.filter_map(|chunk| Some(chunk.pointer(&pointer)?.as_str()?.to_owned())).collect()
}
