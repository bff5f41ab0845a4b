//! Reloading one plugin in a large folder, beside the same in a small one.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench_kit::measure::{Samples, in_turns};
use tempfile::TempDir;
use toolcell::{Digest, Runtime, Scope};

use crate::compare::Rig;
use crate::compare::calls::{call, message_of};
use crate::compare::row::Row;

const ROUNDS: usize = 21;
/// A file that is newer than this is read again by every reload.
const SETTLING_TIME: Duration = Duration::from_millis(2500);

struct Folder {
    path: TempDir,
    runtime: Runtime,
    scope: Scope,
    wasm: Vec<u8>,
    edition: u32,
}

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (mut large, mut small) = (Folder::of(rig, 200)?, Folder::of(rig, 10)?);
    std::thread::sleep(SETTLING_TIME);
    let code = in_turns(ROUNDS, [&mut || large.change_code(rig), &mut || small.change_code(rig)])?;
    let settings =
        in_turns(ROUNDS, [&mut || large.change_settings(rig), &mut || small.change_settings(rig)])?;
    let row = |work, times: [Vec<f64>; 2]| {
        Row::cost(work, "1 among 10", "ms", times.map(Samples::from_iter).each_ref())
    };
    Ok(vec![
        row("Reload of 1 plugin among 200", code).aiming_at(2.0),
        row("Reload of 1 sidecar among 200", settings).aiming_at(1.5),
    ])
}

impl Folder {
    fn of(rig: &Rig, plugins: usize) -> Result<Self> {
        let path = tempfile::tempdir()?;
        let runtime = rig
            .executor
            .block_on(Runtime::builder().no_compile_cache().plugins(path.path()).watch().build())?;
        let mut folder = Self {
            path,
            scope: runtime.scope("acme", "prod")?,
            runtime,
            wasm: rig.guest("raw")?,
            edition: 0,
        };
        (1..plugins).try_for_each(|other| folder.write_new(&format!("other-{other}")).map(drop))?;
        folder.change_code(rig)?;
        ensure!(rig.executor.block_on(folder.scope.catalog()).tools().len() == plugins);
        Ok(folder)
    }

    fn change_code(&mut self, rig: &Rig) -> Result<f64> {
        let (digest, time) = (self.write_new("guest")?, self.reload(rig)?);
        ensure!(rig.executor.block_on(self.scope.catalog()).get("guest", "echo")?.digest() == Some(digest));
        Ok(time)
    }

    fn change_settings(&mut self, rig: &Rig) -> Result<f64> {
        self.edition += 1;
        let fuel = 1_000_000 + u64::from(self.edition);
        fs::write(self.path.path().join("guest.toml"), format!("limits.fuel = {fuel}"))?;
        let time = self.reload(rig)?;
        ensure!(rig.executor.block_on(self.scope.catalog()).get("guest", "echo")?.limits().fuel == fuel);
        Ok(time)
    }

    /// Reloads, and returns the milliseconds until the plugin has answered.
    fn reload(&self, rig: &Rig) -> Result<f64> {
        let began = Instant::now();
        rig.executor.block_on(self.runtime.reload(&self.scope));
        rig.executor.block_on(call(&self.scope, "echo", &message_of(60), 1))?;
        Ok(began.elapsed().as_secs_f64() * 1e3)
    }

    /// Writes a plugin with a custom section, so that its content has never been compiled.
    fn write_new(&mut self, name: &str) -> Result<Digest> {
        self.edition += 1;
        let wasm = [&self.wasm[..], b"\0\x06\x01e", &self.edition.to_le_bytes()].concat();
        fs::write(self.path.path().join(format!("{name}.wasm")), &wasm)?;
        Ok(Digest::of(wasm))
    }
}
