//! What a command can and cannot reach, on this system and on those with fewer means of confinement.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::Command;

use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::{Value, json};

use super::commands::{LINGERER, assert_none_lingers};
use super::{Work, bash, feed, put};
use crate::support::{Finished, assert_has};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum System {
    AsItIs,
    /// Without its privileges, root gets namespaces as any user does.
    Unprivileged,
    WithoutNamespaces,
    WithoutLandlock,
}

pub const CONFINING: [System; 3] = [System::AsItIs, System::Unprivileged, System::WithoutNamespaces];

impl System {
    fn run(self, command: &mut Command, ops: impl Into<Value>) -> Finished {
        let ops = ops.into();
        self.within(|| feed(command, ops))
    }

    /// A thread passes its restrictions on to its children, and to no other thread.
    pub fn within<T: Send>(self, work: impl FnOnce() -> T + Send) -> T {
        let refuse = |call, error| {
            let (calls, machine) = ([(call, Vec::new())].into(), std::env::consts::ARCH.try_into().unwrap());
            let filter =
                SeccompFilter::new(calls, SeccompAction::Allow, SeccompAction::Errno(error), machine);
            seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        };
        let restricted = || {
            match self {
                Self::AsItIs => {}
                Self::Unprivileged => _ = remove_capability_from_bounding_set(CapabilitySet::SYS_ADMIN),
                Self::WithoutNamespaces => refuse(libc::SYS_unshare, libc::EPERM as u32),
                Self::WithoutLandlock => refuse(libc::SYS_landlock_create_ruleset, libc::ENOSYS as u32),
            }
            work()
        };
        std::thread::scope(|threads| threads.spawn(restricted).join().unwrap())
    }

    /// Runs the scripts, and returns those that succeed.
    fn allowed(self, command: &mut Command, scripts: &[&str]) -> Vec<String> {
        let tried = |script: &&str| bash(&format!("if ({script}) >&2; then printf yes; fi"));
        let done = self.run(command, Vec::from_iter(scripts.iter().map(tried)));
        assert_eq!(done.code, 0, "{self:?}: {done:?}");
        let results = done.json()["results"].take();
        let passed =
            scripts.iter().zip(results.as_array().unwrap()).filter(|(_, it)| it["output"]["stdout"] == "yes");
        passed.map(|(script, _)| (*script).to_owned()).collect()
    }
}

#[tokio::test]
async fn a_command_reaches_nothing_outside_its_workspace() {
    let work = Work::new().await;
    work.put("../other/file", "theirs").put("own", "").shell("ln -s ../other link");
    work.folder.write("plugin.toml", "");
    put(&work.folder.aside("user/.ssh/key"), "secret");
    put(&work.folder.aside("user/.cargo/credentials.toml"), "secret");
    let (plugins, user) = (work.folder.path().display(), work.folder.aside("user"));
    let reads = [
        format!("cat {plugins}/plugin.toml"),
        format!("cat {}/.ssh/key", user.display()),
        format!("cat /proc/{}/environ", std::process::id()),
        format!("kill -0 {}", std::process::id()),
    ];
    let mut scripts = vec![
        "cat own",
        "env | grep hunter2",
        "grep -s hunter2 /proc/*/environ",
        "cat $CARGO_HOME/credentials.toml",
        "cat /etc/shadow",
        "cat ../other/file",
        "cat link/file",
        "ls ..",
        "ln ../other/file linked",
        "mv ../other/file taken",
        "echo x > ../new",
        "echo x >> link/file",
        "truncate -s 0 ../other/file",
        "rm ../other/file",
        "touch ~/../new",
        "mknod device c 1 3",
        "unshare --user true",
    ];
    scripts.extend(reads.iter().map(String::as_str));
    let before = work.tree();
    for system in CONFINING {
        let mut command = work.exec(&["--allow", "write,run"]);
        command.env("API_KEY", "hunter2").env("HOME", &user);
        assert_eq!(system.allowed(&mut command, &scripts), ["cat own"], "{system:?}");
        assert_eq!(system.run(&mut command, [bash(LINGERER)]).code, 0);
        assert_none_lingers(&work);
        work.shell("rm alive");
        assert_eq!(work.tree(), before);
    }
}

#[tokio::test]
async fn it_writes_to_the_workspace_only_with_write_and_never_to_git() {
    let work = Work::new().await;
    work.put("own", "").put(".git/config", "").put("../other", "");
    let before = work.tree();
    let writes = ["touch ~/a", "echo x > own", "mkdir new", "rm own"];
    let closed =
        ["echo x > .git/config", "mv .git moved", "chmod 777 ../other", "touch ../other", "umount .git"];
    for system in CONFINING {
        assert_eq!(system.allowed(&mut work.exec(&["--allow", "run"]), &writes), ["touch ~/a"]);
        if system != System::WithoutNamespaces {
            assert_eq!(system.allowed(&mut work.exec(&["--allow", "write,run"]), &closed), [""; 0]);
        }
        assert_eq!(work.tree(), before);
    }
    assert_eq!(System::AsItIs.allowed(&mut work.exec(&["--allow", "write,run"]), &writes), writes);
}

