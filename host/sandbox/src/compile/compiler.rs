//! Compiles a component to native code, in this process or in a child process that can be killed.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use toolcell_catalog::Plugin;
use toolcell_catalog::internal::text::{duration, size};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::engine::{EngineKind, compatibility_hash};
use super::function_cache::FunctionCache;
use super::outline::{custom_sections, is_core_module, not_compiled};
use super::source_lines::LINE_TABLE;
use super::{preview1, snapshot};

/// The first byte of the child's answer. The code or the reason follows.
const COMPILED: u8 = b'+';
const REFUSED: u8 = b'-';
const PROGRESS_PERIOD: Duration = Duration::from_secs(5);
/// A smaller component compiles in less time than it takes to read the function cache's index.
const MIN_FOR_FUNCTION_CACHE: usize = 512 << 10;

/// Where and within what limits components are compiled.
///
/// A component can be crafted to exhaust the compiler. By default the compiler runs in the host's process, where it
/// can be neither stopped nor limited in memory. A host that runs untrusted code should name a
/// [child process](Self::with_child).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compiler {
    child: Option<(PathBuf, Vec<OsString>)>,
    /// The plugin that is compiled quickly, if one is. No other is then loaded.
    quick_for: Option<String>,
    /// How long one component may take to compile. Default: 2 minutes.
    pub timeout: Duration,
    /// The bytes that a child may allocate. Default: 4 GiB.
    pub memory: u64,
}

impl Default for Compiler {
    fn default() -> Self {
        Self { child: None, quick_for: None, timeout: Duration::from_secs(120), memory: 4 << 30 }
    }
}

/// Wasmtime's own output, straight from the compiler or from the cache.
pub(crate) struct NativeCode(pub Vec<u8>);

/// What a compilation needs beside the component.
#[derive(Clone)]
struct Job {
    kind: EngineKind,
    /// The folder of the function cache, if this compilation is to use it.
    cache: Option<PathBuf>,
}

pub(crate) enum CompileError {
    /// The component cannot be compiled.
    Refused(String),
    /// The compiler ran out of time or memory. The host may have been overloaded, so it is worth another try later.
    Exhausted(String),
    /// The compiler could not be run.
    Host(String),
}

impl Compiler {
    /// Compiles in a child process, given as a program and its first arguments. The program must pass its other
    /// arguments to [`Compiler::serve`], as `toolcell compile` of the same version does.
    pub fn with_child(
        self,
        program: impl Into<PathBuf>,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        Self { child: Some((program.into(), arguments.into_iter().map(Into::into).collect())), ..self }
    }

    /// Compiles with Winch, several times sooner and to slower code. Winch has had sandbox escapes, so this is for the
    /// author of the plugin with this name, and any other plugin is refused.
    #[cfg(feature = "quick")]
    pub fn quick_for(self, plugin: &str) -> Self {
        Self { quick_for: Some(plugin.to_owned()), ..self }
    }

    pub(crate) fn is_quick(&self) -> bool {
        self.quick_for.is_some()
    }

    /// Refuses a plugin that a quick compiler was not meant for.
    pub(crate) fn check_trusted(&self, plugin: &Plugin) -> Result<(), String> {
        match &self.quick_for {
            Some(own) if !own.eq_ignore_ascii_case(plugin.name()) => Err(format!(
                "it is not loaded, since --quick is only for your own code, which you named as '{own}'. \
                 Check that name, or run without --quick. `toolcell dev` does so when it starts again."
            )),
            _ => Ok(()),
        }
    }

    /// Runs as the child process: limits its own resources, and compiles from standard input to standard output.
    pub fn serve(arguments: &[String]) -> io::Result<()> {
        let (numbers, cache) = arguments.split_at_checked(4).unwrap_or_default();
        let numbers: Option<Vec<u64>> = numbers.iter().map(|argument| argument.parse().ok()).collect();
        let Some(&[memory, seconds, pooled, quick]) = numbers.as_deref() else {
            return Err(io::Error::other("this command is for a Toolcell host to run"));
        };
        limit_resources(memory, seconds)?;
        let mut wasm = Vec::new();
        io::stdin().read_to_end(&mut wasm)?;
        let kind = EngineKind { pooled: pooled != 0, quick: quick != 0 };
        let (mark, answer) = match (Job { kind, cache: cache.first().map(PathBuf::from) }).compile(&wasm) {
            Ok(code) => (COMPILED, code),
            Err(why) => (REFUSED, why.into_bytes()),
        };
        let mut output = io::stdout().lock();
        output.write_all(&[mark]).and_then(|()| output.write_all(&answer)).and_then(|()| output.flush())
    }

