//! `read`: a range of lines, in memory that does not grow with the file.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytes;
use memchr::{memchr, memchr_iter};
use serde::{Deserialize, Serialize};
use toolcell_catalog::internal::text::size;
use toolcell_catalog::{Error, Output, Result};

use crate::encoding::{BINARY, Encoding, utf8_text};
use crate::root::{failure, normalize, quoted};
use crate::tools::{Job, output};

const MAX_LINES: u64 = 20_000;
const MAX_BYTES: usize = 1 << 20;
/// The largest file that may be read without naming a range of lines.
const MAX_WHOLE: u64 = 64 << 20;
/// The longest line that is shown, even in part, or searched.
pub(crate) const MAX_LINE: usize = 16 << 20;
const BUFFER: u64 = 64 << 10;

#[derive(Deserialize)]
pub(crate) struct Request {
    path: String,
    start_line: Option<u64>,
    end_line: Option<u64>,
}

#[derive(Serialize)]
struct Excerpt {
    path: String,
    start_line: u64,
    end_line: u64,
    total_lines: u64,
    /// Whether the excerpt is less than the range that was asked for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    /// Whether the excerpt is only the start of one line, since all of it would not fit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial_line: bool,
    /// The `start_line` at which to go on, if lines of the range are left.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_start_line: Option<u64>,
    /// The text comes last, so that `code_exec` can shorten it without parsing all of it.
    content: String,
}

pub(crate) fn run(job: &Job, request: Request) -> Result<Output> {
    let (file, length) = job.root.open_file(&request.path)?;
    excerpt(job, request, BufReader::with_capacity(length.clamp(1, BUFFER) as usize, file), length)
}

/// Reads without blocking. Returns `None` unless the file is small and the kernel has it in memory.
pub(crate) fn run_at_once(job: &Job, request: Request) -> Option<Result<Output>> {
    let bytes = job.root.cached_file(&request.path, BUFFER)?;
    Some(excerpt(job, request, &bytes[..], bytes.len() as u64))
}

fn excerpt(job: &Job, request: Request, mut reader: impl BufRead, length: u64) -> Result<Output> {
    match Encoding::of(reader.fill_buf().map_err(|error| failure(&request.path, &error))?) {
        Encoding::Utf8 => utf8_excerpt(job, request, reader, length),
        _ => utf8_excerpt(job, request, BufReader::new(DecodeReaderBytes::new(reader)), length),
    }
}

fn utf8_excerpt(job: &Job, request: Request, mut reader: impl BufRead, length: u64) -> Result<Output> {
    let Request { path, start_line, end_line } = request;
    let refused = |problem: &str| Error::tool(format!("{} {problem}", quoted(&path)));
    let failed = |error| failure(&path, &error);
    let (start, end) = (start_line.unwrap_or(1), end_line.unwrap_or(u64::MAX));
    if end < start {
        return Err(Error::tool(format!(
            "end_line {end} comes before start_line {start}. Both count from 1"
        )));
    }
    let head = reader.fill_buf().map_err(failed)?;
    if memchr(0, head).is_some() {
        return Err(refused(BINARY));
    }
    if head.starts_with("\u{feff}".as_bytes()) {
        reader.consume(3);
    }
    if length > MAX_WHOLE && start_line.is_none() && end_line.is_none() {
        let [length, most] = [length, MAX_WHOLE].map(size);
        let why =
            format!("is too large to read whole: {length} is over {most}. Give start_line and end_line");
        return Err(refused(&why));
    }

    let before = skip_lines(job, &mut reader, start - 1).map_err(failed)?;
    let wanted = (end - start + 1).min(MAX_LINES);
    let (mut bytes, whole, overflow) = take_lines(&mut reader, wanted).map_err(failed)?;
    match overflow {
        None => {}
        Some(0) => {
            let rest = (&mut reader).take(MAX_LINE as u64).skip_until(b'\n').map_err(failed)?;
            if bytes.len() + rest > MAX_LINE {
                let limit = size(MAX_LINE as u64);
                return Err(refused(&format!("has a line that is too long: line {start} is over {limit}")));
            }
        }
        Some(line_start) => bytes.truncate(line_start),
    }
    let is_cut = overflow == Some(0);
    let shown = whole + u64::from(is_cut);
    let content = utf8_text(&bytes, is_cut).map_err(refused)?.replace("\r\n", "\n");
    let total_lines = before + shown + skip_lines(job, &mut reader, u64::MAX).map_err(failed)?;
    if start > total_lines.max(1) {
        return Err(refused(&format!("has {total_lines} lines, so start_line {start} is past its end")));
    }
    let end_line = before + shown;
    let last = end.min(total_lines);
    output(&Excerpt {
        path: normalize(&path)?,
        start_line: start,
        end_line,
        total_lines,
        truncated: is_cut || end_line < last,
        partial_line: is_cut,
        next_start_line: (end_line < last).then_some(end_line + 1),
        content,
    })
}

/// Skips up to `count` lines, and returns how many there were.
fn skip_lines(job: &Job, reader: &mut impl BufRead, count: u64) -> io::Result<u64> {
    let mut skipped = 0;
    let mut is_mid_line = false;
    while skipped < count {
        job.check_running().map_err(io::Error::other)?;
        let chunk = reader.fill_buf()?;
        let Some(last) = chunk.last() else { return Ok(skipped + u64::from(is_mid_line)) };
        let here = (memchr_iter(b'\n', chunk).count() as u64).min(count - skipped);
        (skipped, is_mid_line) = (skipped + here, *last != b'\n');
        let end = if skipped == count { memchr_iter(b'\n', chunk).nth(here as usize - 1) } else { None };
        let used = end.map_or(chunk.len(), |end| end + 1);
        reader.consume(used);
    }
    Ok(skipped)
}

/// Reads up to `count` lines. Returns the bytes, the number of whole lines, and the start of a last line that did not
/// fit.
fn take_lines(reader: &mut impl BufRead, count: u64) -> io::Result<(Vec<u8>, u64, Option<usize>)> {
    let mut bytes = Vec::new();
    let mut room = reader.take(MAX_BYTES as u64);
    for whole in 0..count {
        let start = bytes.len();
        let read = room.read_until(b'\n', &mut bytes)?;
        if read == 0 {
            return Ok((bytes, whole, None));
        }
        if !bytes.ends_with(b"\n") && !room.get_mut().fill_buf()?.is_empty() {
            return Ok((bytes, whole, Some(start)));
        }
    }
    Ok((bytes, count, None))
}
