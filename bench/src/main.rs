//! Measures a call through Toolcell beside the same call through Extism and bare wasmtime.
//! `docs/performance.md` has the method.

mod bare;
mod measure;
mod sides;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use serde_json::json;

use self::bare::Bare;
use self::measure::{Batch, Samples};
use self::sides::{Extism, Toolcell, Work};

/// The bytes of a message, whether the instance is fresh, and how many times faster than Extism to be.
const ROWS: [(usize, bool, Option<f64>); 3] =
    [(60, false, Some(2.0)), (60_000, false, None), (60, true, Some(15.0))];
const HEADING: &str = "\
In brackets: the middle 80% of the rounds.

| Work | Toolcell | Extism | Extism, pooled | Bare wasmtime | Times faster than Extism | Than pooled | Target |
|---|---|---|---|---|---|---|---|
";
const ROUNDS: usize = 51;
/// How long Toolcell runs alone, for a profiler, when a row is named.
const PROFILE_TIME: Duration = Duration::from_secs(10);

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let target_dir = PathBuf::from(arguments.next().context("run this as `cargo xtask bench`")?);
    let profiled_row = arguments.next();
    let guest = |target: &str, name: &str| target_dir.join(format!("{target}/plugin/{name}_guest.wasm"));
    let component = |name| std::fs::read(guest("wasm32-wasip2", name));
    let module = guest("wasm32-unknown-unknown", "extism");
    let executor = tokio::runtime::Runtime::new()?;

    let mut table = HEADING.to_owned();
    for (function, toolcell_guest) in [("echo", "raw"), ("rewrite", "sdk")] {
        let toolcell = executor.block_on(Toolcell::new(component(toolcell_guest)?))?;
        let (mut extism, mut pooled) = (Extism::as_shipped(&module)?, Extism::pooled(&module)?);
        let mut bare = executor.block_on(Bare::new(&component("bare")?, function)).map_err(Error::msg)?;
        for (bytes, fresh, target) in ROWS {
            let work = Work { function, message: &message_of(bytes), fresh };
            let sides: [Batch; 4] = [
                &mut |calls| executor.block_on(toolcell.run(work, calls)),
                &mut |calls| extism.run(work, calls),
                &mut |calls| pooled.run(work, calls),
                &mut |calls| executor.block_on(bare.run(work.message, fresh, calls)).map_err(Error::msg),
            ];
            match &profiled_row {
                None => table += &row(work, &measure::interleaved(ROUNDS, sides)?, target),
                Some(name) if *name == name_of(work) => return measure::repeat(sides[0], PROFILE_TIME),
                Some(_) => {}
            }
        }
    }
    ensure!(profiled_row.is_none(), "there is no such row; give a whole name, as in \"Warm echo, 60 bytes\"");
    print!("{table}");
    Ok(())
}

fn name_of(Work { function, message, fresh }: Work) -> String {
    format!("{} {function}, {} bytes", if fresh { "Fresh" } else { "Warm" }, message.len())
}

fn row(work: Work, samples @ [toolcell, extism, pooled, _]: &[Samples; 4], target: Option<f64>) -> String {
    let times = samples.each_ref().map(|side| format!("{:.2} µs", side.median())).join(" | ");
    let ratios = [extism, pooled].map(|peer| peer.divided_by(toolcell));
    let met = |target| if ratios[0].median() >= target { "met" } else { "MISSED" };
    let verdict = target.map(|target| format!("{target}x, {}", met(target))).unwrap_or_default();
    let ratios = ratios.map(|ratio| {
        let (low, high) = ratio.middle_80_percent();
        format!("{:.1}x ({low:.1} to {high:.1})", ratio.median())
    });
    format!("| {} | {times} | {} | {verdict} |\n", name_of(work), ratios.join(" | "))
}

/// JSON of exactly this length.
fn message_of(bytes: usize) -> String {
    let with_text = |text: &str| json!({"id": 12345, "text": text}).to_string();
    let text: String = "the quick brown fox ".chars().cycle().take(bytes - with_text("").len()).collect();
    with_text(&text)
}
