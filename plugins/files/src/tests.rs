use std::fmt::Debug;
use std::fs;

use tempfile::TempDir;

use super::*;

/// A writable folder `data` with these files, and a read-only one `docs` beside it.
fn granted(files: &[(&str, &str)]) -> (TempDir, Folders) {
    let scratch = TempDir::new().unwrap();
    let folders = [("data", true), ("docs", false)]
        .map(|(name, writable)| Folder { path: scratch.path().join(name), writable });
    folders.iter().for_each(|folder| fs::create_dir(&folder.path).unwrap());
    let folders = Folders(folders.into());
    files.iter().for_each(|(path, text)| _ = change::write(&folders, path, text).unwrap());
    (scratch, folders)
}

fn read(folders: &Folders, path: &str, start: Start, lines: u64) -> Result<Content> {
    reading::read(&Context::for_test(), folders, path, start, lines)
}

fn text(folders: &Folders, path: &str) -> Result<String> {
    read(folders, path, Start::Byte(0), u64::MAX).map(|content| content.text)
}

fn names(folders: &Folders, depth: usize, pattern: Option<&str>) -> Vec<String> {
    let listing = browse::list(folders, "", depth, pattern, 0).unwrap();
    listing.entries.iter().map(|entry| entry.path.replace('\\', "/")).collect()
}

#[track_caller]
fn refused(outcome: Result<impl Debug>, expected: &str) {
    let error = outcome.unwrap_err();
    assert!(error.message().contains(expected), "{error} lacks {expected}");
}

#[test]
fn a_refusal_names_its_cause() {
    refused(files::list(None, None, None), "no folder is granted");
    let (_scratch, folders) = granted(&[("a/b.txt", "b"), ("zero", "\0")]);
    refused(text(&folders, "../database/x"), "outside the granted folders");
    refused(text(&folders, "a"), "is a folder");
    refused(text(&folders, "nothing"), "does not exist");
    refused(text(&folders, "zero"), "is binary");
    refused(change::write(&folders, "../docs/x", ""), "`write = true`");
    refused(change::write(&folders, "", ""), "is a folder");
    refused(change::write(&folders, "zero/x", ""), "has a file where");
    refused(change::delete(&folders, "a/..", true), "granted folder");
    refused(change::delete(&folders, "a", false), "recursive = true");
    refused(change::rename(&folders, "zero", "a/b.txt"), "already exists");
    refused(change::rename(&folders, "a", "a/c/d"), "into itself");
    refused(browse::list(&folders, "zero", 1, None, 0), "not a folder");
    refused(browse::list(&folders, "", 1, Some("[a"), 0), "pattern");
    assert_eq!(names(&folders, 9, None), ["a", "a/b.txt", "zero"]);
}

#[test]
fn a_file_is_read_by_lines() {
    let (_scratch, folders) = granted(&[("f", "1\n2\n3\n")]);
    for (start, lines, text, next) in [
        (Start::Line(2), 1, "2\n", Some(4)),
        (Start::Line(u64::MAX), 1, "", None),
        (Start::LastLines(2), 9, "2\n3\n", None),
        (Start::LastLines(9), 1, "1\n", Some(2)),
        (Start::Byte(u64::MAX), 1, "", None),
    ] {
        let content = read(&folders, "f", start, lines).unwrap();
        assert_eq!((&*content.text, content.next_offset), (text, next));
    }
}

#[test]
fn the_parts_of_a_large_file_join_to_the_whole() {
    for whole in ["€".repeat(50_000), "één regel\n".repeat(20_000)] {
        let (_scratch, folders) = granted(&[("f", &whole)]);
        let (mut joined, mut next) = (String::new(), Some(0));
        while let Some(offset) = next {
            let part = read(&folders, "f", Start::Byte(offset), u64::MAX).unwrap();
            assert!(part.text.len() <= 64 << 10 && !part.lossy);
            joined += &part.text;
            next = part.next_offset;
        }
        assert_eq!(joined, whole);
    }
}

