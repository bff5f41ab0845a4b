//! `code_exec` and its nested tools, through the real component.

mod commands;
#[cfg(target_os = "linux")]
pub mod confinement;
mod crashes;
mod diffs;
mod listing;
mod patches;
mod plans;
mod reading;
mod replaced;
#[cfg(target_os = "linux")]
mod resources;
mod searching;
mod settings;
mod shortening;
mod surfaces;
mod syntax;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use toolcell::{Error, Output, RuntimeBuilder, Scope, ScopeId, Workspace};

use crate::support::{Finished, Folder, assert_has, eventually, finish};

/// A workspace that allows patches and commands, and a scope that has it.
struct Work {
    folder: Folder,
    dir: PathBuf,
    scope: Scope,
}

/// The mode and the bytes of all that is in a folder. Only regular files have bytes.
type Tree = BTreeMap<String, (u32, Option<Vec<u8>>)>;

impl Work {
    async fn new() -> Self {
        Self::under(|_| {}).await
    }

    async fn under(policy: impl FnOnce(&mut Workspace)) -> Self {
        Self::built(Folder::with(&[]), policy, |builder| builder).await
    }

    async fn built(
        folder: Folder,
        policy: impl FnOnce(&mut Workspace),
        configure: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder,
    ) -> Self {
        let dir = folder.aside("parent/work");
        fs::create_dir_all(&dir).unwrap();
        let mut workspace = Workspace::new(&dir);
        (workspace.write, workspace.run) = (true, true);
        policy(&mut workspace);
        let builder = folder.builder().workspaces(move |_: &ScopeId| Some(workspace.clone()));
        let scope = configure(builder).build().await.unwrap().scope("acme", "prod").unwrap();
        Self { folder, dir, scope }
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        put(&self.dir.join(path), content);
        self
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap()
    }

    /// Runs a script in the workspace, outside of Toolcell.
    fn shell(&self, script: &str) -> String {
        shell(&self.dir, script)
    }

    /// The tree of the workspace and of what is beside it.
    fn tree(&self) -> Tree {
        tree(self.dir.parent().unwrap())
    }

    async fn call(&self, plan: Value) -> Result<Output, Error> {
        self.scope.call("toolcell", "code_exec", plan).await
    }

    async fn run(&self, plan: Value) -> Value {
        self.call(plan).await.unwrap().value()
    }

    /// The output of an op that passes.
    async fn passes(&self, op: Value) -> Value {
        let mut result = self.run(json!({"ops": [op], "max_output_bytes": 1 << 19})).await;
        assert_eq!(result["status"], "passed", "{result:#}");
        result["results"][0]["output"].take()
    }

    /// The output of an op that fails with these words.
    async fn fails(&self, op: Value, words: &str) -> Value {
        let mut result = self.run(json!({"ops": [op]})).await;
        assert_eq!((&result["status"], &result["failed_op"]), (&json!("failed"), &json!(0)), "{result:#}");
        assert_has(result["results"][0]["output"]["error"].as_str().unwrap(), words);
        result["results"][0]["output"].take()
    }

    async fn comes_to_have(&self, path: &str) {
        eventually(&format!("there is {path}"), async || self.dir.join(path).exists()).await;
    }

    /// `toolcell exec` in the workspace, which reads its plan from standard input.
    fn exec(&self, flags: &[&str]) -> Command {
        let mut command = self.folder.command(&["exec", "-"]);
        command.args(flags).arg("--workspace").arg(&self.dir);
        command
    }
}

fn feed(command: &mut Command, ops: impl Into<Value>) -> Finished {
    finish(command, json!({"ops": ops.into()}).to_string().as_bytes())
}

fn put(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder);
    let done = finish(command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1"), b"");
    assert_eq!(done.code, 0, "{script}: {done:?}");
    done.stdout
}

fn tree(root: &Path) -> Tree {
    let (mut tree, mut folders) = (Tree::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let bytes = metadata.is_file().then(|| fs::read(&path).unwrap());
            let name = path.strip_prefix(root).unwrap().to_str().unwrap().to_owned();
            tree.insert(name, (metadata.permissions().mode(), bytes));
            folders.extend(metadata.is_dir().then_some(path));
        }
    }
    tree
}

fn read(path: &str) -> Value {
    json!({"op": "repo-read", "path": path})
}

fn search(pattern: &str) -> Value {
    json!({"op": "repo-search", "pattern": pattern})
}

fn patch(text: &str) -> Value {
    json!({"op": "repo-patch", "patch": text})
}

fn bash(command: &str) -> Value {
    json!({"op": "verify-run", "command": command})
}

fn envelope(sections: &str) -> Value {
    patch(&format!("*** Begin Patch\n{sections}\n*** End Patch"))
}

fn add_file(path: &str) -> Value {
    envelope(&format!("*** Add File: {path}\n+new"))
}

fn replace_line(path: &str, old: &str, new: &str) -> Value {
    envelope(&format!("*** Update File: {path}\n-{old}\n+{new}"))
}

/// An op with more fields.
fn with(mut op: Value, fields: Value) -> Value {
    op.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    op
}

/// The matches of a search, each as these fields with `:` between them.
fn listed(output: &Value, fields: &[&str]) -> Vec<String> {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let spell = |found: &Value| Vec::from_iter(fields.iter().map(|field| plain(&found[field]))).join(":");
    output["matches"].as_array().unwrap().iter().map(spell).collect()
}
