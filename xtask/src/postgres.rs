//! A PostgreSQL server of the tests' own, on loopback.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use xtask::run;

use xtask::programs::{Package, id, is_root};

pub const PACKAGE: Package = Package {
    programs: &["pg_ctl", "initdb", "pg_dump", "pg_restore"],
    debian: Some("postgresql"),
    conda: Some("postgresql=17"),
};
const SUPERUSER: &str = "toolcell";
/// The user to run as in place of root, which PostgreSQL refuses. Every Unix has this user.
const STAND_IN: &str = "nobody";

/// A running PostgreSQL. Dropping it stops the server and removes its data.
pub struct Postgres {
    programs: PathBuf,
    home: PathBuf,
    port: u16,
    /// The user and group to run as, if not the caller's.
    owner: Option<(u32, u32)>,
}

impl Postgres {
    pub fn start() -> Result<Self> {
        let owner = if is_root() { Some((id(&["-u", STAND_IN])?, id(&["-g", STAND_IN])?)) } else { None };
        let programs = PACKAGE.ensure()?;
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
