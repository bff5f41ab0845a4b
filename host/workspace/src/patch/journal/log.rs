//! The journal on the disk. It lies in the workspace, so that whichever process uses that next finds it.
//!
//! The log's first line identifies the file itself, so a copy of it, as in a cloned repository, is no journal. Then
//! each step has a line of JSON, followed by the bytes of the file that it replaced. The log's time of modification is
//! the last time at which its plan was known to be running.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::time::SystemTime;

use cap_fs_ext::{DirExt, MetadataExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};
use serde::{Deserialize, Serialize};

use super::{PriorState, Step};
use crate::patch::disk::{Attributes, Content, is_own};
use crate::patch::stage::{MAX_FILE, MAX_UNDO_BYTES};
use crate::root::open_regular;

/// The journal's folder, at the top of the workspace.
pub(crate) const JOURNAL: &str = ".toolcell-journal";
const LOG: &str = "log";
const FORMAT: u32 = 1;
/// The longest line of the log: enough for a path with every byte escaped, and the other fields.
const MAX_LINE: u64 = 32 << 10;

pub(super) struct Log {
    file: File,
    /// The offset at which the first line ends, followed by that at which each step ends.
    ends: Vec<u64>,
}

#[derive(Deserialize, Serialize)]
struct LoggedStep {
    path: String,
    was: LoggedState,
    written: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum LoggedState {
    File { length: u64, like: Option<Attributes>, executable: bool, keeps_links: bool },
    NoFile,
    Folder(Attributes),
    NoFolder,
}

impl Log {
    /// Creates a log with these steps, replacing whatever has the journal's name.
    pub fn create(root: &Dir, steps: &[Step]) -> io::Result<Self> {
        let create = || {
            remove(root)?;
            root.create_dir(JOURNAL)?;
            let folder = root.open_dir_nofollow(JOURNAL)?;
            let mut options = OpenOptions::new();
            folder.open_with(".gitignore", options.write(true).create_new(true))?.write_all(b"*\n")?;
            #[cfg(unix)]
            cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let mut file = folder.open_with(LOG, &options)?.into_std();
            let first_line = first_line(&Metadata::from_file(&file)?);
            file.write_all(first_line.as_bytes())?;
            let mut log = Self { file, ends: vec![first_line.len() as u64] };
            steps.iter().try_for_each(|step| log.append(step)).map(|()| log)
        };
        create().map_err(|error| {
            let _ = remove(root);
            io::Error::new(
                error.kind(),
                format!("{JOURNAL} cannot be made at the top of the workspace: {error}"),
            )
        })
    }

    pub fn append(&mut self, step: &Step) -> io::Result<()> {
        let (was, bytes) = match &step.was {
            PriorState::File(Content { bytes, executable, like, keeps_links }) => {
                let length = bytes.len() as u64;
                let executable = *executable;
                let keeps_links = *keeps_links;
                (LoggedState::File { length, like: *like, executable, keeps_links }, bytes.as_slice())
            }
            PriorState::NoFile => (LoggedState::NoFile, &[][..]),
            PriorState::Folder(attributes) => (LoggedState::Folder(*attributes), &[][..]),
            PriorState::NoFolder => (LoggedState::NoFolder, &[][..]),
        };
        let line = serde_json::to_string(&LoggedStep {
            path: step.path.clone(),
            was,
            written: step.written.clone(),
        })? + "\n";
        self.file.write_all(line.as_bytes())?;
        self.file.write_all(bytes)?;
        self.ends.push(self.file.stream_position()?);
        Ok(())
    }

    /// Keeps the first `steps`.
    pub fn truncate(&mut self, steps: usize) -> io::Result<()> {
        self.ends.truncate(steps + 1);
        let end = self.file.seek(SeekFrom::Start(self.end()))?;
        self.file.set_len(end)
    }

    pub fn touch(&self) {
        let _ = self.file.set_modified(SystemTime::now());
    }

    pub fn is_intact(&self, root: &Dir) -> bool {
        let both = (Metadata::from_file(&self.file), root.symlink_metadata(format!("{JOURNAL}/{LOG}")));
        matches!(both, (Ok(own), Ok(found)) if toolcell_replace::is_same_file(&own, &found) && own.len() == self.end())
    }

    fn end(&self) -> u64 {
        self.ends.last().copied().unwrap_or_default()
    }
}

fn first_line(log: &Metadata) -> String {
    let made =
        log.created().ok().and_then(|time| time.into_std().duration_since(SystemTime::UNIX_EPOCH).ok());
    format!("toolcell journal {FORMAT} {} {}\n", log.ino(), made.unwrap_or_default().as_nanos())
}

/// The steps of a log that this user's host wrote in this place, and the time of its last sign of life.
pub(super) fn read(root: &Dir) -> io::Result<Option<(Vec<Step>, SystemTime)>> {
    let file = match root.open_dir_nofollow(JOURNAL).and_then(|folder| open_regular(&folder, LOG.as_ref())) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        opened => opened?.0,
    };
    let metadata = file.metadata()?;
    let mut reader = BufReader::new(file.take(2 * MAX_UNDO_BYTES));
    if next_line(&mut reader)? != first_line(&metadata).as_bytes() {
        return Ok(None);
    }
    if !is_own(&metadata) {
        return Err(io::Error::other("it is another user's, who must use the workspace first"));
    }
    let mut steps = Vec::new();
    // A step that is cut off was not taken.
    while let Ok(LoggedStep { path, was, written }) = serde_json::from_slice(&next_line(&mut reader)?) {
        let was = match was {
            LoggedState::File { length, like, executable, keeps_links } => {
                let mut bytes = Vec::new();
                if reader.by_ref().take(length.min(MAX_FILE)).read_to_end(&mut bytes)? as u64 != length {
                    break;
                }
                PriorState::File(Content { bytes: bytes.into(), executable, like, keeps_links })
            }
            LoggedState::NoFile => PriorState::NoFile,
            LoggedState::Folder(attributes) => PriorState::Folder(attributes),
            LoggedState::NoFolder => PriorState::NoFolder,
        };
        steps.push(Step { path, was, written });
    }
    Ok(Some((steps, metadata.modified()?.into_std())))
}

/// Reads a line with its line break. Returns nothing if the line is cut off or too long.
fn next_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(MAX_LINE).read_until(b'\n', &mut line)?;
    Ok(if line.ends_with(b"\n") { line } else { Vec::new() })
}

/// Removes the log and its folder. Once the log file is gone, its steps can no longer be undone.
pub(super) fn remove(root: &Dir) -> io::Result<()> {
    let unless_gone = |removed: io::Result<()>| match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    };
    if root.symlink_metadata(JOURNAL).is_ok_and(|found| !found.is_dir()) {
        return root.remove_file(JOURNAL);
    }
    unless_gone(root.open_dir_nofollow(JOURNAL).and_then(|folder| {
        unless_gone(folder.remove_file(LOG))?;
        let _ = folder
            .remove_file(".gitignore")
            .and_then(|()| root.remove_dir(JOURNAL))
            .or_else(|_| root.remove_dir(JOURNAL));
        Ok(())
    }))
}
