//! Measures a call through Toolcell beside the same call through Extism and bare wasmtime.
//! `docs/performance.md` has the method.

mod measure;
mod sides;

use std::path::PathBuf;

use anyhow::{Context, Error, Result};
use serde_json::json;

use self::measure::{Batch, Samples};
use self::sides::{Bare, Extism, Toolcell, Work};

/// The bytes of a message, whether the instance is fresh, and how many times faster than Extism to be.
const ROWS: [(usize, bool, Option<f64>); 3] =
    [(60, false, Some(2.0)), (60_000, false, None), (60, true, Some(15.0))];

fn main() -> Result<()> {
    let target_dir = PathBuf::from(std::env::args_os().nth(1).context("run this as `cargo xtask bench`")?);
    let guest = |target: &str, name: &str| {
        std::fs::read(target_dir.join(format!("{target}/plugin/{name}_guest.wasm")))
    };
    let executor = tokio::runtime::Runtime::new()?;

    println!("| Work | Toolcell | Extism | Bare wasmtime | Times faster than Extism | Target |");
    println!("|---|---|---|---|---|---|");
    for (function, toolcell_guest) in [("echo", "raw"), ("rewrite", "sdk")] {
        let toolcell = executor.block_on(Toolcell::new(guest("wasm32-wasip2", toolcell_guest)?))?;
        let mut extism = Extism::new(guest("wasm32-unknown-unknown", "extism")?)?;
        let mut bare =
            executor.block_on(Bare::new(&guest("wasm32-wasip2", "bare")?, function)).map_err(Error::msg)?;
        for (bytes, fresh, target) in ROWS {
            let work = Work { function, message: &message_of(bytes), fresh };
            let sides: [Batch; 3] = [
                &mut |calls| executor.block_on(toolcell.run(work, calls)),
                &mut |calls| extism.run(work, calls),
                &mut |calls| executor.block_on(bare.run(work, calls)).map_err(Error::msg),
            ];
            print_row(work, &measure::interleaved(sides)?, target);
        }
    }
    Ok(())
}

fn print_row(work: Work, samples @ [toolcell, extism, _]: &[Samples; 3], target: Option<f64>) {
    let instance = if work.fresh { "Fresh" } else { "Warm" };
    let name = format!("{instance} {}, {} bytes", work.function, work.message.len());
    let times = samples.each_ref().map(|side| format!("{:.2} µs", side.median())).join(" | ");
    let ratio = extism.divided_by(toolcell);
    let (median, (low, high)) = (ratio.median(), ratio.middle_80_percent());
    let verdict = target.map(|it| format!("{it}x, {}", if median >= it { "met" } else { "MISSED" }));
    println!("| {name} | {times} | {median:.1}x ({low:.1} to {high:.1}) | {} |", verdict.unwrap_or_default());
}

/// JSON of exactly this length.
fn message_of(bytes: usize) -> String {
    let with_text = |text: &str| json!({"id": 12345, "text": text}).to_string();
    let text: String = "the quick brown fox ".chars().cycle().take(bytes - with_text("").len()).collect();
    with_text(&text)
}
