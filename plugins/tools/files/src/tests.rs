use std::fmt::Debug;
use std::fs;

use tempfile::TempDir;

use super::*;
use crate::encoding::Encoding;
use crate::folders::Folder;

/// A writable folder `data` with these files, and a read-only one `docs` beside it.
fn granted(files: &[(&str, &str)]) -> (TempDir, Folders) {
    let scratch = TempDir::new().unwrap();
    let folders = [("data", true), ("docs", false)]
        .map(|(name, writable)| Folder::new(scratch.path().join(name).display().to_string(), writable));
    for folder in &folders {
        fs::create_dir(&folder.path).unwrap();
    }
    let folders = Folders(folders.into());
    for (path, text) in files {
        change::write(&folders, path, text).unwrap();
    }
    (scratch, folders)
}

fn read(folders: &Folders, path: &str, start: Start, lines: u64) -> Result<Content> {
    reading::read(&Context::for_test(), folders, path, start, lines)
}

fn text(folders: &Folders, path: &str) -> Result<String> {
    read(folders, path, Start::Byte(0), u64::MAX).map(|content| content.text)
}

/// The text of the file `f`, read part by part.
fn joined_parts(folders: &Folders) -> String {
    let mut joined = String::new();
    let mut next = Some(0);
    while let Some(offset) = next {
        let part = read(folders, "f", Start::Byte(offset), u64::MAX).unwrap();
        assert!(part.text.len() <= 64 << 10 && !part.lossy);
        joined += &part.text;
        next = part.next_offset;
    }
    joined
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
        assert_eq!(joined_parts(&folders), whole);
    }
}

#[test]
fn an_image_is_attached_under_the_type_that_its_bytes_show() {
    let (webp, page) = ("RIFF\0\0\0\0WEBP", "<h1>Not found</h1>");
    let (_scratch, folders) = granted(&[("a.png", webp), ("b.png", page)]);
    let context = Context::for_test();
    reading::read(&context, &folders, "a.png", Start::Byte(0), 1).unwrap();
    assert_eq!(
        (&*context.attachments()[0].media_type, &*context.attachments()[0].data),
        ("image/webp", webp.as_bytes())
    );
    assert_eq!(text(&folders, "b.png").unwrap(), page);
}

