//! Turns whatever a guest prints or logs into a bounded number of log lines.
//!
//! Panics and exceptions quote users' data, and end up in what a guest prints or logs as an error. So that text is
//! logged at `debug`, unless the host has asked for it.

use std::sync::Arc;

use parking_lot::Mutex;
use toolcell_catalog::ScopeId;
use toolcell_catalog::internal::text::{clip, one_line};

use crate::bindings::host::Level;

const MAX_LINES_PER_CALL: u32 = 100;
const MAX_LINE: usize = 1024;

/// The log of one instance. Clones share it.
#[derive(Clone)]
pub(crate) struct GuestLog(Arc<Mutex<LogState>>);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Channel {
    Stdout,
    Stderr,
}

struct LogState {
    plugin: Arc<str>,
    scope: Option<ScopeId>,
    /// Whether printed lines and errors are logged above `debug`.
    shows_output: bool,
    /// Whether the log has said, in this call, that an error's text is at `debug`.
    has_noted_error: bool,
    lines: u32,
    /// The unfinished line of each channel.
    partial: [Vec<u8>; 2],
    /// A panic's report, or else the last line on standard error. It is kept even past the limit on lines.
    last_stderr: String,
    /// While a panic is being reported, the line of standard error that came before it.
    before_panic: Option<String>,
}

impl GuestLog {
    pub fn new(plugin: Arc<str>, scope: Option<ScopeId>, shows_output: bool) -> Self {
        let log = LogState {
            plugin,
            scope,
            shows_output,
            has_noted_error: false,
            lines: 0,
            partial: Default::default(),
            last_stderr: String::new(),
            before_panic: None,
        };
        Self(Arc::new(Mutex::new(log)))
    }

    /// Logs a message, and returns the line as it was logged, unless it was dropped.
    pub fn log(&self, level: Level, message: &str) -> Option<String> {
        let mut log = self.0.lock();
        if level != Level::Error || log.shows_output {
            return log.emit(level, message);
        }
        if !std::mem::replace(&mut log.has_noted_error, true) {
            log.trace(Level::Error, "the plugin logged an error, whose text is logged at `debug`");
        }
        log.emit(Level::Debug, message)
    }

    /// Logs what the guest has printed, line by line.
    pub fn write(&self, channel: Channel, bytes: &[u8]) {
        self.0.lock().write(channel, bytes);
    }

    /// Logs unfinished lines, resets the count of lines, and returns what the guest last wrote to standard error.
    pub fn end_call(&self) -> String {
        let mut log = self.0.lock();
        log.end_line(Channel::Stdout);
        log.end_line(Channel::Stderr);
        log.lines = 0;
        log.before_panic = None;
        log.has_noted_error = false;
        std::mem::take(&mut log.last_stderr)
    }
}

impl LogState {
    fn write(&mut self, channel: Channel, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let partial = &mut self.partial[channel as usize];
            // Keep a little more than fits, so that the cut is marked and falls between characters.
            let bytes_left = (MAX_LINE + 4).saturating_sub(partial.len());
            partial.extend_from_slice(&piece[..piece.len().min(bytes_left)]);
            if piece.ends_with(b"\n") {
                self.end_line(channel);
            }
        }
    }

    fn end_line(&mut self, channel: Channel) {
        let mut bytes = std::mem::take(&mut self.partial[channel as usize]);
        if !bytes.trim_ascii().is_empty() {
            let line = String::from_utf8_lossy(bytes.trim_ascii_end());
            if channel == Channel::Stderr {
                self.remember(&line);
            }
            self.emit(if self.shows_output { Level::Info } else { Level::Debug }, &line);
        }
        bytes.clear();
        self.partial[channel as usize] = bytes;
    }

    /// Keeps the part of standard error that best explains a crash.
    ///
    /// Rust reports a panic as `thread '…' panicked at FILE:LINE:COLUMN:`, the message, and a note. The runtimes of
    /// componentize-py and componentize-js print an uncaught exception, and then crash with a message of their own.
    fn remember(&mut self, line: &str) {
        let is_of_stack = line == "Stack:" || (line.starts_with(' ') && line.contains('@'));
        if let Some(start) = line.find("panicked at ").filter(|_| line.starts_with("thread ")) {
            self.before_panic = Some(std::mem::replace(&mut self.last_stderr, line[start..].to_owned()));
        } else if let Some(before) = &self.before_panic {
            if line == "Python function threw an unexpected exception" {
                self.last_stderr.clone_from(before);
            } else if self.last_stderr.len() < MAX_LINE && !line.starts_with("note: run with") {
                self.last_stderr.extend([" ", line]);
            }
        } else if !is_of_stack && !line.starts_with("Redirecting call to abort()") {
            line.clone_into(&mut self.last_stderr);
        }
    }

    fn emit(&mut self, level: Level, message: &str) -> Option<String> {
        self.lines = self.lines.saturating_add(1);
        let (level, line) = match self.lines.checked_sub(MAX_LINES_PER_CALL + 1) {
            None => (level, one_line(&clip(message, MAX_LINE))),
            Some(0) => (
                Level::Warn,
                format!("the call wrote more than {MAX_LINES_PER_CALL} lines; the rest is dropped"),
            ),
            Some(_) => return None,
        };
        self.trace(level, &line);
        Some(line)
    }

    fn trace(&self, level: Level, line: &str) {
        let plugin = &*self.plugin;
        let (tenant, env) =
            self.scope.as_ref().map(|scope| (scope.tenant().as_str(), scope.env().as_str())).unzip();
        match level {
            Level::Debug => tracing::debug!(target: "toolcell::guest", plugin, tenant, env, "{line}"),
            Level::Info => tracing::info!(target: "toolcell::guest", plugin, tenant, env, "{line}"),
            Level::Warn => tracing::warn!(target: "toolcell::guest", plugin, tenant, env, "{line}"),
            Level::Error => tracing::error!(target: "toolcell::guest", plugin, tenant, env, "{line}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interpreters_exception_is_what_is_remembered() {
        let python = "Traceback:\nValueError: no\n\nthread 'a' panicked at lib.rs:1:2:\n\
                      Python function threw an unexpected exception\nnote: run with more\n";
        let js = "no\nStack:\n  boom@a.js:5:31\nRedirecting call to abort() to mozalloc_abort\n";
        for (written, expected) in [(python, "ValueError: no"), (js, "no")] {
            let log = GuestLog::new("p".into(), None, false);
            log.write(Channel::Stderr, written.as_bytes());
            assert_eq!(log.end_call(), expected);
        }
    }
}
