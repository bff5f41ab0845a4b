//! Answers a guest's calls to the host from a recording, and notices where they depart from it.

use std::collections::HashMap;
use std::sync::Arc;

use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{RecordingExt, Replay, ReplayReport, TapingExt};
use toolcell_catalog::{Call, ErrorKind};
use wasmtime::{bail, format_err};

/// The most bytes of a call to the host that a message quotes.
const MAX_QUOTED: usize = 300;

pub(crate) struct Player {
    replay: Arc<Replay>,
    /// Whether the guest is the one that was recorded.
    is_original: bool,
    /// Where the next line begins.
    position: usize,
    /// How many calls the guest has made.
    count: usize,
    /// The latest result of each reading, for a changed guest that makes it more often.
    readings: HashMap<String, Option<String>>,
    report: ReplayReport,
}

pub(crate) enum Reply {
    /// The recorded results, in JSON.
    Recorded(String),
    /// The host may answer, since that gives the guest no access.
    Live,
}

/// One line of a recording.
#[derive(Clone, Copy)]
struct Line<'a> {
    request: &'a str,
    results: Option<&'a str>,
    length: usize,
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    text.split_inclusive('\n').map(|whole| {
        let line = whole.trim_end_matches('\n');
        let (request, results) =
            line.split_once('\t').map_or((line, None), |(it, results)| (it, Some(results)));
        Line { request, results, length: whole.len() }
    })
}

/// Whether a call reads a clock or the environment, so that its last answer can be given again.
fn is_reading(request: &str) -> bool {
    request.starts_with("wasi:cli/environment#")
        || (request.starts_with("wasi:clocks/") && !request.contains("#subscribe"))
}

/// Whether a changed guest may make this call more or less often than the recorded one, and still go on.
fn is_ambient(request: &str) -> bool {
    is_reading(request) || request.starts_with("wasi:random/")
}

impl Player {
    pub fn new(replay: Arc<Replay>, is_original: bool) -> Self {
        Self {
            replay,
            is_original,
            position: 0,
            count: 0,
            readings: HashMap::new(),
            report: ReplayReport::default(),
        }
    }

    /// The fuel after which the guest was stopped from outside, if it is to be stopped there again.
    pub fn fuel_until_stop(&self) -> Option<u64> {
        let recorded = self.replay.recording.call();
        let was_stopped =
            recorded.answer.is_none() || recorded.error().is_some_and(|it| it.kind() == ErrorKind::Fuel);
        (self.is_original && was_stopped).then_some(recorded.own_fuel)
    }

    /// Returns the answer to a call. The error stops the guest.
    pub fn answer(&mut self, request: &str) -> wasmtime::Result<Reply> {
        self.count += 1;
        let replay = self.replay.clone();
        let all = replay.recording.host_calls();
        loop {
            let next = lines(&all[self.position..]).next();
            if let Some(line) = next.filter(|line| line.request == request) {
                self.pass(line);
                return line
                    .results
                    .map(|it| Reply::Recorded(it.to_owned()))
                    .ok_or_else(|| self.reach_stop());
            }
            let departure = describe_departure(self.count, request, next.map(|line| line.request));
            self.report.departure.get_or_insert_with(|| departure.clone());
            match next {
                _ if self.is_original => {}
                _ if is_reading(request) => return Ok(self.repeat_reading(request, all)),
                _ if is_ambient(request) => return Ok(Reply::Live),
                Some(line) if is_ambient(line.request) => {
                    self.pass(line);
                    continue;
                }
                _ => {}
            }
            bail!(Departed(departure));
        }
    }

    /// Follows a drop of a handle, which is recorded only if the guest was stopped in it.
    pub fn follow_drop(&mut self, request: &str) -> wasmtime::Result<()> {
        let replay = self.replay.clone();
        match lines(&replay.recording.host_calls()[self.position..]).next() {
            Some(line) if line.request == request => {
                self.pass(line);
                Err(self.reach_stop())
            }
            _ => Ok(()),
        }
    }

    fn pass(&mut self, line: Line) {
        self.position += line.length;
        if !self.is_original && is_reading(line.request) {
            self.readings.insert(line.request.to_owned(), line.results.map(str::to_owned));
        }
    }

    fn repeat_reading(&mut self, request: &str, all: &str) -> Reply {
        let first = || Some(lines(all).find(|line| line.request == request)?.results?.to_owned());
        self.readings
            .entry(request.to_owned())
            .or_insert_with(first)
            .clone()
            .map_or(Reply::Live, Reply::Recorded)
    }

    fn reach_stop(&mut self) -> wasmtime::Error {
        self.report.has_same_outcome = true;
        format_err!("the recording ends here")
    }

    /// Charges the call for the recorded work of the host and of nested calls, and reports.
    pub(super) fn finish(mut self, call: &Call, own_fuel: u64) {
        let (recorded, all) = (self.replay.recording.call(), self.replay.recording.host_calls());
        // A panic reads the environment, which a mended guest then does not.
        match lines(&all[self.position..]).find(|line| self.is_original || !is_ambient(line.request)) {
            Some(Line { request, .. }) => {
                let (count, next) = (self.count, quoted(request, 0));
                let departure =
                    format!("after {count} calls to the host: it ended, where the recording has {next}");
                self.report.departure.get_or_insert(departure);
            }
            None => self.report.has_same_outcome |= self.fuel_until_stop() == Some(own_fuel),
        }
        self.report.has_same_fuel = own_fuel == recorded.own_fuel;
        if call.replays_original() {
            call.charge(recorded.fuel.saturating_sub(recorded.own_fuel), 0);
        }
        *self.replay.report.lock() = self.report;
    }
}

/// Stops a guest whose call to the host the recording cannot answer.
#[derive(Debug)]
pub(crate) struct Departed(String);

impl std::fmt::Display for Departed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "departs from the recording {}", self.0)
    }
}

impl std::error::Error for Departed {}

fn describe_departure(count: usize, request: &str, recorded: Option<&str>) -> String {
    let common =
        request.bytes().zip(recorded.unwrap_or_default().bytes()).take_while(|(a, b)| a == b).count();
    let recorded = recorded.map_or("no further call".to_owned(), |it| quoted(it, common));
    format!(
        "at call {count} to the host: it asked for {}, where the recording has {recorded}",
        quoted(request, common)
    )
}

/// Shortens a request to its function, and the part of its arguments around the byte `at`.
fn quoted(request: &str, at: usize) -> String {
    let (function, from) = (request.split(' ').next().unwrap_or_default(), at.saturating_sub(MAX_QUOTED / 3));
    one_line(&match from > function.len() {
        true => format!("{function} …{}", clip(&request[request.floor_char_boundary(from)..], MAX_QUOTED)),
        false => clip(request, MAX_QUOTED).into_owned(),
    })
}
