//! The quiet tenant. It has a thread and a plain socket of its own, so that it never waits for the noisy client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use crate::load::node::Node;

const PERIOD: Duration = Duration::from_millis(4);
const CALLS_PER_CONNECTION: u32 = 25;

pub struct Quiet {
    running: Sender<()>,
    thread: JoinHandle<Result<Vec<Duration>>>,
}

impl Quiet {
    /// Starts the quiet tenant. Its calls count up in a session, so they also show that the session is never lost.
    pub fn start(node: &Node, tenant: u64) -> Result<Self> {
        let (address, (running, stopped)) = (node.address().to_owned(), mpsc::channel());
        let request = format!(
            "POST /v1/tenants/t{tenant}/envs/prod/tools/counter/count HTTP/1.1\r\nHost: localhost\r\n\
             Authorization: Bearer key{tenant}\r\nToolcell-Session: quiet\r\nContent-Length: 0\r\n\r\n"
        );
        let connect = move || TcpStream::connect(&address).map(BufReader::new);
        let mut socket = connect()?;
        call(&mut socket, &request, 1)?;
        let thread = thread::spawn(move || {
            let (began, mut times) = (Instant::now(), Vec::new());
            for count in 1.. {
                // A call is timed from when it was due, so that a stall counts for all the calls that it held up.
                let due = began + PERIOD * count;
                if stopped.recv_timeout(due.saturating_duration_since(Instant::now())).is_ok() {
                    break;
                }
                if count.is_multiple_of(CALLS_PER_CONNECTION) {
                    socket = connect()?;
                }
                call(&mut socket, &request, count + 1)?;
                times.push(due.elapsed());
            }
            Ok(times)
        });
        Ok(Self { running, thread })
    }

    /// Stops calling, and returns the p99 latency.
    pub fn stop(self) -> Result<Duration> {
        let _ = self.running.send(());
        let mut times = self.thread.join().map_err(|_| anyhow!("the quiet tenant panicked"))??;
        times.sort();
        times.get(times.len() * 99 / 100).copied().context("the quiet tenant made no call")
    }
}

fn call(socket: &mut BufReader<TcpStream>, request: &str, expected: u32) -> Result<()> {
    socket.get_mut().write_all(request.as_bytes())?;
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        ensure!(socket.read_line(&mut head)? > 0, "the quiet tenant's connection was closed");
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).context("no length")?;
    let mut body = String::new();
    socket.take(length.parse()?).read_to_string(&mut body)?;
    ensure!(body == expected.to_string(), "the quiet tenant's call {expected} gave {body}");
    Ok(())
}
