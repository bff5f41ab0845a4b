//! Patches that apply, and those that are refused.

use super::*;

fn applied(text: &str, patch: &str) -> Result<String, Refusal> {
    Ok(parse(patch)?[0].apply(text)?.0)
}

fn diff(hunks: &str) -> String {
    format!("--- a/f\n+++ b/f\n{hunks}")
}

fn update(hunks: &str) -> String {
    format!("*** Begin Patch\n*** Update File: f\n{hunks}*** End Patch")
}

#[test]
fn hunks_land_where_they_belong() {
    for (text, patch, expected) in [
        ("a\nb\na\n", diff("@@ -3 +3 @@\n-a\n+c\n"), "a\nb\nc\n"),
        ("a\nb\n", diff("@@ -0,0 +1 @@\n+top\n@@ -2,0 +4 @@\n+end"), "top\na\nb\nend\n"),
        ("a\nb\n", diff("@@ ... @@\n-b\n+c\n\n\n"), "a\nc\n"),
        ("\n", diff("@@ -1 +1,2 @@\n+x\n \n"), "x\n\n"),
        ("\n", diff("@@ -1 +1,2 @@\n+x\n\n"), "x\n\n"),
        ("a\nb\n", diff("@@ -1,2 +1,2 @@\n-a\n+c\n"), "c\nb\n"),
        ("a\nb\nc\n", diff("@@\n-a\n+A\n\n@@\n-c\n+C\n"), "A\nb\nC\n"),
        ("a \t\nb\n", diff("@@ -1,2 +1,2 @@\n a\n-b\n+c\n"), "a \t\nc\n"),
        ("a \na\n", diff("@@ -1 +1 @@\n-a\n+c\n"), "a \nc\n"),
        ("-- x\nz\n", diff("@@ -1 +1 @@\n--- x\n+++ y\n@@ -2 +2 @@\n-z\n+Z\n"), "++ y\nZ\n"),
        ("a\n", format!("Here is the fix.\n\n{}", diff("@@ -1 +1 @@\n-a\n+b\n")), "b\n"),
        ("a\n", format!("\u{feff}\r\n{}", diff("@@ -1 +1 @@\n-a\n+b\n").replace('\n', "\r\n")), "b\n"),
        ("a\n", format!("apply_patch <<'EOF'\n{}\nEOF\n", update("-a\n+b\n")), "b\n"),
        ("a\n", update("@@\n+b\n"), "a\nb\n"),
        ("a\nb\n", diff("@@\n-a\n+A\n b\n \t\n\t"), "A\nb\n"),
        ("a\nb\n", diff("@@ -1,3 +1,3 @@\n-a\n+A\n b\n\n"), "A\nb\n"),
        ("a\nb\n\nc\n", diff("@@ -1,0 +2,2 @@\n+z\n\n@@\n-c\n"), "a\nz\nb\n\n"),
        ("x\ndef f(a):\nx\n", update("@@ def f(\n-x\n"), "x\ndef f(a):\n"),
        ("a\n", update("\n@@ -1 +1 @@\n-a\n+b\n\n"), "b\n"),
        ("A\nf\nx\nB\nf\nx\nx\n", update("@@ B\n@@ f\n-x\n+y\n"), "A\nf\nx\nB\nf\ny\nx\n"),
        ("fn add_all() {\nx\nfn add() {\nx\n", update("@@ fn add\n-x\n"), "fn add_all() {\nx\nfn add() {\n"),
    ] {
        assert_eq!(applied(text, &patch).unwrap(), expected, "{patch}");
    }
}

#[test]
fn endings_and_marks_stay_unless_the_patch_says() {
    const MARK: &str = "\\ No newline at end of file\n";
    for (text, patch, expected) in [
        ("a\r\nb\nc\r\n", update(" b\n+x\n"), "a\r\nb\nx\r\nc\r\n"),
        ("a\r\nb\n", update(" a\n+x\n"), "a\r\nx\nb\n"),
        ("a\rb\x0c\nc\n", update("-c\n"), "a\rb\x0c\n"),
        ("a\r\nb", update("+c\n"), "a\r\nb\r\nc"),
        ("a\r\nb", update("-b\n"), "a"),
        ("a\nb", diff("@@ -2 +2 @@\n-b\n+c\n"), "a\nc"),
        ("b\nb", diff(&format!("@@\n-b\n{MARK}+c\n")), "b\nc\n"),
        ("a\n", diff(&format!("@@ -1 +1 @@\n-a\n+a\n{MARK}")), "a"),
        ("a\nb", diff(&format!("@@ -1,2 +1 @@\n a\n-b\n{MARK}")), "a\n"),
        ("\u{feff}a\n", diff("@@ -1 +1,2 @@\n-\u{feff}a\n+\u{feff}top\n+a\n"), "\u{feff}top\na\n"),
        ("\u{feff}a\n", update("+top\n a\n"), "\u{feff}top\na\n"),
        ("\u{feff}a\n", update("-\u{feff}a\n+top\n+\u{feff}a\n"), "\u{feff}top\na\n"),
    ] {
        assert_eq!(applied(text, &patch).unwrap(), expected, "{patch}");
    }
}

