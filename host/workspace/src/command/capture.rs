//! Reads a command's output as it comes, and keeps only the head and the tail.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use serde_json::json;

/// How many bytes are kept at each end of each stream.
const KEPT: usize = 16 << 10;
/// The limit on each end once escaped as JSON, where a byte can take six. All four ends then fit an op's default
/// output.
const KEPT_ESCAPED: usize = 30 << 10;

/// Standard output and standard error.
pub(super) struct Pipes([Capture; 2]);

#[derive(Default)]
struct Capture {
    /// `None` once the stream has ended.
    pipe: Option<File>,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Pipes {
    pub fn of(child: &mut Child) -> Self {
        let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        Self(pipes.map(|pipe| Capture { pipe: pipe.map(File::from), ..Capture::default() }))
    }

    /// Reads once from each pipe that is ready within `wait`. Returns false if both had already ended.
    pub fn read(&mut self, wait: Duration) -> bool {
        let open = self.0.iter().filter_map(|capture| capture.pipe.as_ref());
        let mut polled = Vec::from_iter(open.map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        if polled.is_empty() {
            return false;
        }
        let _ = poll(&mut polled, Some(&wait.try_into().unwrap_or_default()));
        let ready = Vec::from_iter(polled.iter().map(|it| !it.revents().is_empty()));
        let open = self.0.iter_mut().filter(|capture| capture.pipe.is_some());
        for (capture, is_ready) in open.zip(ready) {
            if is_ready {
                capture.read();
            }
        }
        true
    }

    pub fn finish(mut self, timeout: Duration) -> [String; 2] {
        let began = Instant::now();
        while let Some(left) = timeout.checked_sub(began.elapsed())
            && self.read(left)
        {}
        self.0.map(Capture::into_text)
    }
}

impl Capture {
    fn read(&mut self) {
        let mut buffer = [0; 64 << 10];
        match self.pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(length @ 1..)) => self.keep(&buffer[..length]),
            Some(Err(error)) if error.kind() == ErrorKind::Interrupted => {}
            _ => self.pipe = None,
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.dropped += self.tail.drain(..self.tail.len().saturating_sub(KEPT)).len() as u64;
    }

    fn into_text(mut self) -> String {
        let all = [&self.head[..], self.tail.make_contiguous()].concat();
        let (mut head, mut tail) = all.split_at(all.len() / 2);
        let is_too_long = |bytes| json!(String::from_utf8_lossy(bytes)).to_string().len() > KEPT_ESCAPED;
        while is_too_long(head) {
            head = &head[..head.len() / 2];
        }
        while is_too_long(tail) {
            tail = &tail[tail.len() / 2..];
        }
        let dropped = self.dropped + (all.len() - head.len() - tail.len()) as u64;
        if dropped == 0 {
            return String::from_utf8_lossy(&all).into_owned();
        }
        let [head, tail] = [head, tail].map(String::from_utf8_lossy);
        let cut = char::REPLACEMENT_CHARACTER;
        format!(
            "{}\n<{dropped} bytes truncated>\n{}",
            head.trim_end_matches(cut),
            tail.trim_start_matches(cut)
        )
    }
}
