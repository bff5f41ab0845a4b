//! A running `toolcell serve --listen`, and a client that costs as little as can be.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub struct Build {
    pub toolcell: PathBuf,
    pub fixtures: PathBuf,
}

pub struct Server {
    child: Child,
    pub address: String,
    /// An admin's API key.
    pub key: String,
    home: TempDir,
}

pub struct Client {
    key: String,
    socket: BufReader<TcpStream>,
}

pub struct Answer {
    pub status: u16,
    pub body: String,
    pub time: Duration,
}

impl Server {
    /// Serves the `unruly` plugin, with a key, the audit trail and the metrics.
    pub fn start(build: &Build, sidecar: &str, settings: &str) -> Result<Self> {
        let home = tempfile::tempdir()?;
        let at = |name| home.path().join(name);
        fs::create_dir(at("plugins"))?;
        fs::copy(build.fixtures.join("unruly.wasm"), at("plugins/unruly.wasm"))?;
        fs::write(at("plugins/unruly.toml"), sidecar)?;
        fs::write(at("toolcell.toml"), settings)?;
        let key = create_key(build, home.path(), &["--admin"])?;
        let child = command(build, home.path()).args(["serve", "--listen", "0"]).spawn()?;
        let url = at("data/server.url");
        let mut server = Self { child, address: String::new(), key, home };
        while !server.connect().and_then(|mut it| it.get("/readyz")).is_ok_and(|it| it.status == 200) {
            ensure!(server.child.try_wait()?.is_none(), "the server has ended");
            thread::sleep(Duration::from_millis(50));
            server.address = fs::read_to_string(&url).unwrap_or_default().trim().replace("http://", "");
        }
        Ok(server)
    }

    pub fn connect(&self) -> Result<Client> {
        Client::to(&self.address, &self.key)
    }

    pub fn key_of(&self, build: &Build, tenant: &str) -> Result<String> {
        create_key(build, self.home.path(), &["--tenant", tenant, "--env", "prod"])
    }

    pub fn peak_mebibytes(&self) -> Result<u64> {
        Ok(crate::memory::peak_resident_mebibytes(self.child.id())? as u64)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn create_key(build: &Build, home: &Path, terms: &[&str]) -> Result<String> {
    let key = command(build, home).args(["keys", "create"]).args(terms).output()?.stdout;
    Ok(String::from_utf8(key)?.trim().to_owned())
}

fn command(build: &Build, home: &Path) -> Command {
    let mut command = Command::new(&build.toolcell);
    command.args(["--plugins", "plugins", "--data", "data", "--cache", "cache", "--config", "toolcell.toml"]);
    command.current_dir(home).stderr(Stdio::null());
    command
}

impl Client {
    pub fn to(address: &str, key: &str) -> Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        Ok(Self { key: key.to_owned(), socket: BufReader::new(socket) })
    }

    pub fn get(&mut self, path: &str) -> Result<Answer> {
        let began = Instant::now();
        self.send("GET", path, "")?;
        self.receive(began)
    }

    pub fn call(&mut self, tenant: &str, operation: &str, arguments: &str) -> Result<Answer> {
        let began = Instant::now();
        self.begin(tenant, operation, arguments)?;
        self.receive(began)
    }

    /// Starts a call, which runs until this client is dropped.
    pub fn begin(&mut self, tenant: &str, operation: &str, arguments: &str) -> Result<()> {
        self.send("POST", &format!("/v1/tenants/{tenant}/envs/prod/tools/unruly/{operation}"), arguments)
    }

    /// Whether the server has sent nothing, and has not closed.
    pub fn is_waiting(&self) -> Result<bool> {
        self.socket.get_ref().set_nonblocking(true)?;
        Ok(self
            .socket
            .get_ref()
            .peek(&mut [0])
            .is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock))
    }

    fn send(&mut self, method: &str, path: &str, body: &str) -> Result<()> {
        let (key, length) = (&self.key, body.len());
        let headers = format!("Host: localhost\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}");
        Ok(self
            .socket
            .get_mut()
            .write_all(format!("{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes())?)
    }

    pub fn receive(&mut self, began: Instant) -> Result<Answer> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            ensure!(self.socket.read_line(&mut head)? > 0, "the server closed the connection");
        }
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")).context("no length")?;
        let mut body = vec![0; length.parse()?];
        self.socket.read_exact(&mut body)?;
        Ok(Answer { status: head[9..12].parse()?, body: String::from_utf8(body)?, time: began.elapsed() })
    }
}
