//! Measures the processor time from an edit to its call's answer, in Python and TypeScript.
//! `docs/performance.md` has the method.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bench_kit::measure::{Samples, in_turns};
use tempfile::TempDir;

const ROUNDS: usize = 3;
const LANGUAGES: [(&str, &str); 2] = [("python", "plugin.py"), ("ts", "src/index.ts")];
const ARGUMENTS: &str = r#"{"name": "Ada"}"#;
/// The kernel counts processor time in hundredths of a second.
const TICKS: f64 = 100.0;

/// A new project of one command, with caches of its own.
struct Project {
    toolcell: PathBuf,
    home: TempDir,
    source: PathBuf,
    edits: usize,
}

/// A running `toolcell dev`.
struct Dev {
    server: Child,
    url: String,
}

pub fn run(arguments: &[String]) -> Result<()> {
    let paths: Vec<PathBuf> = arguments.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
    let (toolcell, baseline) = match &paths[..] {
        [toolcell] => (toolcell, toolcell),
        [toolcell, older] => (toolcell, older),
        _ => bail!("run this with `cargo xtask bench edits [OLDER_TOOLCELL]`"),
    };
    println!(
        "Processor time from an edit to its answer, beside the baseline's `build` and `call` (target: 0.25x)"
    );
    for (language, source) in LANGUAGES {
        let new = |toolcell| Project::new(toolcell, language, source);
        let [mut before, mut full, mut quick, mut served] =
            [new(baseline)?, new(toolcell)?, new(toolcell)?, new(toolcell)?];
        let dev = served.serve()?;
        let sides: [&mut dyn FnMut() -> Result<f64>; 4] = [
            &mut || before.build_and_call(&[]),
            &mut || full.build_and_call(&[]),
            &mut || quick.build_and_call(&["--quick"]),
            &mut || served.await_answer(&dev),
        ];
        // The first round fills the caches.
        let [before, others @ ..] =
            in_turns(ROUNDS + 1, sides)?.map(|times| Samples::from_iter(times.into_iter().skip(1)));
        println!("  {language}: the baseline takes {:.1} s", before.median());
        for (name, times) in ["build, call", "the same with --quick", "dev"].iter().zip(others) {
            println!("    {name:22} {:4.1} s: {:.2}x", times.median(), times.divided_by(&before).median());
        }
    }
    Ok(())
}

/// The seconds of processor time that a process and its ended children have used.
fn processor_time(process: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(fields.skip(11).take(4).map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS)
}

impl Project {
    fn new(toolcell: &Path, language: &str, source: &str) -> Result<Self> {
        let home = tempfile::tempdir()?;
        let source = home.path().join("hello").join(source);
        let project = Self { toolcell: toolcell.to_owned(), home, source, edits: 0 };
        project.finish(&["new", "hello", "--lang", language])?;
        Ok(project)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let (mut command, home) = (Command::new(&self.toolcell), self.home.path());
        command
            .args(arguments)
            .current_dir(home)
            .env("TOOLCELL_CACHE", home.join("cache"))
            .env("XDG_DATA_HOME", home);
        command
    }

    fn finish(&self, arguments: &[&str]) -> Result<String> {
        let output = self.command(arguments).output()?;
        ensure!(output.status.success(), "{arguments:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Changes the greeting, and returns the answer that the new code gives.
    fn edit(&mut self) -> Result<String> {
        self.edits += 1;
        fs::write(&self.source, fs::read_to_string(&self.source)?.replace("Hello", "Hello!"))?;
        Ok(format!("Hello{}, Ada", "!".repeat(self.edits)))
    }

    fn build_and_call(&mut self, flags: &[&str]) -> Result<f64> {
        let (expected, before) = (self.edit()?, processor_time(std::process::id())?);
        self.finish(&[&["build", "hello"], flags].concat())?;
        let answer = self
            .finish(&[&["call", "hello", "greet", ARGUMENTS, "--plugins", "hello/dist"], flags].concat())?;
        ensure!(answer.contains(&expected), "the answer was {answer}");
        Ok(processor_time(std::process::id())? - before)
    }

    fn serve(&self) -> Result<Dev> {
        let mut server =
            self.command(&["dev", "hello", "--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn()?;
        let mut log =
            BufReader::new(server.stderr.take().context("there is no pipe")?).lines().map_while(Result::ok);
        let console = log.find_map(|line| Some(line.strip_prefix("Console: ")?.to_owned()));
        std::thread::spawn(move || log.count());
        Ok(Dev {
            server,
            url: console.context("the server has ended")?
                + "v1/tenants/default/envs/default/tools/hello/greet",
        })
    }

    fn await_answer(&mut self, dev: &Dev) -> Result<f64> {
        let (before, expected) = (processor_time(dev.server.id())?, self.edit()?);
        let (executor, client) =
            (tokio::runtime::Runtime::new()?, toolcell::internal::http_client().build()?);
        let call = async || client.post(&dev.url).body(ARGUMENTS).send().await?.text().await;
        for _ in 0..600 {
            if executor.block_on(call())?.contains(&expected) {
                return Ok(processor_time(dev.server.id())? - before);
            }
            sleep(Duration::from_millis(200));
        }
        bail!("the server never gave the new answer")
    }
}

impl Drop for Dev {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
