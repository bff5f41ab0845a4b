//! Tells from metadata that a file has not changed. A file that may have changed is then judged by its content.

use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, SystemTime};

use super::layout::Layout;

/// A file that changed more recently than this could change again within one tick of its clock.
const SETTLING_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) struct Stamp {
    identity: (u64, u64),
    length: u64,
    changed: SystemTime,
}

/// The stamps of a whole folder.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Fingerprint {
    pub hash: u64,
    /// Whether an equal hash will prove equal content.
    pub is_settled: bool,
}

impl Stamp {
    /// Unlike the time of modification, the time of change cannot be set back.
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let since_epoch =
            Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
        let changed = SystemTime::UNIX_EPOCH.checked_add(since_epoch)?;
        Some(Self { identity: (metadata.dev(), metadata.ino()), length: metadata.len(), changed })
    }

    #[cfg(not(unix))]
    pub fn of(metadata: &Metadata) -> Option<Self> {
        Some(Self { identity: (0, 0), length: metadata.len(), changed: metadata.modified().ok()? })
    }

    /// Whether a further edit would change the stamp. A time far in the future counts too, or a skewed file would never
    /// settle.
    pub fn is_settled(&self) -> bool {
        self.changed.elapsed().unwrap_or_else(|ahead| ahead.duration()) > SETTLING_TIME
    }
}

impl Fingerprint {
    /// Blocks on the file system. Links are followed, so a swapped one shows wherever it is in the path.
    pub(super) fn of(layout: &Layout) -> Self {
        let mut hasher = DefaultHasher::new();
        let mut is_settled = true;
        layout.misplaced.iter().for_each(|entry| entry.origin.hash(&mut hasher));
        for (level, contents) in &layout.levels {
            (level, contents.is_ok()).hash(&mut hasher);
            let Ok(contents) = contents else { continue };
            contents.ignored.iter().for_each(|it| it.origin.hash(&mut hasher));
            for file in contents.files() {
                let stamp = file.path.metadata().ok().as_ref().and_then(Stamp::of);
                is_settled &= stamp.is_none_or(|stamp| stamp.is_settled());
                (&file.path, stamp).hash(&mut hasher);
            }
        }
        Self { hash: hasher.finish(), is_settled }
    }
}
