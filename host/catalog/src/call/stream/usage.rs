//! The limits of guard streams, and the accounting of what they use.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{DetectorInput, StreamEvent};
use crate::model::text::{clip, one_line, size};
use crate::model::{Budget, Error, ErrorKind, Result, ScopeId, Share, Usage};

/// The stop reasons that are counted separately. A detector may return any reason, and the counters must stay few.
const REASONS: [&str; 5] = ["rejected", "truncated", "duplicate", "same_name", "call_cap"];
const LOGGED_CHARACTERS: usize = 120;
const MAX_OPEN_CALLS: usize = 256;

/// The limits for guard streams, which are separate from the [`Capacity`](crate::Capacity) for calls. A detector's
/// own [`Limits`](crate::Limits) apply to each chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamLimits {
    /// Detectors at work on the node: a stream counts once for each in its chain. Default: 1,024.
    pub open: usize,
    /// Detectors at work for one tenant. Default: 256.
    pub tenant_open: usize,
    /// Bytes that the node's detector instances may hold together. Default: 4 GiB.
    pub memory: u64,
    /// Bytes that one tenant's detector instances may hold together. Default: 1 GiB.
    pub tenant_memory: u64,
    /// Bytes that one stream may take in. A stream may release twice as many. Default: 64 MiB.
    pub input: u64,
    /// Fuel for one stream. Default: 100 billion.
    pub fuel: u64,
}

impl Default for StreamLimits {
    fn default() -> Self {
        Self {
            open: 1024,
            tenant_open: 256,
            memory: 4 << 30,
            tenant_memory: 1 << 30,
            input: 64 << 20,
            fuel: 100_000_000_000,
        }
    }
}

/// The counts for all guard streams of a registry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamStats {
    /// Streams that were admitted.
    pub opened: u64,
    /// Streams that ended in an error.
    pub failed: u64,
    /// Tool calls that passed the detectors and were released.
    pub released_calls: u64,
    /// Stops by their reason. A reason that the stream guard never uses counts as `other`.
    pub stops: BTreeMap<&'static str, u64>,
}

/// The budgets and counts that all streams of a registry share.
pub(crate) struct Streams {
    limits: StreamLimits,
    open: Arc<Budget>,
    memory: Arc<Budget>,
    stats: Arc<Mutex<StreamStats>>,
}

/// What one stream has used, checked against its limits.
pub(super) struct StreamUsage {
    scope: ScopeId,
    limits: StreamLimits,
    /// The stream's shares of the budgets for open detectors and for memory, until it ends.
    shares: Option<(Share, Share)>,
    stats: Arc<Mutex<StreamStats>>,
    began: Instant,
    fuel: u64,
    memory: u64,
    bytes_in: u64,
    bytes_out: u64,
    /// The index, the name and the start of the arguments of calls that have not ended.
    calls: VecDeque<(u32, String, String)>,
}

impl Streams {
    pub fn new(limits: StreamLimits) -> Self {
        let bytes = |bytes: u64| bytes.try_into().unwrap_or(usize::MAX);
        Self {
            limits,
            open: Budget::new(limits.open, limits.tenant_open),
            memory: Budget::new(bytes(limits.memory), bytes(limits.tenant_memory)),
            stats: Arc::default(),
        }
    }

    pub fn stats(&self) -> StreamStats {
        self.stats.lock().clone()
    }

    pub(super) fn admit(&self, scope: &ScopeId, detectors: usize) -> Result<StreamUsage> {
        let mut open_share = self.open.share(scope.tenant());
        if !open_share.grow_to(detectors) {
            return Err(busy(scope, "another stream"));
        }
        self.stats.lock().opened += 1;
        Ok(StreamUsage {
            scope: scope.clone(),
            limits: self.limits,
            shares: Some((open_share, self.memory.share(scope.tenant()))),
            stats: self.stats.clone(),
            began: Instant::now(),
            fuel: 0,
            memory: 0,
            bytes_in: 0,
            bytes_out: 0,
            calls: VecDeque::new(),
        })
    }
}

impl StreamUsage {
    pub fn scope(&self) -> &ScopeId {
        &self.scope
    }

    pub fn count_input(&mut self, input: &DetectorInput) -> Result<()> {
        self.bytes_in += match input {
            DetectorInput::Text(text) => text.len(),
            DetectorInput::Events(events) => events.iter().map(StreamEvent::size).sum(),
            DetectorInput::End => 0,
        } as u64;
        if self.bytes_in > self.limits.input {
            return Err(limit_error(
                ErrorKind::Output,
                "the model's response is longer than",
                &size(self.limits.input),
                "input",
            ));
        }
        Ok(())
    }

