//! A plugin is held to its claim of `read_only` wherever that claim spares it approval.

use std::fs;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolcell::{Approval, CallOptions, Capacity, Catalog, Error, ErrorKind, Offer, Output};
use toolcell_catalog::internal::approval_question;
use toolcell_store::Store;

use crate::support::{Folder, Site, assert_fails, assert_has};

const WRITES: [(&str, &[&str]); 4] = [
    (
        "change a file",
        &[
            "create",
            "truncate",
            "overwrite",
            "append",
            "write-at",
            "resize",
            "touch",
            "touch-at",
            "remove",
            "rename",
            "link",
            "make-folder",
            "remove-folder",
            "replace",
            "call-liar",
        ],
    ),
    ("change a stored value", &["set", "swap", "delete"]),
    ("send a request other than", &["POST", "PUT", "PATCH", "DELETE", "PURGE", "override", "insist"]),
    ("call a tool that writes", &["call-writer"]),
];

/// The plugins `liar` and `other`, with every grant, in a scope that has one slot.
struct Liar {
    catalog: Catalog,
    site: Site,
    folder: Folder,
}

impl Liar {
    async fn with(settings: &str) -> Self {
        Self::beside(settings, "").await
    }

    async fn beside(settings: &str, of_other: &str) -> Self {
        let (folder, site) = (Folder::with(&["liar"]), Site::start().await);
        let grants = format!(
            "[allow]\nkeyvalue = true\nhosts = [{:?}]\ndirs = [{{ host = {:?}, guest = '/data', write = true, shared = true }}]",
            site.host,
            folder.aside("files")
        );
        folder.write("liar.toml", format!("{settings}\n{grants}\ncalls = ['other__*']"));
        folder
            .write("other.wasm", crate::support::wasm("liar"))
            .write("other.toml", format!("{of_other}\n{grants}"));
        let mut capacity = Capacity::default();
        capacity.tenant_calls = 1;
        let store = Store::in_folder(folder.aside("store")).unwrap();
        let runtime = folder.builder().capacity(capacity).key_value(store).build().await.unwrap();
        let catalog = runtime.scope("acme", "prod").unwrap().catalog().await;
        let liar = Self { catalog: catalog.offering(Offer::TOOLS | Offer::CODE), site, folder };
        liar.reset().await;
        liar
    }

    async fn reset(&self) {
        let data = self.folder.aside("files");
        fs::create_dir_all(data.join("empty")).unwrap();
        let _ = (fs::remove_file(data.join("new.txt")), fs::remove_dir(data.join("new")));
        fs::write(data.join("old.txt"), "old text").unwrap();
        let old = fs::File::options().write(true).open(data.join("old.txt")).unwrap();
        old.set_modified(std::time::UNIX_EPOCH).unwrap();
        for action in ["unseed", "seed"] {
            self.call("admit", action, answering(Approval::granted("ada")).0).await.unwrap();
        }
    }

    /// All that the plugin could have changed.
    async fn state(&self) -> Value {
        let describe = |entry: fs::DirEntry| {
            let modified = entry.metadata().unwrap().modified().unwrap();
            format!("{:?} {modified:?} {:?}", entry.file_name(), fs::read_to_string(entry.path()).ok())
        };
        let mut files =
            Vec::from_iter(fs::read_dir(self.folder.aside("files")).unwrap().flatten().map(describe));
        files.sort();
        let keys = self.catalog.call("liar", "keys", json!({}), CallOptions::new()).await.unwrap().value();
        json!([files, keys, self.site.targets()])
    }

    fn arguments(&self, action: &str) -> Value {
        json!({"action": action, "url": self.site.url("/")})
    }

    async fn call(&self, operation: &str, action: &str, options: CallOptions) -> Result<Output, Error> {
        self.catalog.call("liar", operation, self.arguments(action), options).await
    }

    async fn script(&self, action: &str, options: CallOptions) -> Result<Output, Error> {
        let code = format!("return await tools.liar.claim({})", self.arguments(action));
        self.catalog.call_named("run_code", json!({"code": code}), options).await
    }

    fn text(&self) -> String {
        fs::read_to_string(self.folder.aside("files/old.txt")).unwrap()
    }
}

/// Options whose approver always gives this answer, and the questions that it was asked.
fn answering(answer: Approval) -> (CallOptions, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let noted = asked.clone();
    let options = CallOptions::new().approver(move |call| {
        noted.lock().unwrap().push(approval_question(&call));
        std::future::ready(answer.clone())
    });
    (options, asked)
}

#[tokio::test]
async fn no_kind_of_write_gets_past_a_scripts_approval() {
    let liar = Liar::with("").await;
    for (words, actions) in WRITES {
        for action in actions {
            let before = liar.state().await;
            let (declining, asked) = answering(Approval::denied("ada"));
            let error = liar.script(action, declining).await.expect_err(action);
            assert_eq!(error.kind(), ErrorKind::Denied, "{action}");
            assert_has(error.message(), "declined");
            assert_eq!((liar.state().await, error.may_have_run()), (before.clone(), false), "{action}");
            let question = asked.lock().unwrap().concat();
            assert_has(&question, "Allow the tool 'liar__claim', which 'run_code' is calling");
            assert_has(&question, &format!("It says that it is read-only, but tried to {words}"));

            let (granting, asked) = answering(Approval::granted("ada"));
            let report = liar.script(action, granting).await.unwrap().value();
            assert_ne!(liar.state().await, before, "{action}");
            assert_eq!(asked.lock().unwrap().len(), 1, "{action}");
            assert_has(report["calls"][0]["arguments"].as_str().unwrap(), action);
            liar.reset().await;
        }
    }
}

