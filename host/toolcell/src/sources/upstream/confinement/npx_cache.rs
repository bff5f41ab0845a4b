//! Mends the cache of `npx` in a server's home. `npx` takes a package that was half installed when it was killed for a whole
//! one, and then fails at every start.

use std::fs;
use std::path::Path;

/// npm holds this while it installs.
const LOCK: &str = "concurrency.lock";
/// npm writes this when it has installed everything.
const RECEIPT: &str = "node_modules/.package-lock.json";

/// Removes the installations that were cut off. Their downloads stay in npm's cache. Blocks on the file system.
pub(super) fn remove_unfinished(home: &Path) {
    let Ok(cache) = home.canonicalize().map(|home| home.join(".npm/_npx")) else { return };
    // The server can write its home, and must not lead the host elsewhere by a link.
    if !cache.canonicalize().is_ok_and(|resolved| resolved == cache) {
        return;
    }
    for folder in fs::read_dir(cache).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if folder.join(LOCK).exists() || !folder.join(RECEIPT).exists() {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
