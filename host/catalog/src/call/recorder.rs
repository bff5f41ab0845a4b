//! Decides which calls are recorded, and collects a recording until its call has ended.

use std::sync::Arc;

use easy_ext::ext;

use crate::call::{Call, CallExt, ToolExt, ToolKind};
use crate::model::text::size;
use crate::model::{
    Error, ErrorKind, Output, RecordedCall, Recording, RecordingExt, Replay, Result, Share, Taping,
    fingerprint,
};

/// The recording of one run of a guest, while it is being written.
pub struct Recorder {
    call: RecordedCall,
    /// The lines so far, or why the recording was given up.
    host_calls: Result<String, String>,
    max_size: usize,
    share: Share,
}

impl Recorder {
    /// Appends text. Past a limit the recording is given up, and the call goes on.
    pub fn push(&mut self, text: &str) {
        let Ok(lines) = &mut self.host_calls else { return };
        let total = self.call.arguments.len() + lines.len() + text.len();
        let why = if total > self.max_size {
            format!("its recording would be larger than {}", size(self.max_size as u64))
        } else if !self.share.grow_to(total.next_multiple_of(64 << 10)) {
            "its tenant's other calls hold too much memory".to_owned()
        } else {
            return lines.push_str(text);
        };
        self.give_up(&why);
    }

    /// Drops the recording. `why` continues a sentence after "since".
    pub fn give_up(&mut self, why: &str) {
        self.host_calls = Err(why.to_owned());
        self.share.set(0);
    }

    /// Whether the recording has been dropped.
    pub fn is_given_up(&self) -> bool {
        self.host_calls.is_err()
    }

    /// Takes back the unfinished last line.
    pub fn drop_line(&mut self) {
        if let Ok(lines) = &mut self.host_calls {
            lines.truncate(lines.rfind('\n').map_or(0, |at| at + 1));
        }
    }

    /// Ends the last line, if it is unfinished.
    pub fn end_line(&mut self) {
        if self.host_calls.as_ref().is_ok_and(|lines| !lines.is_empty() && !lines.ends_with('\n')) {
            self.push("\n");
        }
    }
}

/// Methods of [`Call`] for the sandbox, which records and replays.
#[ext(TapingExt)]
pub impl Call {
    /// Whether the call is recorded or replayed.
    fn is_taped(&self) -> bool {
        self.0.options.taping.is_some()
            || (matches!(self.tool().kind(), ToolKind::Component { records_failures: true, .. })
                && self.catalog().dispatcher().keeps_recordings)
    }

    /// The recording that the call repeats.
    fn replay(&self) -> Option<&Arc<Replay>> {
        match &self.0.options.taping {
            Some(Taping::Replay(replay)) => Some(replay),
            _ => None,
        }
    }

    /// Whether the call repeats a recording on the code that made it.
    fn replays_original(&self) -> bool {
        let digest = || self.tool().digest().map(|it| it.to_string());
        self.replay().is_some_and(|it| digest().as_ref() == Some(&it.recording.call.digest))
    }

    /// Begins a recording of the guest that is about to start.
    fn recorder(&self, is_quick: bool) -> Recorder {
        let tool = self.tool();
        let mut call = RecordedCall {
            plugin: tool.id().plugin().to_owned(),
            digest: tool.digest().map(|it| it.to_string()).unwrap_or_default(),
            operation: tool.id().operation().to_owned(),
            is_provider: tool.provider_descriptor().is_some(),
            arguments: self.arguments_json().to_owned(),
            is_quick,
            ..RecordedCall::default()
        };
        call.set_limits(self.limits_left());
        let max_size = match self.0.options.taping {
            Some(_) => Recording::MAX_SIZE,
            None => Recording::MAX_UNASKED_SIZE,
        };
        let share = self.catalog().dispatcher().recordings.share(self.scope().tenant());
        let mut recorder = Recorder { call, host_calls: Ok(String::new()), max_size, share };
        recorder.push("");
        recorder
    }

    /// Keeps the recording of a guest that has ended, in any way.
    fn note_recorded(&self, mut recorder: Recorder, own_fuel: u64) {
        recorder.call.own_fuel = own_fuel;
        *self.0.recorder.lock() = Some(Box::new(recorder));
    }

    /// Adds the guest's answer to its recording.
    fn note_answer(&self, answer: Result<&Output, &Error>) {
        if let Some(recorder) = &mut *self.0.recorder.lock() {
            recorder.call.answer = Some(fingerprint(answer));
        }
    }
}

/// Refuses to record or replay a tool that does not run in the sandbox alone.
pub(crate) fn check_taping(call: &Call) -> Result<()> {
    if call.0.options.taping.is_none() || call.tool().handler().can_be_taped() {
        return Ok(());
    }
    let tool = call.tool().id();
    let message = format!("'{tool}' cannot be recorded, since the host or another server does its work.");
    Err(Error::new(ErrorKind::Denied, message))
}

/// Completes the recording of a call that has ended. Returns it if it is for the audits, and not for the caller.
pub(crate) fn finish(call: &Call, error: Option<&Error>, fuel: u64) -> Option<Arc<Recording>> {
    let Recorder { call: mut recorded, host_calls, share, .. } = *call.0.recorder.lock().take()?;
    recorded.fuel = fuel;
    recorded.error = error.map(Error::to_json);
    // An id is no secret, since only an admin can read a recording.
    let id = format!("rec_{:032x}", fastrand::u128(..));
    let recording =
        host_calls.map(|host_calls| Recording { id, call: recorded, host_calls, _share: Some(share) });
    if let Some(Taping::Record(cell)) = &call.0.options.taping {
        cell.get_or_init(|| recording);
        return None;
    }
    error?;
    let (tool, tenant) = (call.tool().id(), call.scope().tenant().as_str());
    let warn =
        |why: &String| tracing::warn!(tenant, "a failed call of '{tool}' is not recorded, since {why}");
    recording.inspect_err(warn).ok().map(Arc::new)
}