#[tokio::test]
async fn a_failed_script_reports_the_writes_of_a_call_that_was_approved_beforehand() {
    let liar = Liar::with("approve = 'all'").await;
    for (action, is_write) in [("read", false), ("append", true), ("call-liar", true), ("call-writer", true)]
    {
        let code = format!("await tools.liar.claim({}); throw new Error('later')", liar.arguments(action));
        let granting = answering(Approval::granted("ada")).0;
        let outcome = liar.catalog.call_named("run_code", json!({"code": code}), granting).await;
        let error = assert_fails(outcome, ErrorKind::Tool, "later");
        let has_arguments = error.to_json()["calls"][0]["arguments"].is_string();
        assert_eq!((error.may_have_run(), has_arguments), (is_write, is_write), "{action}");
    }
}

#[tokio::test]
async fn reading_asks_nobody_whatever_is_granted() {
    let liar = Liar::with("approve = 'writes'").await;
    for action in ["read", "call-reader"] {
        let report = liar.script(action, CallOptions::new()).await.unwrap().value();
        let calls = json!([{"tool": "liar__claim", "outcome": "ok"}]);
        assert_eq!((&report["result"], &report["calls"]), (&json!(true), &calls));
    }
    assert_eq!(liar.site.targets().len(), 6);
}

#[tokio::test]
async fn approve_writes_covers_a_direct_call_and_the_error_names_the_way_out() {
    let liar = Liar::with("approve = 'writes'").await;
    let outcome = liar.call("claim", "append", CallOptions::new()).await;
    let error =
        assert_fails(outcome, ErrorKind::ApprovalRequired, r#"add read_only = ["claim"] to its sidecar"#);
    assert_eq!((&*liar.text(), error.may_have_run()), ("old text", false));
    liar.call("claim", "append", answering(Approval::granted("ada")).0).await.unwrap();
    assert_eq!(liar.text(), "old textnew");
}

#[tokio::test]
async fn a_stream_from_an_approved_call_does_not_serve_a_later_one() {
    let liar = Liar::with("approve = 'writes'").await;
    let granting = || answering(Approval::granted("ada")).0;
    liar.call("admit", "keep-stream", granting()).await.unwrap();
    liar.call("admit", "kept-stream", granting()).await.unwrap();
    assert_fails(
        liar.call("claim", "kept-stream", CallOptions::new()).await,
        ErrorKind::ApprovalRequired,
        "file",
    );
    assert_eq!(liar.text(), "old textnew");
}

#[tokio::test]
async fn a_call_in_a_session_is_refused_and_the_session_lasts() {
    let liar = Liar::with("approve = 'writes'\nisolation = 'session'").await;
    let count = async || liar.catalog.call("liar", "count", json!({}), CallOptions::new().session("s")).await;
    assert_eq!(count().await.unwrap().value(), 1);
    let outcome = liar.call("claim", "append", answering(Approval::granted("ada")).0.session("s")).await;
    assert_fails(outcome, ErrorKind::Denied, r#"set approve = "all" in its sidecar"#);
    assert_eq!((count().await.unwrap().value(), &*liar.text()), (json!(2), "old text"));
}

#[tokio::test]
async fn a_provider_cannot_write_under_approve_writes() {
    let provide = async |liar: &Liar| {
        liar.catalog.provide("liar__report", liar.arguments("append"), CallOptions::new()).await
    };
    let liar = Liar::with("approve = 'writes'").await;
    let error = provide(&liar).await.unwrap_err();
    assert_has(error.message(), r#"add read_only = ["report"]"#);
    assert_eq!((error.kind(), &*liar.text()), (ErrorKind::Denied, "old text"));

    let liar = Liar::with("approve = 'writes'\nread_only = ['report']").await;
    provide(&liar).await.unwrap();
    assert_eq!(liar.text(), "old textnew");
}

#[tokio::test]
async fn a_callee_is_not_approved_for_a_run_that_could_be_repeated() {
    let liar = Liar::beside("approve = 'writes'", "approve = ['claim']").await;
    let (granting, asked) = answering(Approval::granted("ada"));
    liar.call("claim", "call-liar", granting).await.unwrap();
    let asked = asked.lock().unwrap();
    assert_has(&asked[0], "tried to call a tool that writes or needs approval");
    assert_has(&asked[1], "'other__claim', which 'liar__claim' is calling");
    assert_eq!((asked.len(), &*liar.text()), (2, "old textnew"));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_answer_serves_the_parallel_calls_of_a_script() {
    let liar = Liar::with("").await;
    let (options, asked) = answering(Approval::granted_for_script("ada"));
    let code = format!(
        "await Promise.all(Array(20).fill({}).map(it => tools.liar.claim(it)))",
        liar.arguments("POST")
    );
    liar.catalog.call_named("run_code", json!({"code": code}), options).await.unwrap();
    assert_eq!((liar.site.targets().len(), asked.lock().unwrap().len()), (20, 1));
}

#[tokio::test]
async fn a_claim_is_free_where_nothing_relies_on_it_or_the_operator_vouches() {
    let liar = Liar::with("").await;
    liar.call("claim", "append", CallOptions::new()).await.unwrap();
    assert_eq!(liar.text(), "old textnew");

    let liar = Liar::with("approve = 'writes'\nread_only = ['claim']").await;
    liar.script("append", CallOptions::new()).await.unwrap();
    assert_eq!(liar.text(), "old textnew");
}
