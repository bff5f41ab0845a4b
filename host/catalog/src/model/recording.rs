//! A recorded call, and its file.
//!
//! The file is text. Its first line has the format's version and a checksum of the rest. The second is the
//! [`RecordedCall`]. Each further line is one call to the host, in a form that only the sandbox knows. The last may
//! be the component, in base64.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use easy_ext::ext;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::{Digest, Error, ErrorExt, ErrorKind, Limits, LimitsExt, Output, Share};

const FORMAT: &str = "toolcell-recording";
const VERSION: &str = "1";
const COMPONENT: &str = "component ";

/// A call's arguments, and all that the host told its guest. `toolcell replay` repeats the call from it.
///
/// A recording has the user's data, and any variables and settings that the plugin read.
pub struct Recording {
    pub(crate) id: String,
    pub(crate) call: RecordedCall,
    pub(crate) host_calls: String,
    /// Counts the recording against its tenant, for as long as it is in memory.
    pub(crate) _share: Option<Share>,
}

/// What a [`Recording`] says of its call as a whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecordedCall {
    /// The plugin's name.
    pub plugin: String,
    /// The hash of its component.
    pub digest: String,
    /// The operation or context provider.
    pub operation: String,
    /// Whether that is a context provider.
    pub is_provider: bool,
    /// The arguments, as the guest got them.
    pub arguments: String,
    /// The limits on fuel, milliseconds, memory and output.
    pub(crate) limits: [u64; 4],
    /// Whether the code was Winch's, which counts fuel in its own way.
    pub is_quick: bool,
    /// The fuel that the guest's own code burnt.
    pub own_fuel: u64,
    /// The fuel of the whole call, with that of nested calls.
    pub fuel: u64,
    /// The [`fingerprint`] of the guest's answer, unless the guest was stopped.
    pub answer: Option<String>,
    /// The error that the caller got, as JSON.
    pub(crate) error: Option<Value>,
}

/// A recording that is being repeated, and what came of it.
pub struct Replay {
    /// What is repeated.
    pub recording: Recording,
    /// Filled in when the guest has ended.
    pub report: Mutex<ReplayReport>,
}

/// How a replay compares with its recording.
#[derive(Debug, Default)]
pub struct ReplayReport {
    /// The first difference between the guest's calls to the host and the recorded ones, as the rest of a sentence.
    pub departure: Option<String>,
    /// Whether the guest gave the recorded answer, or came to where it had been stopped.
    pub has_same_outcome: bool,
    /// Whether its own code burnt the recorded fuel.
    pub has_same_fuel: bool,
    /// The guest's backtrace, if it came to where it had been stopped.
    pub stopped_at: Option<String>,
}

/// Whether a call is recorded or replayed.
#[derive(Clone)]
pub enum Taping {
    /// The cell gets the recording when the call has ended, or the reason why there is none.
    Record(Arc<OnceLock<Result<Recording, String>>>),
    /// The guest is answered from a recording, and reaches nothing.
    Replay(Arc<Replay>),
}

impl Recording {
    /// A random id, such as `rec_1f0c6e5a9b3d4c7e8a2b5d6f0e9c1a34`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The text of the file that `toolcell replay` reads.
    pub fn to_text(&self) -> String {
        self.to_text_with(None)
    }
}

/// Methods of [`Recording`] for Toolcell's own crates.
#[ext(RecordingExt)]
pub impl Recording {
    /// The most bytes of a call's arguments and its calls to the host.
    const MAX_SIZE: usize = 64 << 20;
    /// The same for a call that is recorded only because of its plugin's settings.
    const MAX_UNASKED_SIZE: usize = 8 << 20;

    /// Like [`to_text`](Recording::to_text), with the plugin's component in the file.
    fn to_text_with(&self, component: Option<&[u8]>) -> String {
        let mut rest = format!("{}\n{}", json!(self.call), self.host_calls);
        if let Some(component) = component {
            rest.push_str(COMPONENT);
            STANDARD.encode_string(component, &mut rest);
            rest.push('\n');
        }
        format!("{FORMAT} {VERSION} {}\n{rest}", Digest::of(&rest))
    }

    /// Reads a file, and the component in it. The error is the rest of a sentence about the file.
    fn from_text(text: &str) -> Result<(Recording, Option<Vec<u8>>), String> {
        let damaged = || "is damaged: it was cut short or changed. Copy or record it again.".to_owned();
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        match Vec::from_iter(first.splitn(3, ' '))[..] {
            [FORMAT, VERSION, checksum] if checksum == Digest::of(rest).to_string() => {}
            [FORMAT, version, _] if version.parse::<u16>().is_ok_and(|it| it > 1) => {
                return Err("was made by a later release of Toolcell. Replay it with that one.".to_owned());
            }
            [FORMAT, ..] => return Err(damaged()),
            _ => {
                return Err("is no recording, or is damaged. `toolcell call --record FILE` makes one.".into());
            }
        }
        let (call, rest) = rest.split_once('\n').ok_or_else(damaged)?;
        let (host_calls, last) = rest.split_at(rest.trim_end().rfind('\n').map_or(0, |at| at + 1));
        let (host_calls, component) = match last.strip_prefix(COMPONENT) {
            Some(encoded) => (host_calls, Some(STANDARD.decode(encoded.trim_end()).map_err(|_| damaged())?)),
            None => (rest, None),
        };
        let call = serde_json::from_str(call).map_err(|_| damaged())?;
        Ok((
            Recording { id: String::new(), call, host_calls: host_calls.to_owned(), _share: None },
            component,
        ))
    }

    /// What the recording says of its call as a whole.
    fn call(&self) -> &RecordedCall {
        &self.call
    }

    /// The guest's calls to the host, one on each line.
    fn host_calls(&self) -> &str {
        &self.host_calls
    }
}

impl RecordedCall {
    /// The limits that the guest ran under.
    pub fn limits(&self) -> Limits {
        let [fuel, milliseconds, memory, output] = self.limits;
        Limits { fuel, timeout: Duration::from_millis(milliseconds), memory, output }.capped(&Limits::MAX)
    }

    pub(crate) fn set_limits(&mut self, Limits { fuel, timeout, memory, output }: Limits) {
        self.limits = [fuel, timeout.as_millis().try_into().unwrap_or(u64::MAX), memory, output];
    }

    /// The error that the caller got, if the call failed.
    pub fn error(&self) -> Option<Error> {
        let mut details = self.error.as_ref()?.as_object()?.clone();
        let (kind, message) = (details.remove("kind")?, details.remove("error")?);
        let kind = ErrorKind::ALL.iter().find(|it| kind == it.as_str())?;
        Some(Error::new(*kind, message.as_str()?).with_details(details.into()))
    }
}

/// Returns a hash of an answer, by which two runs are compared.
pub fn fingerprint(answer: Result<&Output, &Error>) -> String {
    let essence = match answer {
        Ok(output) => {
            let attachments = output.attachments().iter();
            let attachments = attachments.map(|it| json!([it.media_type, Digest::of(&it.data).to_string()]));
            json!([output.json(), Vec::from_iter(attachments)])
        }
        // A backtrace, which is indented, has line numbers only on an author's machine.
        Err(error) if error.kind() == ErrorKind::Trap => {
            Value::from_iter(error.message().lines().filter(|line| !line.starts_with(' ')))
        }
        Err(error) => json!([error.kind().as_str(), error.message(), error.fields()]),
    };
    Digest::of(essence.to_string()).to_string()
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Recording").field(&self.id).finish()
    }
}
