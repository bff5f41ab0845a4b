//! Reads a bounded part of a file.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Serialize;
use toolcell_sdk::{Context, JsonSchema, Result};

use crate::folders::{Folders, explain};

const PART: usize = 64 << 10;
/// In base64, this still fits the default output limit.
const MAX_IMAGE: u64 = 2 << 20;
/// The most that is held in memory to edit or search.
const MAX_WHOLE: u64 = 8 << 20;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Content {
    pub path: PathBuf,
    /// The part that was asked for. It is empty for an image, which is attached.
    pub text: String,
    /// The bytes in the whole file.
    pub size: u64,
    /// If there is more, the `offset` that gives it.
    pub next_offset: Option<u64>,
    /// Whether bytes that are not UTF-8 were replaced. Writing such a text back would damage the file.
    pub lossy: bool,
}

pub enum Start {
    Byte(u64),
    Line(u64),
    LastLines(u64),
}

pub fn read(context: &Context, folders: &Folders, path: &str, start: Start, lines: u64) -> Result<Content> {
    let path = folders.to_read(path)?;
    let size = size_of_file(&path)?;
    if let Some(media_type) = image_type(&path) {
        if size > MAX_IMAGE {
            return Err(format!("{} has {size} bytes, and an image may have 2 MiB", path.display()).into());
        }
        context.attach(media_type, fs::read(&path).map_err(explain(&path))?);
        return Ok(Content { path, text: String::new(), size, next_offset: None, lossy: false });
    }

    let (offset, mut bytes) = part(&path, size, start, lines).map_err(explain(&path))?;
    if bytes.contains(&0) {
        return Err(format!(
            "{} is binary ({size} bytes); only UTF-8 text and images can be read",
            path.display()
        )
        .into());
    }
    if offset + (bytes.len() as u64) < size && bytes.len() == PART {
        // End after a line, or failing that before the character that the limit may have cut.
        let line_end = bytes.iter().rposition(|&byte| byte == b'\n').map(|end| end + 1);
        bytes.truncate(
            line_end.or((PART - 4..PART).rfind(|&place| bytes[place] & 0xC0 != 0x80)).unwrap_or(PART),
        );
    }
    let next_offset = Some(offset + bytes.len() as u64).filter(|&end| end < size);
    let (text, lossy) = (String::from_utf8_lossy(&bytes).into_owned(), str::from_utf8(&bytes).is_err());
    Ok(Content { path, text, size, next_offset, lossy })
}

pub fn whole(path: &Path) -> Result<Vec<u8>> {
    if size_of_file(path)? > MAX_WHOLE {
        return Err(format!("{} is over 8 MiB, so it can only be read in parts", path.display()).into());
    }
    fs::read(path).map_err(explain(path))
}

/// Refuses a pipe or a device, which could keep a read waiting.
fn size_of_file(path: &Path) -> Result<u64> {
    match fs::metadata(path).map_err(explain(path))? {
        file if file.is_file() => Ok(file.len()),
        folder if folder.is_dir() => Err(explain(path)(ErrorKind::IsADirectory.into())),
        _ => Err(format!("{} is not an ordinary file, and cannot be read", path.display()).into()),
    }
}

fn image_type(path: &Path) -> Option<&'static str> {
    match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "gif" => Some("image/gif"),
        "webp" => Some("image/webp"),
        _ => None,
    }
}

/// The bytes, and where they start.
fn part(path: &Path, size: u64, start: Start, lines: u64) -> io::Result<(u64, Vec<u8>)> {
    let mut file = BufReader::with_capacity(PART, File::open(path)?);
    let offset = match start {
        Start::Byte(offset) => offset.min(size),
        Start::Line(line) => {
            let mut skipped = 1;
            while skipped < line && file.skip_until(b'\n')? > 0 {
                skipped += 1;
            }
            file.stream_position()?
        }
        Start::LastLines(count) => start_of_last_lines(&mut file, size, count)?,
    };
    file.seek(SeekFrom::Start(offset))?;
    let (mut file, mut bytes, mut left) = (file.take(PART as u64), Vec::new(), lines);
    while left > 0 && file.read_until(b'\n', &mut bytes)? > 0 {
        left -= 1;
    }
    Ok((offset, bytes))
}

/// Goes backwards, so that the end of a large log costs no more than that of a small one.
fn start_of_last_lines(file: &mut BufReader<File>, size: u64, mut count: u64) -> io::Result<u64> {
    // A line end in the last byte starts no line.
    let mut end = size.saturating_sub(1);
    while end > 0 {
        let start = end.saturating_sub(PART as u64);
        let mut block = vec![0; (end - start) as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut block)?;
        for place in (0..block.len()).rev().filter(|&place| block[place] == b'\n') {
            if count <= 1 {
                return Ok(start + place as u64 + 1);
            }
            count -= 1;
        }
        end = start;
    }
    Ok(0)
}
