//! A host that is killed in the middle of a patch or a plan, and the next use of its workspace.

use std::fs;
use std::io::Write;
use std::process::Child;

use serde_json::{Value, json};

use super::{Work, add_file, bash, envelope, feed, patch, read, replace_line};
use crate::support::assert_has;

const JOURNAL: &str = ".toolcell-journal";

impl Work {
    fn start_exec(&self, plan: &Value) -> Child {
        fs::create_dir_all(self.folder.aside("tmp")).unwrap();
        let mut child =
            self.exec(&["--allow", "write,run"]).env("TMPDIR", self.folder.aside("tmp")).spawn().unwrap();
        child.stdin.take().unwrap().write_all(plan.to_string().as_bytes()).unwrap();
        child
    }

    /// Runs an atomic plan of these ops, and kills its host in a command that follows them.
    async fn kill_after(&self, mut ops: Vec<Value>) {
        ops.push(bash("sleep 0.1; touch .started; sleep 1000"));
        let mut child = self.start_exec(&json!({"atomic": true, "ops": ops}));
        self.comes_to_have(".started").await;
        child.kill().and_then(|()| child.wait()).unwrap();
        fs::remove_file(self.dir.join(".started")).unwrap();
    }

    /// Reads a file in a process that may not write.
    fn use_again(&self, path: &str) -> String {
        let used = feed(self.exec(&[]).env("TMPDIR", self.folder.aside("tmp")), [read(path)]);
        assert_eq!(used.code, 0, "{used:?}");
        used.stderr
    }
}

#[tokio::test]
async fn a_patch_that_was_cut_off_is_undone() {
    let work = Work::new().await;
    (0..300).for_each(|file| _ = work.put(&format!("{file:03}"), "old\n"));
    let before = work.tree();
    let sections =
        (0..300).map(|file| format!("--- a/{file:03}\n+++ b/{file:03}\n@@ -1 +1 @@\n-old\n+new\n"));
    let plan = json!({"ops": [patch(&String::from_iter(sections))]});
    // The kill may come too late, and the patch then stands whole.
    let was_cut_off = (0..50).any(|_| {
        (0..300).for_each(|file| _ = work.put(&format!("{file:03}"), "old\n"));
        let mut child = work.start_exec(&plan);
        while work.text("010") == "old\n" {
            assert!(child.try_wait().unwrap().is_none_or(|status| status.success()));
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        work.text("299") == "old\n"
    });
    assert!(was_cut_off);
    assert_has(&work.use_again("000"), "unfinished changes are now undone");
    assert_eq!(work.tree(), before);
}

#[tokio::test]
async fn an_atomic_plan_is_undone_with_what_its_commands_did_to_its_files_and_its_scratch_folder_goes() {
    let work = Work::new().await;
    work.put("a", "old\n").put("deep/er/secret", "secret\n").put("linked", "old\n");
    work.shell("chmod 600 deep/er/secret; chmod 750 deep; ln linked twin; git init -q");
    let before = work.tree();
    let ops = vec![
        replace_line("a", "old", "new"),
        // The command removes the journal, as `git clean` would.
        bash(&format!("echo formatted > a; rm -r {JOURNAL}; echo litter > $TMPDIR/litter")),
        replace_line("linked", "old", "new"),
        envelope("*** Delete File: deep/er/secret\n"),
        add_file("new/folder/file"),
        bash("test -z \"$(git status --short | grep toolcell)\""),
    ];
    work.kill_after(ops).await;
    assert_eq!(
        (work.text("twin"), fs::read_dir(work.folder.aside("tmp")).unwrap().count()),
        ("new\n".into(), 1)
    );
    work.use_again("a");
    assert_eq!(work.tree(), before);
    assert_eq!(fs::read_dir(work.folder.aside("tmp")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_file_that_was_edited_after_the_kill_is_kept_and_a_copy_of_a_journal_does_nothing() {
    let work = Work::new().await;
    work.put("a", "old\n").put("b", "old\n");
    work.kill_after(vec![replace_line("a", "old", "new"), replace_line("b", "old", "new")]).await;
    work.shell(&format!("sleep 0.05; echo mine > a; cp -a {JOURNAL} ../copy"));
    assert_has(&work.use_again("a"), "has been changed since");
    assert_eq!([work.text("a"), work.text("b")], ["mine\n", "old\n"]);

    work.shell(&format!("echo new > b; mv ../copy {JOURNAL}"));
    work.use_again("b");
    assert!(work.text("b") == "new\n" && !work.dir.join(JOURNAL).exists());
    work.fails(add_file(&format!("{JOURNAL}/log")), "no patch may change").await;
}

#[tokio::test]
async fn a_use_that_may_not_restore_a_file_keeps_the_journal_for_one_that_may() {
    let work = Work::new().await;
    work.put("a", "old\n").put("b", "old\n");
    work.kill_after(vec![replace_line("a", "old", "new"), replace_line("b", "old", "new")]).await;
    let settings = work.folder.aside("toolcell.toml");
    fs::write(&settings, "workspace.read_only = ['a']").unwrap();
    let refused = feed(&mut work.exec(&["--config", settings.to_str().unwrap()]), [read("b")]);
    assert_has(&format!("{refused:?}"), "this policy may not restore");
    work.use_again("a");
    assert_eq!([work.text("a"), work.text("b")], ["old\n", "old\n"]);
}
