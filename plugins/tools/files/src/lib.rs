//! Reads and writes files in the folders that the operator grants.

mod browse;
mod change;
mod encoding;
mod folders;
mod host;
mod reading;
mod spelling;
#[cfg(test)]
mod tests;

use toolcell_sdk::{Context, Error, Result, plugin};

use crate::browse::{Listing, Matches};
use crate::change::{Changed, Edited};
use crate::folders::{FolderStatus, Folders};
use crate::reading::{Content, Start};

#[plugin(dirs = ["/data"])]
mod files {
    /// Lists the folders that can be used. A relative path starts in the first.
    #[tool(read_only, idempotent)]
    fn folders() -> Result<Vec<FolderStatus>> {
        Ok(Folders::granted()?.statuses())
    }

    /// Reads a text file in UTF-8 or UTF-16, up to 64 KiB at a time, or shows a PNG, JPEG, GIF or WebP image.
    #[tool(read_only, idempotent, attaches)]
    fn read(
        context: &Context,
        /// The file, absolute or from the first granted folder.
        path: &str,
        /// The line to start at, from 1. With -10, the last 10 lines are read.
        line: Option<i64>,
        /// The most lines to read.
        #[schemars(range(min = 1))]
        lines: Option<u64>,
        /// The byte to start at: an earlier `next_offset`.
        offset: Option<u64>,
    ) -> Result<Content> {
        let start = match (line, offset) {
            (Some(_), Some(_)) => {
                return Err(
                    Error::new("give `line` or `offset`, not both").field("/line", "must be left out")
                );
            }
            (Some(line @ ..0), None) => Start::LastLines(line.unsigned_abs()),
            (Some(line), None) => Start::Line(line.unsigned_abs()),
            (None, offset) => Start::Byte(offset.unwrap_or(0)),
        };
        reading::read(context, &Folders::granted()?, path, start, lines.unwrap_or(u64::MAX))
    }

    /// Creates a text file or replaces all of one, and makes any missing folders. If it fails, the old file
    /// stays.
    #[tool(destructive, idempotent, exclusive)]
    fn write(
        /// The file, absolute or from the first granted folder.
        path: &str,
        /// The whole content.
        text: &str,
    ) -> Result<Changed> {
        change::write(&Folders::granted()?, path, text)
    }

    /// Replaces an exact piece of text in a file. It must occur just once, unless `all` is set.
    #[tool(destructive, exclusive)]
    fn edit(
        /// The file, absolute or from the first granted folder.
        path: &str,
        /// The text to replace, with its white space.
        old: &str,
        /// What to put in its place.
        new: &str,
        /// Replace every occurrence.
        all: Option<bool>,
    ) -> Result<Edited> {
        change::edit(&Folders::granted()?, path, (old, new), all.unwrap_or(false))
    }

    /// Lists a folder by name, with types and sizes, 500 entries at a time.
    #[tool(read_only, idempotent)]
    fn list(
        /// The folder. The default is the first granted folder.
        path: Option<String>,
        /// How many levels to list. The default is 1.
        #[schemars(range(min = 1))]
        depth: Option<usize>,
        /// How many entries to skip: an earlier `next_start`.
        start: Option<usize>,
    ) -> Result<Listing> {
        browse::list(
            &Folders::granted()?,
            &path.unwrap_or_default(),
            depth.unwrap_or(1),
            None,
            start.unwrap_or(0),
        )
    }

    /// Finds files and folders by name at any depth, 500 at a time. Case is ignored, and `.git` is not
    /// entered.
    #[tool(read_only, idempotent)]
    fn find(
        /// A pattern for names, such as `*.csv`, or with a `/` for paths, such as `src/**/test_*`.
        pattern: &str,
        /// The folder to look in. The default is the first granted folder.
        path: Option<String>,
        /// Where to go on: an earlier `next_start`.
        start: Option<usize>,
    ) -> Result<Listing> {
        browse::list(
            &Folders::granted()?,
            &path.unwrap_or_default(),
            usize::MAX,
            Some(pattern),
            start.unwrap_or(0),
        )
    }

    /// Finds up to 200 lines that contain a text, in the files at any depth. `.git` is not entered.
    #[tool(read_only, idempotent)]
    fn search(
        /// The exact text to look for. It is no regular expression.
        text: &str,
        /// The folder or file to look in. The default is the first granted folder.
        path: Option<String>,
        /// Look only in files that fit this pattern, such as `*.md`.
        pattern: Option<String>,
        /// Take capitals and small letters as equal.
        ignore_case: Option<bool>,
    ) -> Result<Matches> {
        let path = path.unwrap_or_default();
        let ignore_case = ignore_case.unwrap_or(false);
        browse::search(&Folders::granted()?, &path, pattern.as_deref(), text, ignore_case)
    }

    /// Makes a folder, and any that are missing above it.
    #[tool(idempotent)]
    fn make_folder(
        /// The folder, absolute or from the first granted folder.
        path: &str,
    ) -> Result<Changed> {
        change::make_folder(&Folders::granted()?, path)
    }

    /// Moves or renames a file or folder. It fails if the new path is taken.
    #[tool(destructive, exclusive)]
    fn r#move(
        /// What to move.
        from: &str,
        /// Its new path, with its name.
        to: &str,
    ) -> Result<Changed> {
        change::rename(&Folders::granted()?, from, to)
    }

    /// Deletes a file or an empty folder for good.
    #[tool(destructive, idempotent, exclusive)]
    fn delete(
        /// What to delete.
        path: &str,
        /// Delete a folder with all that is in it.
        recursive: Option<bool>,
    ) -> Result<Changed> {
        change::delete(&Folders::granted()?, path, recursive.unwrap_or(false))
    }
}
