//! A command's limits on memory and processes.

use std::os::unix::process::CommandExt;

use super::{Work, bash, feed};
use crate::support::TOOLCELL;

const SETTINGS: &str = "workspace = { memory = '64MiB', processes = 40 }";
/// Prints how many processes it could start, of 200.
const FORKS: &str = "perl -e 'my $n = 0; for (1..200) { my $p = fork; last unless defined $p; \
                     unless ($p) { sleep 100; exit } $n++ } print $n'";

fn takes(mebibytes: u32) -> serde_json::Value {
    bash(&format!("head -c {mebibytes}M /dev/zero | tail -n 1 > /dev/null"))
}

/// Root gets a cgroup if the machine has one for it, and another user gets rlimits.
#[tokio::test]
async fn a_command_has_the_workspaces_memory_and_processes() {
    let work = Work::new().await;
    let (home, is_root) = (work.folder.aside(""), rustix::process::geteuid().is_root());
    std::fs::write(home.join("toolcell.toml"), SETTINGS).unwrap();
    let own = || work.exec(&["--allow", "run", "--config", home.join("toolcell.toml").to_str().unwrap()]);
    let as_nobody = || {
        std::fs::copy(&*TOOLCELL, home.join("toolcell")).unwrap();
        super::shell(&home, "chmod -R a+rwX .");
        let mut command = std::process::Command::new(home.join("toolcell"));
        command.args(own().get_args()).env_clear().env("HOME", &home).env("PATH", "/usr/bin:/bin");
        command.current_dir(&home).uid(65534).gid(65534);
        command
    };
    for mut host in [Some(own()), is_root.then(as_nobody)].into_iter().flatten() {
        let ran = feed(&mut host, [takes(16), bash(FORKS), takes(200)]);
        let results = &ran.json()["results"];
        assert_eq!([0, 1, 2].map(|op| &results[op]["ok"]), [true, true, false], "{ran:?}");
        let started: u32 = results[1]["output"]["stdout"].as_str().unwrap().parse().unwrap();
        let is_exempt = ran.stderr.contains("root is exempt");
        assert!(if is_exempt { started == 200 } else { (30..40).contains(&started) }, "{ran:?}");
    }
}