    /// Updates the totals from each detector's fuel and memory so far, and checks them against the limits.
    pub fn charge(&mut self, usage: impl Iterator<Item = (u64, u64)>) -> Result<()> {
        (self.fuel, self.memory) =
            usage.fold((0, 0), |all, one| (one.0.saturating_add(all.0), all.1 + one.1));
        if self.fuel > self.limits.fuel {
            return Err(limit_error(
                ErrorKind::Fuel,
                "the detectors have burnt more fuel than",
                &self.limits.fuel.to_string(),
                "fuel",
            ));
        }
        let bytes = self.memory.try_into().unwrap_or(usize::MAX);
        if self.shares.as_mut().is_some_and(|(_, memory)| !memory.grow_to(bytes)) {
            return Err(busy(&self.scope, "the memory of this stream"));
        }
        Ok(())
    }

    pub fn count_output(&mut self, deltas: &[StreamEvent]) -> Result<()> {
        self.bytes_out += deltas.iter().map(StreamEvent::size).sum::<usize>() as u64;
        if self.bytes_out / 2 > self.limits.input {
            return Err(limit_error(
                ErrorKind::Output,
                "the detectors gave out more than twice",
                &size(self.limits.input),
                "input",
            ));
        }
        deltas.iter().for_each(|delta| self.note(delta));
        Ok(())
    }

    fn note(&mut self, delta: &StreamEvent) {
        let (tenant, env) = (self.scope.tenant().as_str(), self.scope.env().as_str());
        match delta {
            StreamEvent::CallStart { index, name, .. } => {
                self.calls.truncate(MAX_OPEN_CALLS);
                self.calls.push_front((*index, one_line(&clip(name, 128)), String::new()));
            }
            StreamEvent::CallArgs { index, fragment } => {
                if let Some((.., kept)) = self.calls.iter_mut().find(|(open, ..)| open == index)
                    && kept.len() < LOGGED_CHARACTERS * char::MAX_LEN_UTF8
                {
                    kept.extend(fragment.chars().take(LOGGED_CHARACTERS));
                }
            }
            StreamEvent::CallEnd { index } => {
                let position = self.calls.iter().position(|(open, ..)| open == index);
                if let Some((_, tool, kept)) = position.and_then(|it| self.calls.remove(it)) {
                    self.stats.lock().released_calls += 1;
                    let arguments = one_line(&String::from_iter(kept.chars().take(LOGGED_CHARACTERS)));
                    tracing::debug!(target: "toolcell::guard", tenant, env, tool, arguments, "releasing a call");
                    tracing::info!(target: "toolcell::guard", tenant, env, tool, "released a call");
                }
            }
            StreamEvent::Stop(reason) => {
                let reason = REASONS.into_iter().find(|known| known == reason).unwrap_or("other");
                *self.stats.lock().stops.entry(reason).or_default() += 1;
                tracing::info!(target: "toolcell::guard", tenant, env, reason, "stopped a response");
            }
            _ => {}
        }
    }

    pub fn release_shares(&mut self) {
        self.shares = None;
    }

    pub fn fail(&mut self, error: &Error) {
        self.release_shares();
        self.stats.lock().failed += 1;
        let (tenant, env) = (self.scope.tenant().as_str(), self.scope.env().as_str());
        let (kind, message) = (error.kind().as_str(), one_line(error.message()));
        // Errors of these kinds contain a detector's words, which may quote the stream.
        if matches!(error.kind(), ErrorKind::InvalidArguments | ErrorKind::Tool | ErrorKind::Trap) {
            tracing::debug!(target: "toolcell::guard", tenant, env, "a stream's error: {message}");
            tracing::warn!(target: "toolcell::guard", tenant, env, kind, "a stream failed, for a cause that is logged at `debug`");
        } else {
            tracing::warn!(target: "toolcell::guard", tenant, env, kind, "a stream failed: {message}");
        }
    }

    pub fn usage(&self) -> Usage {
        Usage { fuel: self.fuel, time: self.began.elapsed(), peak_memory: self.memory, warm: None }
    }
}

fn limit_error(kind: ErrorKind, what: &str, limit: &str, key: &str) -> Error {
    Error::new(
        kind,
        format!("{what} a stream's limit of {limit}. The operator can raise `{key}` under [streams]."),
    )
}

fn busy(scope: &ScopeId, what: &str) -> Error {
    let message = format!("tenant '{}' has no room for {what} now; try again shortly", scope.tenant());
    Error::new(ErrorKind::Busy, message).with_retry_after(Duration::from_secs(1))
}
