//! Turns a component into native code, here or in a child process that can be killed.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::pin::pin;
use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use toolcell_catalog::Plugin;
use toolcell_catalog::internal::PluginExt;
use toolcell_catalog::internal::text::{duration, size};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::engine::{self, Machine};
use crate::refusal;

/// The first byte of the child's answer. The code or the reason follows.
const COMPILED: u8 = b'+';
const REFUSED: u8 = b'-';
const PROGRESS_PERIOD: Duration = Duration::from_secs(5);

/// Where and within what limits components are compiled.
///
/// A component can be made to exhaust the compiler. By default that runs in the host's process, where it
/// can be neither stopped nor limited in memory. A host that runs strangers' code should name a
/// [child](Self::with_child).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compiler {
    child: Option<(PathBuf, Vec<OsString>)>,
    /// How long one component may take. Default: 2 minutes.
    pub timeout: Duration,
    /// The bytes that a child may allocate. Default: 4 GiB.
    pub memory: u64,
}

impl Default for Compiler {
    fn default() -> Self {
        Self { child: None, timeout: Duration::from_secs(120), memory: 4 << 30 }
    }
}

/// Wasmtime's own output, straight from the compiler or from the cache.
pub(crate) struct Native(pub Vec<u8>);

pub(crate) enum Failure {
    Refused(String),
    /// The machine may be at fault, so it is worth another try later.
    Exhausted(String),
    Host(String),
}

impl Compiler {
    /// Compiles in a child process: a program with its first arguments. It must pass the rest to
    /// [`Compiler::serve`], as `toolcell compile` of the same version does.
    pub fn with_child(
        self,
        program: impl Into<PathBuf>,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        Self { child: Some((program.into(), arguments.into_iter().map(Into::into).collect())), ..self }
    }

    /// The child's side: limits itself, and compiles from standard input to standard output.
    pub fn serve(arguments: &[String]) -> io::Result<()> {
        let numbers: Option<Vec<u64>> = arguments.iter().map(|argument| argument.parse().ok()).collect();
        let Some(&[memory, seconds, pooled]) = numbers.as_deref() else {
            return Err(io::Error::other("this command is for a Toolcell host to run"));
        };
        confine(memory, seconds)?;
        let mut wasm = Vec::new();
        io::stdin().read_to_end(&mut wasm)?;
        let engine = Engine::new(&engine::settings(pooled != 0)).map_err(io::Error::other)?;
        let (mark, answer) = match compile(&engine, &wasm) {
            Ok(code) => (COMPILED, code),
            Err(why) => (REFUSED, why.into_bytes()),
        };
        let mut output = io::stdout().lock();
        output.write_all(&[mark]).and_then(|()| output.write_all(&answer)).and_then(|()| output.flush())
    }

    pub(crate) async fn run(&self, machine: &Machine, plugin: &Plugin) -> Result<Native, Failure> {
        let compiling = async {
            match &self.child {
                Some((program, arguments)) => {
                    self.run_child(program, arguments, machine.pooled, plugin).await
                }
                None => {
                    let (engine, wasm) = (machine.engine.clone(), plugin.shared_wasm());
                    let outcome = spawn_blocking(move || compile(&engine, &wasm)).await;
                    outcome
                        .unwrap_or_else(|_| Err("it crashed the compiler.".into()))
                        .map_err(Failure::Refused)
                }
            }
        };
        let too_slow = |_| {
            let limit = duration(self.timeout);
            // Without a child, the compiler's thread runs on, and another try would add one more.
            let failure = if self.child.is_some() { Failure::Exhausted } else { Failure::Refused };
            failure(format!("it did not compile within {limit}. Build it in release mode."))
        };
        timeout(self.timeout, compiling).await.map_err(too_slow)?.map(Native)
    }

    async fn run_child(
        &self,
        program: &PathBuf,
        arguments: &[OsString],
        pooled: bool,
        plugin: &Plugin,
    ) -> Result<Vec<u8>, Failure> {
        let failed =
            |error: io::Error| Failure::Host(format!("the host could not run its compiler: {error}."));
        let mut child = tokio::process::Command::new(program)
            .args(arguments)
            .args([self.memory, self.timeout.as_secs() + 1, pooled.into()].map(|number| number.to_string()))
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(failed)?;
        // A child that dies early is judged by its status, not by the broken pipe.
        if let Some(mut input) = child.stdin.take() {
            let _ = input.write_all(plugin.wasm()).await;
        }
        let mut ended = child.wait_with_output().await.map_err(failed)?;
        match ended.stdout.first().copied().filter(|_| ended.status.success()) {
            Some(COMPILED) => Ok(ended.stdout.split_off(1)),
            Some(REFUSED) => Err(Failure::Refused(String::from_utf8_lossy(&ended.stdout[1..]).into_owned())),
            _ => Err(Failure::Exhausted(format!(
                "it crashed the compiler, or needed more than its {} of memory ({}). Build it in release mode.",
                size(self.memory),
                ended.status
            ))),
        }
    }
}

/// The compiler cannot tell how far it is, so the log tells the time.
pub(crate) async fn with_progress(
    plugin: &Plugin,
    compiling: impl Future<Output = Result<Native, Failure>>,
) -> Result<Native, Failure> {
    let (name, began, mut compiling) = (plugin.name(), Instant::now(), pin!(compiling));
    tracing::info!(
        "compiling '{name}' ({}), which takes a while the first time",
        size(plugin.wasm().len() as u64)
    );
    loop {
        match timeout(PROGRESS_PERIOD, &mut compiling).await {
            Ok(outcome) => {
                return outcome.inspect(|_| tracing::info!("compiled '{name}' in {:.1?}", began.elapsed()));
            }
            Err(_) => tracing::info!("still compiling '{name}', after {}s", began.elapsed().as_secs()),
        }
    }
}

impl Native {
    pub fn load(&self, engine: &Engine) -> wasmtime::Result<Component> {
        #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
        // SAFETY: these bytes are the whole output of `compile`, run here or in the host's own child, or are
        // what the cache kept of it. Wasmtime itself refuses the output of another version or configuration.
        unsafe {
            Component::deserialize(engine, &self.0)
        }
    }
}

fn compile(engine: &Engine, wasm: &[u8]) -> Result<Vec<u8>, String> {
    engine.precompile_component(wasm).map_err(|error| refusal::not_compiled(&error))
}

/// The parent keeps the time. The limit on processor time ends a child whose parent was killed.
#[cfg(unix)]
fn confine(memory: u64, seconds: u64) -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, nice, setrlimit};
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    for (resource, limit) in
        [(Resource::Data, memory), (Resource::Cpu, seconds.saturating_mul(cores)), (Resource::Core, 0)]
    {
        let limit = Some(limit.min(getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    // Calls come first.
    nice(5)?;
    Ok(())
}

#[cfg(not(unix))]
fn confine(_: u64, _: u64) -> io::Result<()> {
    Ok(())
}