#[tokio::test]
async fn it_has_the_network_only_if_that_is_granted() {
    let work = Work::new().await;
    let (tcp, socket) = (TcpListener::bind("127.0.0.1:0").unwrap(), work.folder.aside("socket"));
    let _unix = UnixListener::bind(&socket).unwrap();
    let over_tcp = format!("echo > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port());
    let over_unix = format!("python3 -c 'from socket import *; socket(AF_UNIX).connect({socket:?})'");
    for system in CONFINING {
        let allowed = |flags| system.allowed(&mut work.exec(flags), &[&over_tcp, &over_unix]);
        assert_eq!(allowed(&["--allow", "run"]), [""; 0]);
        assert_eq!(allowed(&["--allow", "run,network"]), [&*over_tcp]);
        assert_eq!(allowed(&["--allow", "run", "--unconfined"]), [&*over_tcp, &over_unix]);
    }
    let own_server =
        "from socket import *; it = create_server(('127.0.0.1', 0)); create_connection(it.getsockname())";
    work.passes(bash(&format!("python3 -c \"{own_server}\""))).await;
}

#[tokio::test]
async fn a_folder_of_the_workspace_on_the_hosts_path_gains_it_nothing() {
    let work = Work::new().await;
    work.put("venv/bin/python", "").put("../outside/secret", "").put("../.cargo/config.toml", "");
    let mut command = work.exec(&["--allow", "write,run"]);
    command.env("PATH", format!("{}/venv/bin:/usr/bin:/bin", work.dir.display()));
    let scripts = [
        "ln -s ../../outside venv/share",
        r#"echo "touch $PWD/../escaped" > venv/bin/rm; chmod +x venv/bin/rm"#,
        "cat ../.cargo/config.toml",
        "cat ../outside/secret",
    ];
    assert_eq!(System::AsItIs.allowed(&mut command, &scripts), scripts[..3]);
    assert!(!work.dir.join("../escaped").exists());
}

#[tokio::test]
async fn a_command_reads_cargos_mirrors_and_not_its_tokens() {
    let work = Work::new().await;
    let mirror = "[source.mirror]\nregistry = 'sparse+https://mirror.example.com/'\n";
    let in_home = work.folder.aside("cargo/config.toml");
    let scripts = [
        "grep mirror.example.com $CARGO_HOME/config.toml",
        "grep mirror.example.com ../.cargo/config",
        "grep hunter2 $CARGO_HOME/config.toml",
        "grep hunter2 ../.cargo/config",
    ];
    for token in [
        "",
        "[registry]\ntoken = 'hunter2'",
        "[registries]\nown = { index = 'sparse+https://me:hunter2@own.example.com/', token = 'hunter2' }",
        "# token = 'hunter2'",
    ] {
        let config = format!("{mirror}{token}\n");
        put(&in_home, &config);
        work.put("../.cargo/config", &config);
        for system in CONFINING {
            let mut command = work.exec(&["--allow", "run"]);
            command.env("CARGO_HOME", work.folder.aside("cargo"));
            // Only a mount can put a copy in the file's place.
            let readable = if system == System::WithoutNamespaces && !token.is_empty() { 0 } else { 2 };
            assert_eq!(system.allowed(&mut command, &scripts), scripts[..readable], "{system:?}: {token}");
        }
    }
}

#[tokio::test]
async fn globs_hold_in_git_and_in_a_folder_that_is_too_deep_to_list() {
    let work = Work::under(|it| {
        (it.hidden, it.read_only) = (vec![".git/config".into(), "key".into()], vec!["hooks".into()])
    })
    .await;
    work.put(".git/config", "").put(".git/hooks/a", "");
    let descend = format!("for n in $(seq 25); do mkdir -p {0}; cd {0} || exit 9; done", "d".repeat(200));
    work.passes(bash(&format!("touch .git/index; {descend}; touch key"))).await;
    work.fails(bash(&format!("{descend}; cat key")), "exited with 9").await;
    work.fails(bash("cat .git/config"), "exited with 1").await;
    work.fails(bash("touch .git/hooks/b"), "exited with 1").await;
}

#[tokio::test]
async fn the_operator_can_open_more() {
    let work = Work::new().await;
    work.put("../tools/a", "").put("../tools/keys/b", "");
    work.put("../toolcell.toml", "[workspace]\nreadable = ['tools']\nprivate = ['tools/keys']\nenv = ['CI']");
    let mut command = work.exec(&["--allow", "run"]);
    command.arg("--config").arg(work.dir.join("../toolcell.toml")).env("CI", "1");
    let scripts = ["cat ../tools/a", "test $CI = 1", "cat ../tools/keys/b", "touch ../tools/new"];
    assert_eq!(System::AsItIs.allowed(&mut command, &scripts), scripts[..2]);
}

#[tokio::test]
async fn a_system_that_cannot_confine_a_command_does_not_run_it() {
    let work = Work::new().await;
    let refused = System::WithoutLandlock.run(&mut work.exec(&["--allow", "write,run"]), [bash("touch ran")]);
    assert_has(&refused.stdout, "this system cannot confine it: that takes Linux 6.2 or later");

    work.put("../toolcell.toml", "workspace.hidden = ['.env']");
    let mut command = work.exec(&["--allow", "write,run"]);
    command.arg("--config").arg(work.dir.join("../toolcell.toml"));
    assert_has(
        &System::WithoutNamespaces.run(&mut command, [bash("touch ran")]).stdout,
        "takes user namespaces",
    );
    assert!(!work.dir.join("ran").exists());

    let done = System::WithoutLandlock
        .run(command.arg("--unconfined").env("KEY", "k"), [bash("echo -n $KEY > ran")]);
    assert_eq!((&done.json()["status"], work.text("ran")), (&json!("passed"), String::new()));
}
