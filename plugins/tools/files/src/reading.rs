//! Reads a bounded part of a file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Serialize;
use toolcell_sdk::{Context, JsonSchema, Result};

use crate::encoding::Encoding;
use crate::folders::{Folders, explain};

const PART_BYTES: usize = 64 << 10;
/// In base64, an image of this size still fits the default output limit.
const MAX_IMAGE: u64 = 2 << 20;
/// The largest file that is read whole, to edit or search it.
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
    /// Whether bytes that are not valid text were replaced. Writing such a text back would damage the file.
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

    let file = TextFile::open(&path, size).map_err(explain(&path))?;
    let (offset, bytes) = file.part(start, lines).map_err(explain(&path))?;
    let (text, lossy) = file.encoding.decode(&bytes);
    if text.contains('\0') {
        return Err(format!(
            "{} is binary ({size} bytes); only images, UTF-8, and UTF-16 with a byte order mark can be read",
            path.display()
        )
        .into());
    }
    let next_offset = Some(offset + bytes.len() as u64).filter(|&end| end < size);
    Ok(Content { path, text: text.into_owned(), size, next_offset, lossy })
}

/// The encoding of a file that was just opened.
pub fn encoding_of(file: &File) -> io::Result<Encoding> {
    let mut head = Vec::new();
    file.take(3).read_to_end(&mut head)?;
    Ok(Encoding::of(&head))
}

pub fn read_whole(path: &Path) -> Result<Vec<u8>> {
    if size_of_file(path)? > MAX_WHOLE {
        return Err(format!("{} is over 8 MiB, so it can only be read in parts", path.display()).into());
    }
    fs::read(path).map_err(explain(path))
}

/// The size of a regular file. A pipe or a device is refused, since reading it could block.
pub fn size_of_file(path: &Path) -> Result<u64> {
    match fs::metadata(path).map_err(explain(path))? {
        file if file.is_file() => Ok(file.len()),
        folder if folder.is_dir() => Err(explain(path)(ErrorKind::IsADirectory.into())),
        _ => Err(format!("{} is not an ordinary file, and cannot be read", path.display()).into()),
    }
}

/// Detects an image format that models accept. The bytes decide, since a model's API refuses a mislabelled image.
fn image_type(path: &Path) -> Option<&'static str> {
    let mut head = Vec::new();
    File::open(path).ok()?.take(16).read_to_end(&mut head).ok()?;
    match head[..] {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] if head.contains(&0) => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// A file that is read in blocks, each of which starts at a code unit.
struct TextFile {
    file: File,
    size: u64,
    encoding: Encoding,
}

impl TextFile {
    fn open(path: &Path, size: u64) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { encoding: encoding_of(&file)?, file, size })
    }

    /// Reads up to `lines` lines from `start`, and returns their offset and their bytes.
    fn part(&self, start: Start, lines: u64) -> io::Result<(u64, Vec<u8>)> {
        let offset = match start {
            Start::Byte(offset) if offset >= self.size => self.size,
            Start::Byte(offset) => self.aligned(offset).max(self.text_start()),
            Start::Line(line) => self.start_of_line(line)?,
            Start::LastLines(count) => self.start_of_last_lines(count)?,
        };
        let mut bytes = self.block(offset, PART_BYTES as u64)?;
        let is_cut = offset + (bytes.len() as u64) < self.size && bytes.len() == PART_BYTES;
        let end = match self.encoding.line_ends(&bytes).zip(1..=lines).last() {
            Some((end, count)) if count == lines || is_cut => Some(end),
            None if is_cut => self.encoding.last_character(&bytes),
            _ => None,
        };
        bytes.truncate(end.unwrap_or(PART_BYTES));
        Ok((offset, bytes))
    }

    fn start_of_line(&self, line: u64) -> io::Result<u64> {
        let mut offset = self.text_start();
        let mut to_skip = line.saturating_sub(1);
        while to_skip > 0 {
            let block = self.block(offset, PART_BYTES as u64)?;
            if block.is_empty() {
                break;
            }
            for end in self.encoding.line_ends(&block) {
                to_skip -= 1;
                if to_skip == 0 {
                    return Ok(offset + end as u64);
                }
            }
            offset += block.len() as u64;
        }
        Ok(offset)
    }

    /// Finds the last lines by scanning backwards, so that the end of a large log costs no more than a small one's.
    fn start_of_last_lines(&self, mut count: u64) -> io::Result<u64> {
        // A line end in the last code unit starts no line.
        let mut end = self.aligned(self.size.saturating_sub(1));
        while end > 0 {
            let start = end.saturating_sub(PART_BYTES as u64);
            let block = self.block(start, end - start)?;
            for line_end in self.encoding.line_ends(&block).rev() {
                if count <= 1 {
                    return Ok(start + line_end as u64);
                }
                count -= 1;
            }
            end = start;
        }
        Ok(self.text_start())
    }

    fn block(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut file = &self.file;
        let mut block = Vec::with_capacity(length as usize);
        file.seek(SeekFrom::Start(offset))?;
        file.take(length).read_to_end(&mut block)?;
        Ok(block)
    }

    fn text_start(&self) -> u64 {
        self.encoding.mark().len() as u64
    }

    fn aligned(&self, offset: u64) -> u64 {
        offset - offset % self.encoding.unit() as u64
    }
}