#[test]
fn what_is_read_as_binary_is_not_edited() {
    let (_scratch, folders) = granted(&[("f", "h\0i\0")]);
    refused(change::edit(&folders, "f", ("i", "ey"), false), "cannot be edited");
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

#[test]
fn a_file_with_a_byte_order_mark_is_used_like_a_plain_one_and_keeps_its_encoding() -> Result<()> {
    // In UTF-16, U+0A0A and U+0100 put the bytes of a line feed where there is none.
    let plain = "één\r\n\u{a0a}\u{100}\u{a0a} 🦀\r\nlast\r\n";
    let (scratch, folders) = granted(&[]);
    let path = scratch.path().join("data/f");
    for (encoding, written) in [
        (Encoding::Utf8WithMark, &b"\xef\xbb\xbf\xc3\xa9\n"[..]),
        (Encoding::Utf16Le, b"\xff\xfe\xe9\0\n\0"),
        (Encoding::Utf16Be, b"\xfe\xff\0\xe9\0\n"),
    ] {
        fs::write(&path, encoding.encode(plain))?;
        assert_eq!(text(&folders, "f")?, plain);
        assert_eq!(read(&folders, "f", Start::Line(2), 1)?.text, "\u{a0a}\u{100}\u{a0a} 🦀\r\n");
        assert_eq!(read(&folders, "f", Start::LastLines(1), 9)?.text, "last\r\n");
        assert_eq!(read(&folders, "f", Start::LastLines(9), 1)?.text, "één\r\n");
        let found = browse::search(&folders, "", None, "én", false)?;
        assert_eq!((found.matches[0].line, &*found.matches[0].text, found.skipped), (1, "één", 0));

        change::edit(&folders, "f", ("🦀\nlast", "crab\nend"), false)?;
        assert_eq!(fs::read(&path)?, *encoding.encode(&plain.replace("🦀\r\nlast", "crab\r\nend")));
        change::write(&folders, "f", "é\n")?;
        assert_eq!(fs::read(&path)?, written);
    }
    for broken in [&b"\xff\xfea\0\0\xd8"[..], b"\xff\xfea\0b", b"a\xe9"] {
        fs::write(&path, broken)?;
        assert!(read(&folders, "f", Start::Byte(0), 9)?.lossy);
        refused(change::edit(&folders, "f", ("a", "b"), false), "cannot be edited");
    }
    Ok(())
}

#[test]
fn the_parts_of_a_large_utf_16_file_join_to_the_whole() -> Result<()> {
    let (scratch, folders) = granted(&[]);
    for whole in [format!("a{}", "🦀".repeat(50_000)), "🦀".repeat(50_000), "één regel\n".repeat(20_000)]
    {
        for encoding in [Encoding::Utf16Le, Encoding::Utf16Be] {
            fs::write(scratch.path().join("data/f"), encoding.encode(&whole))?;
            assert_eq!(joined_parts(&folders), whole);
        }
    }
    assert_eq!(read(&folders, "f", Start::Line(19_999), 9)?.text, "één regel\n".repeat(2));
    Ok(())
}

#[test]
fn a_name_is_found_as_it_is_typed() -> Result<()> {
    let (stored, typed) =
        ("Cafe\u{301}/d\u{2019}e\u{301}cran 9.41\u{202f}AM.txt", "Café/d'écran 9.41 AM.txt");
    let (_scratch, folders) = granted(&[(stored, "old")]);
    assert_eq!(text(&folders, typed)?, "old");
    change::write(&folders, typed, "new")?;
    assert_eq!(names(&folders, 9, Some("CAFÉ/*'É*41 am*")), [stored]);
    assert_eq!(text(&folders, stored)?, "new");
    change::rename(&folders, typed, typed)?;
    assert_eq!(names(&folders, 9, Some("*.txt")), ["Cafe\u{301}/d'écran 9.41 AM.txt"]);
    Ok(())
}

#[test]
fn an_exact_name_wins_and_several_alike_are_refused() -> Result<()> {
    let (scratch, folders) = granted(&[]);
    for name in ["a\u{a0}b", "a\u{202f}b"] {
        fs::write(scratch.path().join("data").join(name), name)?;
    }
    assert_eq!(text(&folders, "a\u{a0}b")?, "a\u{a0}b");
    refused(change::delete(&folders, "a b", false), "several names that look like 'a b'");
    Ok(())
}

#[test]
fn a_home_folder_is_never_made() -> Result<()> {
    let (scratch, folders) = granted(&[("~$report.docx", "lock")]);
    for path in ["~", "~/a", "~ada/a", "./~/a", "in/~/a", "$HOME/a", "~\\a"] {
        refused(change::write(&folders, path, ""), "names a home folder");
        refused(change::make_folder(&folders, path), "names a home folder");
        refused(change::rename(&folders, "~$report.docx", path), "names a home folder");
    }
    assert_eq!(names(&folders, 9, None), ["~$report.docx"]);
    fs::create_dir(scratch.path().join("data/~"))?;
    change::delete(&folders, "./~", false).map(drop)
}

#[test]
fn a_url_or_a_windows_path_is_refused() -> Result<()> {
    let (_scratch, folders) = granted(&[("a:b.txt", "text")]);
    for (form, paths) in [
        (
            "is a URL; use a plain path",
            ["file:///data/x", "FILE:/data/x", "https://site.example/x", "s3://b/x"],
        ),
        ("is a Windows path; use a plain path", [r"C:\Users\x", "c:/x", "D:", r"\\server\share\x"]),
    ] {
        for path in paths {
            refused(change::write(&folders, path, ""), form);
            refused(change::make_folder(&folders, path), form);
            refused(change::rename(&folders, "a:b.txt", path), form);
        }
    }
    assert_eq!(names(&folders, 9, None), ["a:b.txt"]);
    Ok(())
}
