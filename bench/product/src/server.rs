//! Measures how a server treats its tenants when some ask too much.

mod sign_in;

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bench_kit::rest::{Build, Server};

const SPINNERS: usize = 40;
const ROUNDS: usize = 5;
const CALLS_PER_ROUND: usize = 400;
/// The pause between requests is no multiple of the guests' tick, so that requests meet every phase of it.
const PAUSE: Duration = Duration::from_micros(2300);

const TENANTS: usize = 500;
const SLOTS: u32 = 50;
const CALL_TIME: Duration = Duration::from_millis(100);
const OVERLOAD: u32 = 3;
const CONNECTIONS_PER_TENANT: u32 = 6;
const SPAN: Duration = Duration::from_secs(30);

pub fn run(arguments: &[String]) -> Result<()> {
    let paths: Vec<PathBuf> = arguments.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
    let (toolcell, fixtures) =
        paths.first().zip(paths.last()).context("run this with `cargo xtask bench server`")?;
    let build = Build { toolcell: toolcell.clone(), fixtures: fixtures.clone() };
    sign_in::run(&build)?;
    noisy_neighbour(&build)?;
    overload(&build)
}

/// One tenant's calls and the probe, beside the same on the idle server.
fn noisy_neighbour(build: &Build) -> Result<()> {
    let sidecar = "limits = { fuel = 1_000_000_000_000_000, timeout = '1h', memory = '16MiB' }";
    let server = Server::start(build, sidecar, &format!("capacity.tenant_calls = {SPINNERS}"))?;
    let (mut idle, mut beside) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
    let sample = |[calls, probes]: &mut [Vec<Duration>; 2]| {
        thread::sleep(Duration::from_millis(500));
        let mut client = server.connect()?;
        for n in 0..CALLS_PER_ROUND {
            let call = client.call("quiet", "echo", &format!(r#"{{"value":{n}}}"#))?;
            thread::sleep(PAUSE);
            let probe = client.get("/healthz")?;
            thread::sleep(PAUSE);
            ensure!(call.body == n.to_string() && probe.status == 200, "a wrong answer: {}", call.body);
            calls.push(call.time);
            probes.push(probe.time);
        }
        Ok(())
    };
    for _ in 0..ROUNDS {
        sample(&mut idle)?;
        let mut spinners = (0..SPINNERS).map(|_| server.connect()).collect::<Result<Vec<_>>>()?;
        spinners.iter_mut().try_for_each(|it| it.begin("hog", "note", r#"{"text": "", "then": "loop"}"#))?;
        sample(&mut beside)?;
        spinners.iter().try_for_each(|it| it.is_waiting()?.then_some(()).context("a spinner has stopped"))?;
    }
    println!("Beside {SPINNERS} spinning calls of another tenant (target: p99 of 10 ms)");
    for (what, (idle, beside)) in ["A call", "/healthz"].iter().zip(idle.iter_mut().zip(&mut beside)) {
        let ratio = percentile(beside, 99) / percentile(idle, 99);
        println!("  {what:9} {}; idle: {}; p99 is {ratio:.1}x", spread(beside), spread(idle));
    }
    Ok(())
}

/// Each connection asks on a fixed schedule, and skips the turns that pass while it waits.
fn overload(build: &Build) -> Result<()> {
    let settings = format!(
        "capacity = {{ memory = '{}MiB', queue = {TENANTS} }}\ninstances.memory = '256MiB'",
        8 * SLOTS
    );
    let server = Server::start(build, "isolation = 'fresh'\nlimits.memory = '8MiB'", &settings)?;
    let capacity = f64::from(SLOTS) / CALL_TIME.as_secs_f64();
    let connections = TENANTS as u32 * CONNECTIONS_PER_TENANT;
    let period = CALL_TIME * connections / (SLOTS * OVERLOAD);
    let arguments = format!(r#"{{"text": "", "wait_ms": {}}}"#, CALL_TIME.as_millis());
    let start = Instant::now() + Duration::from_secs(2);
    let ask = |connection: u32| {
        let (mut client, mut answers) = (server.connect()?, Vec::new());
        let turns = (0..).map(|turn| start + period * connection / connections + period * turn);
        for turn in turns.take_while(|turn| *turn < start + SPAN) {
            let Some(wait) = turn.checked_duration_since(Instant::now()) else { continue };
            thread::sleep(wait);
            let answer = client.call(&format!("t{}", connection as usize % TENANTS), "note", &arguments)?;
            ensure!(answer.status == 429 || answer.body == r#"[""]"#, "a wrong answer: {}", answer.body);
            answers.push(answer);
        }
        Ok(answers)
    };
    let answers = thread::scope(|threads| {
        let spawn = |connection| {
            thread::Builder::new().stack_size(256 << 10).spawn_scoped(threads, move || ask(connection))
        };
        let askers = (0..connections).map(spawn).collect::<Result<Vec<_>, _>>()?;
        askers.into_iter().map(|asker| asker.join().expect("an asker panicked")).collect::<Result<Vec<_>>>()
    })?;

    let (mut shares, mut busy) = (vec![0.0; TENANTS], Vec::new());
    for (connection, answers) in answers.iter().enumerate() {
        shares[connection % TENANTS] += answers.iter().filter(|it| it.status == 200).count() as f64;
        busy.extend(answers.iter().filter(|it| it.status == 429).map(|it| it.time));
    }
    shares.sort_by(f64::total_cmp);
    let (served, seconds) = (shares.iter().sum::<f64>(), start.elapsed().as_secs_f64());
    let fairness = served.powi(2) / (TENANTS as f64 * shares.iter().map(|share| share * share).sum::<f64>());
    let offered = (served + busy.len() as f64) / SPAN.as_secs_f64() / capacity;
    println!("{TENANTS} tenants offering {offered:.1}x a capacity of {capacity:.0} calls a second");
    println!(
        "  Served    {:.0} a second; {} to {} for a tenant; Jain's index {fairness:.3}",
        served / seconds,
        shares[0],
        shares[TENANTS - 1]
    );
    println!("  Busy      {}", spread(&mut busy));
    println!(
        "  Memory    at most {} MiB, of a budget of {} MiB for calls",
        server.peak_mebibytes()?,
        8 * SLOTS
    );
    Ok(())
}

fn spread(times: &mut [Duration]) -> String {
    format!("p50 {:.2} ms, p99 {:.2} ms", percentile(times, 50), percentile(times, 99))
}

/// A percentile of the times, in milliseconds.
fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort();
    times.get(times.len().saturating_sub(1) * percent / 100).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
}
