//! `toolcell backup`: copies the SQLite database to a new file.

use std::path::Path;

use anyhow::Result;

use crate::args::Options;
use crate::support::signals::stop_signal;

pub async fn run(file: &Path, options: &Options) -> Result<()> {
    let store = options.store()?;
    let stop_signal = stop_signal()?;
    tokio::select! {
        outcome = store.back_up(file) => outcome?,
        () = stop_signal => anyhow::bail!("the backup was interrupted, and nothing was written"),
    }
    tracing::info!("wrote {}. The credentials key is not in it; keep that apart.", file.display());
    Ok(())
}
