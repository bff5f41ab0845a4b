//! A PostgreSQL server of the tests' own, on loopback.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use xtask::{run, target_dir};

const SUPERUSER: &str = "toolcell";
/// PostgreSQL refuses to run as root. Every Unix has this user.
const STAND_IN: &str = "nobody";

/// Dropping this stops the server and removes its data.
pub struct Postgres {
    programs: PathBuf,
    home: PathBuf,
    port: u16,
    /// The user and group to run as, if not the caller's.
    owner: Option<(u32, u32)>,
}

impl Postgres {
    pub fn start() -> Result<Self> {
        let is_root = id(&["-u"]).is_ok_and(|user| user == 0);
        let owner = if is_root { Some((id(&["-u", STAND_IN])?, id(&["-g", STAND_IN])?)) } else { None };
        let programs = find().map_or_else(|| install(is_root), Ok)?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let home = env::temp_dir().join(format!("toolcell-postgres-{}-{port}", std::process::id()));
        fs::create_dir(&home)?;
        let server = Self { programs, home, port, owner };
        #[cfg(unix)]
        if let Some((user, group)) = owner {
            std::os::unix::fs::chown(&server.home, Some(user), Some(group))?;
        }

        let choices =
            ["--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync", "--username", SUPERUSER];
        run(server.command("initdb").args(choices))?;
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = ''\n\
             fsync = off\nmax_connections = 200\n"
        );
        fs::write(server.home.join("data/postgresql.auto.conf"), settings)?;
        run(server.command("pg_ctl").args(["start", "--wait", "--log", "log"])).with_context(|| {
            format!("PostgreSQL wrote:\n{}", fs::read_to_string(server.home.join("log")).unwrap_or_default())
        })?;
        Ok(server)
    }

    pub fn url(&self) -> String {
        format!("postgres://{SUPERUSER}@127.0.0.1:{}/postgres", self.port)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.env("PGDATA", self.home.join("data")).env_remove("PGPORT");
        command.current_dir(&self.home).stdout(Stdio::null());
        #[cfg(unix)]
        if let Some((user, group)) = self.owner {
            use std::os::unix::process::CommandExt;
            command.uid(user).gid(group);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if self.home.join("data/postmaster.pid").exists() {
            let stopped = run(self.command("pg_ctl").args(["stop", "--wait", "--mode=immediate"]));
            let _ = stopped.inspect_err(|error| eprintln!("warning: {error:#}"));
        }
        let _ = fs::remove_dir_all(&self.home);
    }
}

fn id(arguments: &[&str]) -> Result<u32> {
    Ok(String::from_utf8(Command::new("id").args(arguments).output()?.stdout)?.trim().parse()?)
}

fn conda_home() -> PathBuf {
    target_dir().join("postgres")
}

/// The first folder that has all of these programs, among the `PATH` and some others.
fn folder_with(programs: &[&str], others: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let has = |folder: &Path, name| folder.join(format!("{name}{}", env::consts::EXE_SUFFIX)).is_file();
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).chain(others).find(|folder| programs.iter().all(|name| has(folder, name)))
}

fn find() -> Option<PathBuf> {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|it| it.path());
    folder_with(&["initdb", "pg_ctl"], debian.chain([conda_home()]).map(|home| home.join("bin")))
}

fn install(is_root: bool) -> Result<PathBuf> {
    let exists = |program| folder_with(&[program], []).is_some();
    if is_root && exists("apt-get") {
        let apt = |arguments: &str| {
            run(Command::new("apt-get").args(arguments.split(' ')).env("DEBIAN_FRONTEND", "noninteractive"))
        };
        apt("update -qq")?;
        apt("install -qq --no-install-recommends postgresql")?;
    } else if exists("micromamba") {
        let arguments =
            ["create", "--yes", "--quiet", "--channel", "conda-forge", "postgresql=17", "--prefix"];
        run(Command::new("micromamba").args(arguments).arg(conda_home()))?;
    } else {
        bail!(
            "these tests need `initdb` and `pg_ctl` on the PATH. Install your system's `postgresql` package."
        );
    }
    find().context("PostgreSQL was installed, but its `initdb` and `pg_ctl` cannot be found")
}