#[test]
fn an_image_is_attached() {
    let ((_scratch, folders), context) = (granted(&[("a.PNG", "\0png")]), Context::for_test());
    reading::read(&context, &folders, "a.PNG", Start::Byte(0), 1).unwrap();
    assert_eq!(
        (&*context.attachments()[0].media_type, &*context.attachments()[0].data),
        ("image/png", &b"\0png"[..])
    );
}

#[test]
fn an_edit_needs_one_match_and_keeps_line_ends() -> Result<()> {
    let (_scratch, folders) = granted(&[("f", "a\r\nb\r\nb\r\n")]);
    for (old, expected) in [("b", "occurs 2 times"), ("z", "does not occur"), ("", "is empty")] {
        refused(change::edit(&folders, "f", (old, "x"), false), expected);
    }
    change::edit(&folders, "f", ("a\nb", "c\nb"), false)?;
    assert_eq!(change::edit(&folders, "f", ("b", "d"), true)?.replacements, 2);
    assert_eq!(text(&folders, "f")?, "c\r\nd\r\nd\r\n");
    assert_eq!(names(&folders, 1, None), ["f"]);
    Ok(())
}

#[test]
fn things_are_moved_and_deleted() -> Result<()> {
    let (_scratch, folders) = granted(&[("a/b", "1"), ("c/d", "2")]);
    change::rename(&folders, "a", "x/y")?;
    change::delete(&folders, "c", true)?;
    change::make_folder(&folders, "m/n")?;
    assert_eq!(names(&folders, 9, None), ["m", "m/n", "x", "x/y", "x/y/b"]);
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_write_goes_through_a_link() -> Result<()> {
    let (scratch, folders) = granted(&[("real", "old")]);
    std::os::unix::fs::symlink("real", scratch.path().join("data/link"))?;
    std::os::unix::fs::symlink("loop", scratch.path().join("data/loop"))?;
    change::write(&folders, "link", "new")?;
    assert_eq!(text(&folders, "real")?, "new");
    refused(change::write(&folders, "loop", ""), "loop of links");
    Ok(())
}

#[test]
fn names_and_lines_are_found() -> Result<()> {
    let (_scratch, folders) = granted(&[
        ("A.md", "x\nNeedle"),
        ("src/b.md", "needle"),
        ("src/c.bin", "needle\0"),
        (".git/d.md", "needle"),
    ]);
    assert_eq!(names(&folders, 1, None), [".git", "A.md", "src"]);
    assert_eq!(names(&folders, 9, Some("*.MD")), ["A.md", "src/b.md"]);
    assert_eq!(names(&folders, 9, Some("src/**/c*")), ["src/c.bin"]);
    let found = browse::search(&folders, "", None, "NEEDLE", true)?;
    let lines: Vec<_> = found.matches.iter().map(|it| (it.line, &*it.text)).collect();
    assert_eq!((lines, found.skipped), (vec![(2, "Needle"), (1, "needle")], 1));
    assert_eq!(browse::search(&folders, "", Some("*.md"), "needle", false)?.matches.len(), 1);
    Ok(())
}

#[test]
fn listings_and_searches_are_bounded() -> Result<()> {
    let (scratch, folders) = granted(&[]);
    (0..501).try_for_each(|number| fs::write(scratch.path().join(format!("data/{number:03}")), "x"))?;
    assert_eq!(browse::list(&folders, "", 1, None, 0)?.next_start, Some(500));
    let rest = browse::list(&folders, "", 1, None, 500)?;
    assert_eq!((&*rest.entries[0].path, rest.entries[0].size, rest.next_start), ("500", Some(1), None));
    let found = browse::search(&folders, "", None, "x", false)?;
    assert_eq!((found.matches.len(), found.truncated), (200, true));
    Ok(())
}