    pub(crate) async fn run(
        &self,
        kind: EngineKind,
        code_cache: Option<&Path>,
        plugin: &Plugin,
    ) -> Result<NativeCode, CompileError> {
        let is_worth_keeping = plugin.wasm().len() >= MIN_FOR_FUNCTION_CACHE && !kind.quick;
        let job = Job {
            kind,
            cache: code_cache.filter(|_| is_worth_keeping).and_then(FunctionCache::prepare_folder),
        };
        let compiling = async {
            match &self.child {
                Some((program, arguments)) => self.run_child(program, arguments, job, plugin).await,
                None => {
                    let plugin = plugin.clone();
                    let outcome = spawn_blocking(move || job.compile(plugin.wasm())).await;
                    outcome
                        .unwrap_or_else(|_| Err("it crashed the compiler.".into()))
                        .map_err(CompileError::Refused)
                }
            }
        };
        let too_slow = |_| {
            let limit = duration(self.timeout);
            // Without a child, the compiler's thread runs on, and another try would add one more.
            let failure = if self.child.is_some() { CompileError::Exhausted } else { CompileError::Refused };
            failure(format!("it did not compile within {limit}. Build it in release mode."))
        };
        timeout(self.timeout, compiling).await.map_err(too_slow)?.map(NativeCode)
    }

    async fn run_child(
        &self,
        program: &PathBuf,
        arguments: &[OsString],
        Job { kind, cache }: Job,
        plugin: &Plugin,
    ) -> Result<Vec<u8>, CompileError> {
        let failed =
            |error: io::Error| CompileError::Host(format!("the host could not run its compiler: {error}."));
        let mut child = tokio::process::Command::new(program)
            .args(arguments)
            .args(
                [self.memory, self.timeout.as_secs() + 1, kind.pooled.into(), kind.quick.into()]
                    .map(|it| it.to_string()),
            )
            .args(cache.as_deref().and_then(Path::to_str))
            .env_clear()
            // The child may be an interpreter that finds its own libraries by this.
            .envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)))
            // The command's allocator would reserve a gibibyte at once, all of which counts against the child's limit.
            .env("MIMALLOC_ARENA_RESERVE", "32MiB")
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
            Some(REFUSED) => {
                Err(CompileError::Refused(String::from_utf8_lossy(&ended.stdout[1..]).into_owned()))
            }
            _ => Err(CompileError::Exhausted(format!(
                "it crashed the compiler, or needed more than its {} of memory ({}). Build it in release mode.",
                size(self.memory),
                ended.status
            ))),
        }
    }
}

/// Awaits a compilation, and logs the elapsed time now and then, since the compiler cannot tell how far it is.
pub(crate) async fn with_progress(
    plugin: &Plugin,
    compiling: impl Future<Output = Result<NativeCode, CompileError>>,
) -> Result<NativeCode, CompileError> {
    let (name, began) = (plugin.name(), Instant::now());
    let mut compiling = pin!(compiling);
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

impl NativeCode {
    pub fn load(&self, engine: &Engine) -> wasmtime::Result<Component> {
        #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
        // SAFETY: these bytes are the whole output of `Job::compile`, run here or in the host's own child, or are
        // what the cache or a loaded component kept of it. Wasmtime itself refuses the output of another version or configuration.
        unsafe {
            Component::deserialize(engine, &self.0)
        }
    }
}

impl Job {
    fn compile(&self, wasm: &[u8]) -> Result<Vec<u8>, String> {
        let adapted = is_core_module(wasm).then(|| preview1::adapt(wasm)).transpose()?;
        let wasm = adapted.as_deref().unwrap_or(wasm);
        let (mut settings, has_initializer) = (self.kind.settings(), snapshot::has_initializer(wasm));
        // A snapshot has the same functions as its component, so even without a folder they are compiled only once.
        let functions = self.stored_functions().or_else(|| has_initializer.then(FunctionCache::default));
        let functions = functions.filter(|_| !self.kind.quick).map(Arc::new);
        if let Some(functions) = &functions {
            settings.enable_incremental_compilation(functions.clone()).map_err(|it| not_compiled(&it))?;
        }
        // A frame's line is found by its offset in the function. An engine loads code with this map or without.
        settings.generate_address_map(custom_sections(wasm, LINE_TABLE).next().is_some());
        let engine = Engine::new(&settings).map_err(|error| not_compiled(&error))?;
        let snapshot = has_initializer.then(|| snapshot::take(&engine, wasm)).transpose()?;
        let code = engine.precompile_component(snapshot.as_deref().unwrap_or(wasm));
        let code = code.map_err(|error| not_compiled(&error))?;
        if let Some(Err(error)) = functions.map(|functions| functions.save()) {
            tracing::warn!("compiled functions could not be kept: {error}");
        }
        Ok(code)
    }

    fn stored_functions(&self) -> Option<FunctionCache> {
        let folder = self.cache.as_ref()?;
        FunctionCache::open(folder, compatibility_hash(&Engine::new(&self.kind.settings()).ok()?)).ok()
    }
}

/// Limits the child process. The parent enforces the timeout, and the processor limit ends a child that outlives it.
#[cfg(unix)]
fn limit_resources(memory: u64, seconds: u64) -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, nice, setrlimit};
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    for (resource, limit) in
        [(Resource::Data, memory), (Resource::Cpu, seconds.saturating_mul(cores)), (Resource::Core, 0)]
    {
        let limit = Some(limit.min(getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    // Tool calls take priority over compiling.
    nice(5)?;
    Ok(())
}

#[cfg(not(unix))]
fn limit_resources(_: u64, _: u64) -> io::Result<()> {
    Ok(())
}
