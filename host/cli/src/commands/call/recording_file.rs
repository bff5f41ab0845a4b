//! The file of `toolcell call --record`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;
use toolcell::Recording;
use toolcell_catalog::internal::{RecordingExt, Taping};

use crate::args::Options;
use crate::host::level::FolderLevel;
use crate::support::output::{quoted, say};

pub struct RecordingFile {
    path: PathBuf,
    /// Only its owner can read it, since a recording has all that the plugin was told.
    draft: NamedTempFile,
    recording: Arc<OnceLock<Result<Recording, String>>>,
}

impl RecordingFile {
    /// Fails now if the file cannot be written, since the call may have effects and not be repeated.
    pub fn create(path: &Path) -> Result<Self> {
        ensure!(!path.is_dir(), "{} is a folder. Give --record the name of a file.", path.display());
        let draft =
            std::path::absolute(path).and_then(|it| NamedTempFile::new_in(it.parent().unwrap_or(&it)));
        let draft = draft.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.to_owned(), draft, recording: Arc::default() })
    }

    pub fn taping(&self) -> Taping {
        Taping::Record(self.recording.clone())
    }

    /// Writes the recording with its plugin in it, so that the file is all that a replay needs.
    pub fn save(mut self, options: &Options) -> Result<()> {
        let recording = match self.recording.get() {
            Some(Ok(recording)) => recording,
            Some(Err(why)) => bail!("the call ran, but is not recorded, since {why}"),
            None => bail!("nothing is recorded, since the plugin did not run"),
        };
        let component = FolderLevel::of(options)?.recorded_component(recording.call());
        let written = self.draft.write_all(recording.to_text_with(component.as_deref()).as_bytes());
        let saved = written.and_then(|()| Ok(self.draft.persist(&self.path)?));
        saved.with_context(|| format!("cannot write {}", self.path.display()))?;
        let quick = if recording.call().is_quick { " --quick" } else { "" };
        say(format_args!(
            "Recorded. To repeat the call: toolcell replay {}{quick}",
            quoted(self.path.display())
        ));
        Ok(())
    }
}
