//! Copies a SQLite database while it is in use.

use std::fs;
use std::path::Path;

use sqlx::any::AnyConnectOptions;
use sqlx::{ConnectOptions, Connection};
use toolcell_catalog::{Error, ErrorKind, Result};

use crate::Store;
use crate::database::create_private;

impl Store {
    /// Writes one moment of a SQLite database to a new file. PostgreSQL has `pg_dump` for this.
    pub async fn back_up(&self, file: impl AsRef<Path>) -> Result<()> {
        let file = file.as_ref();
        let refused = |why: String| Error::new(ErrorKind::InvalidArguments, why);
        match self.file() {
            None => return Err(refused("back PostgreSQL up with `pg_dump --format=custom`".to_owned())),
            Some(own) if !own.exists() => {
                return Err(refused(format!("{} does not exist. Give the server's --data.", own.display())));
            }
            Some(_) if file.symlink_metadata().is_ok() => {
                return Err(refused(format!("{} exists already. Name a new file.", file.display())));
            }
            Some(_) => sqlx::any::install_default_drivers(),
        }
        // Under another name until it is whole, so that nobody takes half a backup for one.
        let draft = file.with_added_extension(format!("{}.part", std::process::id()));
        let copy = async {
            let draft = std::path::absolute(&draft)?;
            create_private(&draft)?;
            let copy = sqlx::query("VACUUM INTO $1").bind(draft.to_str().ok_or("its name is not UTF-8")?);
            // Not through `open`: a later release's backup must not migrate what an earlier one still serves.
            let options = self.0.location.url().parse::<AnyConnectOptions>()?.disable_statement_logging();
            let mut connection = options.connect().await?;
            copy.execute(&mut connection).await?;
            connection.close().await?;
            fs::File::open(&draft)?.sync_all()?;
            Ok::<_, toolcell_catalog::BoxError>(fs::rename(&draft, file)?)
        };
        copy.await.map_err(|error| {
            let _ = fs::remove_file(&draft);
            Error::new(ErrorKind::Unavailable, format!("{} cannot be written: {error}", file.display()))
        })
    }
}
