//! `apply_patch`: works out every file's new state in memory, and then writes all of them or none.

mod disk;
pub(crate) mod journal;
mod links;
mod stage;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use toolcell_catalog::internal::ErrorExt;
use toolcell_catalog::{Error, ErrorKind, Output, Result};
use toolcell_patch::{HunkPosition, Refusal, Section};

use self::disk::Content;
use self::journal::{JOURNAL, Journal};
use self::stage::Stage;
use crate::encoding::Encoding;
use crate::policy::GIT;
use crate::root::{Root, denied, normalize, quoted};
use crate::tools::{Job, output};

const MAX_SECTIONS: usize = 5000;

#[derive(Deserialize)]
pub(crate) struct Request {
    patch: String,
}

#[derive(Serialize)]
struct Changed {
    path: String,
    change: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hunks: Vec<HunkPosition>,
}

/// Applies a patch. `plan` is the journal of an atomic plan, to which the steps that undo the patch are added.
pub(crate) fn run(job: &Job, Request { patch }: Request, plan: Option<&mut Journal>) -> Result<Output> {
    let sections = toolcell_patch::parse(&patch).map_err(|refusal| refused(None, refusal))?;
    if sections.len() > MAX_SECTIONS {
        let why = format!("it has {} files, and the limit is {MAX_SECTIONS}. Split it", sections.len());
        return Err(refused(None, Refusal::new("too_large", why)));
    }
    let mut stage = Stage::new(&job.root.dir, plan.as_ref().map_or(0, |journal| journal.size()));
    let files: Vec<_> =
        sections.iter().map(|it| stage_section(job, &mut stage, it)).collect::<Result<_>>()?;
    stage.check_folders().map_err(|(path, refusal)| refused(Some(&path), refusal))?;
    stage.keep_links(job).map_err(|(path, refusal)| refused(Some(&path), refusal))?;
    job.check_running()?;

    let is_alone = plan.is_none();
    let mut own = Journal::default();
    let journal = plan.unwrap_or(&mut own);
    let earlier = journal.steps();
    let written = stage.write(journal).and_then(|()| match is_alone {
        true => journal.commit(&job.root.dir).map_err(|error| (JOURNAL.to_owned(), error)),
        false => Ok(()),
    });
    if let Err((path, error)) = written {
        let failure = Refusal::new("write_failed", format!("it could not be written: {error}"));
        return Err(match journal.undo(&job.root.dir, earlier) {
            Ok(()) => refused(Some(&path), failure),
            Err(why) => Error::new(ErrorKind::Internal, format!("{}: {failure}. Then {why}", quoted(&path))),
        });
    }
    output(&json!({"files": files}))
}

fn stage_section(job: &Job, stage: &mut Stage, section: &Section) -> Result<Changed> {
    job.check_running()?;
    let check =
        |path: &Option<String>| path.as_deref().map(|it| checked(job, it, job.root.spelled(it))).transpose();
    let (old, mut new) = (check(&section.old)?, check(&section.new)?);
    if old == new && section.old != section.new {
        // A new name that only looks like the old one is a new spelling for it.
        new = section.new.as_deref().map(|written| checked(job, written, normalize(written))).transpose()?;
    }
    let path = new.clone().or(old.clone()).unwrap_or_default();
    let source = old.as_deref().unwrap_or(&path);

    let before =
        old.as_deref().map(|old| stage.take(old)).transpose().map_err(|it| refused(Some(source), it))?;
    let (after, hunks) =
        edited(section, before.clone().unwrap_or_default()).map_err(|it| refused(Some(source), it))?;
    let change = match (&old, &new) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ if old != new => "renamed",
        _ if before.as_ref() == Some(&after) => "unchanged",
        _ => "updated",
    };
    if let Some(new) = new {
        stage.put(&new, after).map_err(|it| refused(Some(&path), it))?;
    }
    Ok(Changed { from: old.filter(|_| change == "renamed"), path, change, hunks })
}

fn edited(section: &Section, mut content: Content) -> Result<(Content, Vec<HunkPosition>), Refusal> {
    content.executable = section.executable.unwrap_or(content.executable);
    if !section.reads_text() {
        return Ok((content, Vec::new()));
    }
    let encoding = Encoding::of(&content.bytes);
    let text =
        encoding.decode(&content.bytes).map_err(|why| Refusal::new("not_text", format!("it {why}")))?;
    let (text, hunk_positions) = section.apply(&text)?;
    let bytes = Arc::new(encoding.encode(text));
    if section.new.is_some() && content.is_read_only() && bytes != content.bytes {
        return Err(read_only_file());
    }
    Ok((Content { bytes, ..content }, hunk_positions))
}

/// The refusal to change a read-only file. The system would let root change it, and anyone rename another over it.
fn read_only_file() -> Refusal {
    Refusal::new("read_only", "it is read-only. Its owner can make it writable")
}

/// Fails unless a patch may change `path`, which is normalized. Errors show the path as it was `written`.
fn check_changeable(root: &Root, path: &str, written: &str) -> Result<()> {
    let is_forbidden = |part: &&str| ["..", GIT, JOURNAL].iter().any(|name| part.eq_ignore_ascii_case(name));
    match path.split('/').find(is_forbidden) {
        _ if path.is_empty() || written.ends_with('/') => Err(denied(written, "names no file")),
        _ if path.starts_with("~/") && !root.dir.is_dir("~") => {
            Err(denied(written, "starts at a home folder. Give a path that is relative to the workspace"))
        }
        Some("..") => Err(denied(written, "has `..` in it, and could lead outside the workspace")),
        Some(part) => {
            Err(denied(written, &format!("is in {}, which no patch may change", part.to_lowercase())))
        }
        None => root.check_writable(path),
    }
}

fn checked(job: &Job, written: &str, path: Result<String>) -> Result<String> {
    path.and_then(|path| check_changeable(job.root, &path, written).map(|()| path)).map_err(|error| {
        let message = format!("the patch was refused (bad_path), and nothing was changed: {error}");
        Error::new(error.kind(), message).with_details(json!({"reason": "bad_path"}))
    })
}

fn refused(path: Option<&str>, refusal: Refusal) -> Error {
    let (reason, mut details) = (refusal.reason, json!({"reason": refusal.reason}));
    let mut location = String::new();
    if let Some(path) = path {
        let hunk = refusal.hunk.map(|hunk| format!("hunk {hunk} of ")).unwrap_or_default();
        location = format!("{hunk}{}: ", quoted(path));
        (details["path"], details["hunk"]) = (json!(path), json!(refusal.hunk));
    }
    Error::tool(format!("the patch was refused ({reason}), and nothing was changed: {location}{refusal}"))
        .with_details(details)
}
