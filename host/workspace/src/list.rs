//! `list`: the files, folders and links under a path.

use serde::{Deserialize, Serialize};
use toolcell_catalog::{Output, Result};

use crate::scan::{MAX_RESULTS, MAX_SKIPPED};
use crate::tools::{Job, output};
use crate::walk::{EntryType, Skipped, Walk};

const DEFAULT_ENTRIES: u64 = 1000;

#[derive(Deserialize)]
pub(crate) struct Request {
    path: Option<String>,
    glob: Option<String>,
    depth: Option<u64>,
    max_results: Option<u64>,
    start: Option<u64>,
}

#[derive(Default, Serialize)]
struct Listing {
    entries: Vec<Listed>,
    truncated: bool,
    /// The `start` of the next page, if there are more entries.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_start: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<Skipped>,
}

#[derive(Serialize)]
struct Listed {
    path: String,
    r#type: EntryType,
    /// The size in bytes, if the entry is a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
}

pub(crate) fn run(job: &Job, request: Request) -> Result<Output> {
    let mut walk = Walk::new(job, request.path.as_deref(), request.glob.as_deref())?;
    walk.limit_depth(request.depth.unwrap_or(u64::MAX));
    let start = request.start.unwrap_or(0);
    let end = start.saturating_add(request.max_results.unwrap_or(DEFAULT_ENTRIES).min(MAX_RESULTS));
    let mut listing = Listing::default();
    let mut position = 0;
    while let Some(entry) = walk.next_of_any_type() {
        match entry {
            Err(skipped) if listing.skipped.len() < MAX_SKIPPED => listing.skipped.push(skipped),
            Err(_) => {}
            Ok(_) if position == end => {
                (listing.truncated, listing.next_start) = (true, Some(end));
                break;
            }
            Ok(entry) => {
                if position >= start {
                    listing.entries.push(Listed {
                        size: entry.size(),
                        r#type: entry.r#type,
                        path: entry.path,
                    });
                }
                position += 1;
            }
        }
    }
    job.check_running()?;
    output(&listing)
}