#[test]
fn a_doubt_is_refused_with_its_cause() {
    let git = |rest: &str| format!("diff --git a/f b/f\n{rest}\n");
    for (patch, reason, words) in [
        (String::new(), "empty", "changes no file"),
        ("*** Begin Patch\n*** End Patch".to_owned(), "empty", "changes no file"),
        ("@@ -1 +1 @@\n-a\n+b\n".to_owned(), "malformed", "before any file's header"),
        (diff("@@ -1 +1 @@\n-a\n+b\noops\n-c\n"), "malformed", "`oops` has no prefix"),
        (diff("@@ -1 +1 @@\n-a\n+b\n\\section{x}\n"), "malformed", "has no prefix"),
        (
            format!("--- /dev/null\n+++ b/g\n+a\n{}", diff("@@\n-two\n")),
            "malformed",
            "before any file's header",
        ),
        (
            format!("rename from g\nrename to h\n{}", diff("@@\n-two\n")),
            "malformed",
            "before any file's header",
        ),
        ("--- f\n+++ b/f\n@@\n-two\n".to_owned(), "malformed", "names another file"),
        (git("--- a/g\n+++ b/g\n@@\n-two"), "malformed", "no hunk after it"),
        (diff("@@ -1 +1 @@\n"), "malformed", "no lines after it"),
        (diff("@@\n a\n\\ No newline at end of file\n+b\n"), "malformed", "marked as the file's last"),
        (diff("@@\n+b\n"), "no_position", "Add some lines of context"),
        (diff("@@ -9,0 +9 @@\n+b\n"), "no_position", "Add some lines of context"),
        (diff("@@ -2 +2 @@\n-a\n+b\n"), "ambiguous", "lines 1, 3"),
        (diff("@@\n-  two\n"), "not_found", "2: two"),
        (diff("@@\n-four\n@@\n-two\n"), "not_found", "Keep the file's order"),
        (update(" two\n-b\n"), "not_found", "expects `b` at line 3. The closest lines are:\n2: two\n3: a"),
        (update("-fours\n"), "not_found", "4: four"),
        (update("-two\n*** End of File\n"), "not_found", "not the file's last"),
        (update("@@ three\n-a\n"), "anchor_not_found", "`three`"),
        (update(""), "malformed", "needs a hunk"),
        (update("@@ two\n"), "malformed", "no hunk"),
        (update("-two\n") + "\nDone.", "malformed", "comes after"),
        (
            "*** Begin Patch\n*** Add File: f\n+a\nb\n*** End Patch".to_owned(),
            "malformed",
            "must start with `+`",
        ),
        ("--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n".to_owned(), "partial_delete", "all of its lines"),
        (git("deleted file mode 100644"), "partial_delete", "all of its lines"),
        (git("index 1..2 100644"), "malformed", "no hunk after it"),
        (git("new file mode 120000"), "unsupported", "120000"),
        (git("index 1..2 160000"), "unsupported", "160000"),
        (git("GIT binary patch"), "unsupported", "binary"),
        (git("copy from g\ncopy to f"), "unsupported", "copy from"),
    ] {
        let refusal = applied("a\ntwo\na\nfour\n", &patch).unwrap_err();
        assert!(refusal.reason == reason && refusal.to_string().contains(words), "{patch}\n{refusal:?}");
    }
}

#[test]
fn headers_name_their_files() {
    let too_long = |count| {
        format!("--- a/x.c\n+++ b/x.c\n@@ -1,{count} +1,{count} @@\n-a\n+b\n--- a/y.c\n+++ b/y.c\n@@\n-a\n")
    };
    for (patch, expected) in [
        (too_long(2), "x.c>x.c y.c>y.c"),
        (too_long(9), "x.c>x.c y.c>y.c"),
        (format!("diff --git a/x b/y\nrename from x\nrename to y\n{}", diff("@@\n-a\n")), "x>y f>f"),
        (format!("diff --git a/x b/x\ndeleted file mode 100644\n{}", diff("@@\n-a\n")), "x> f>f"),
        ("diff --git a/x b/x\n--- /dev/null\n+++ x\n@@\n+a\n".to_owned(), ">x"),
        ("--- a/x\t2026-01-01\n+++ a/x\n@@\n-a\n".to_owned(), "a/x>a/x"),
        ("--- /dev/null\n+++ \"b/\\303\\251\\t\\\"\"\n@@\n+a\n".to_owned(), ">é\t\""),
        ("diff --git a/x b/y b/x b/y\nnew file mode 100644\n".to_owned(), ">x b/y"),
        (
            "diff --git a/x b/a/y\nrename from x\nrename to a/y\n\ndiff --git z z\nnew mode 100755"
                .to_owned(),
            "x>a/y z>z",
        ),
        (format!("diff -u a/f b/f\n{0}diff -u a/f b/f\n{0}", diff("@@ -1 +0,0 @@\n-a\n")), "f>f f>f"),
    ] {
        let spell = |it: Section| format!("{}>{}", it.old.unwrap_or_default(), it.new.unwrap_or_default());
        assert_eq!(Vec::from_iter(parse(&patch).unwrap().into_iter().map(spell)).join(" "), expected);
    }
}

#[test]
fn text_that_would_take_quadratic_time_is_refused() {
    let text = format!("{}b\n", "a\n".repeat(4999)).repeat(8);
    let refusal = applied(&text, &update(&"-a\n".repeat(5000))).unwrap_err();
    assert_eq!(refusal.reason, "too_large");
}
