//! Copies a SQLite database while it is in use.

use std::fs::{self, File};
use std::path::Path;

use sqlx::{ConnectOptions, Connection};
use toolcell_catalog::{BoxError, Error, ErrorKind, Result};

use crate::Store;
use crate::database::sqlite::{self, create_folder_of, create_private};

/// The name prefix of the temporary folder that holds a backup until it is complete.
const DRAFT_PREFIX: &str = ".toolcell-backup-";
const DRAFT_FILE: &str = "backup.part";

impl Store {
    /// Writes a snapshot of a SQLite database to a new file. PostgreSQL has `pg_dump` for this.
    ///
    /// A backup that fails or is dropped leaves nothing. If its process is killed, the next backup to that folder
    /// cleans up.
    pub async fn back_up(&self, file: impl AsRef<Path>) -> Result<()> {
        let file = file.as_ref();
        let refused = |why: String| Error::new(ErrorKind::InvalidArguments, why);
        match self.file() {
            None => Err(refused("back PostgreSQL up with `pg_dump --format=custom`".to_owned())),
            Some(own) if !own.exists() => {
                Err(refused(format!("{} does not exist. Give the server's --data.", own.display())))
            }
            Some(own) if sqlite::is_truncated(own) => {
                Err(refused(format!("{} is empty, so there is nothing to back up.", own.display())))
            }
            Some(_) if file.symlink_metadata().is_ok() => {
                Err(refused(format!("{} exists already. Name a new file.", file.display())))
            }
            Some(own) => copy(own, file).await.map_err(|error| {
                let message = match error.downcast_ref().is_some_and(sqlite::is_damage) {
                    true => format!("{} is damaged: {error}. {}", own.display(), sqlite::DAMAGE_ADVICE),
                    false => format!("{} cannot be written: {error}", file.display()),
                };
                Error::new(ErrorKind::Unavailable, message)
            }),
        }
    }
}

async fn copy(database: &Path, file: &Path) -> Result<(), BoxError> {
    let folder = create_folder_of(&std::path::absolute(file)?)?;
    remove_abandoned_drafts(&folder);
    let drafts = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(folder)?;
    // Not every system can open or lock a folder.
    let _in_use = File::open(drafts.path()).ok().filter(|folder| folder.lock().is_ok());
    let draft = drafts.path().join(DRAFT_FILE);
    create_private(&draft)?;
    let copy = sqlx::query("VACUUM INTO $1").bind(draft.to_str().ok_or("its name is not UTF-8")?);
    // This bypasses `open`, since a later release's backup must not migrate a database that an earlier one still
    // serves.
    let mut connection = sqlite::options(database).connect().await?;
    copy.execute(&mut connection).await?;
    connection.close().await?;
    File::open(&draft)?.sync_all()?;
    Ok(fs::rename(&draft, file)?)
}

fn remove_abandoned_drafts(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        // A backup in progress has locked its folder before it puts anything there.
        if entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)
            && entry.path().join(DRAFT_FILE).exists()
            && File::open(entry.path()).is_ok_and(|drafts| drafts.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
