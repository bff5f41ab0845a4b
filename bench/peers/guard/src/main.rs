//! Measures the sandboxed stream guard beside native parsers and a bare wasmtime call.
//! `docs/performance.md` has the method.

#[path = "../../../product/src/compare/bare.rs"]
mod bare;
mod prose;
mod sides;
mod work;

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use bench_kit::measure::{self, Batch, Samples};

use self::bare::Bare;
use self::prose::Prose;
use self::sides::{Read, ToolParserSide};
use self::work::{CHUNK, FORMATS, Work};

const SIZES: [(&str, usize); 3] = [("1 KB", 1_000), ("16 KB", 16_000), ("1 MB", 1_000_000)];
const ROUNDS: usize = 11;
const HEADING: &str = "\
Nanoseconds for each byte. In brackets: the middle 80% of the rounds. `>`: the peer was stopped early.

| Work | Guard | In `stream` mode | Native | `tool-parser` | Dynamo | Times a bare call | In `stream` mode | Times faster than `tool-parser` |
|---|---|---|---|---|---|---|---|---|";
const PROSE_HEADING: &str = "
| Work | Guard | In `stream` mode | Times a bare call | In `stream` mode |
|---|---|---|---|---|";
/// How long the guard runs alone, for a profiler, when a row is named.
const PROFILE_TIME: Duration = Duration::from_secs(10);

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let target_dir = PathBuf::from(arguments.next().context("run this as `cargo xtask bench guard`")?);
    let (profiled_row, executor) = (arguments.next(), tokio::runtime::Runtime::new()?);
    let scope =
        executor.block_on(toolcell::Runtime::builder().no_compile_cache().build())?.scope("a", "a")?;
    let echo = std::fs::read(target_dir.join("wasm32-wasip2/plugin/bare_guest.wasm"))?;
    let mut bare = executor.block_on(Bare::new(&echo, "echo", 1)).map_err(Error::msg)?;

    println!("{HEADING}");
    for (format, (size, bytes)) in FORMATS.iter().flat_map(|format| SIZES.map(|size| (format, size))) {
        let (name, work) = (format!("{}, {size}", format.name), Work::new(format, bytes));
        let (chunks, mut tool_parser) = (work.chunks.len(), ToolParserSide::new(format.tool_parser)?);
        let read = [const { Cell::new(0) }; 5];
        let again = |side: usize, times, run: &mut dyn FnMut() -> Read| {
            (0..times).try_for_each(|_| run().map(|chunks| read[side].set(read[side].get().max(chunks))))
        };
        let guard = |mode| executor.block_on(sides::sandboxed(&scope, &work, mode));
        let sides: [Batch; 6] = [
            &mut |times| again(0, times, &mut || guard("hold")),
            &mut |times| again(1, times, &mut || guard("stream")),
            &mut |times| again(2, times, &mut || sides::native(&work)),
            &mut |times| again(3, times, &mut || executor.block_on(tool_parser.read(&work))),
            &mut |times| match format.dynamo {
                Some(family) => again(4, times, &mut || sides::dynamo(&work, family)),
                None => again(2, times, &mut || sides::native(&work)),
            },
            &mut |times| {
                executor.block_on(bare.run("four", false, times * chunks as u32)).map_err(Error::msg)
            },
        ];
        match &profiled_row {
            None => println!(
                "| {name} | {} |",
                row(&measure::interleaved(ROUNDS, sides)?, read.map(Cell::into_inner))
            ),
            Some(wanted) if *wanted == name => return measure::repeat(sides[0], PROFILE_TIME),
            Some(wanted) if *wanted == format!("{name}, stream") => {
                return measure::repeat(sides[1], PROFILE_TIME);
            }
            Some(_) => {}
        }
    }
    println!("{PROSE_HEADING}");
    for ((kind, write), (size, bytes)) in prose::KINDS.iter().flat_map(|kind| SIZES.map(|size| (kind, size)))
    {
        let (name, prose) = (format!("{kind}, {size}"), Prose::new(&write(bytes)));
        let guard = |mode, times| (0..times).try_for_each(|_| executor.block_on(prose.read(&scope, mode)));
        let chunks = prose.chunks.len();
        let sides: [Batch; 3] =
            [&mut |times| guard("hold", times), &mut |times| guard("stream", times), &mut |times| {
                executor.block_on(bare.run("four", false, times * chunks as u32)).map_err(Error::msg)
            }];
        match &profiled_row {
            None => println!("| {name} | {} |", prose_row(&measure::interleaved(ROUNDS, sides)?, chunks)),
            Some(wanted) if *wanted == name => return measure::repeat(sides[1], PROFILE_TIME),
            Some(_) => {}
        }
    }
    ensure!(profiled_row.is_none(), "there is no such row; give a whole name, as in \"hermes, 16 KB\"");
    Ok(())
}

/// Formats a table row. `read` has the largest number of chunks that each side got through.
fn row(samples @ [guard, streaming, _, tool_parser, _, bare]: &[Samples; 6], read: [usize; 5]) -> String {
    let mark = |side: usize| if read[side] < read[0] { "> " } else { "" };
    let times = (0..5).map(|side| match read[side] {
        0 => String::new(),
        chunks => format!("{}{:.0}", mark(side), nanoseconds_per_byte(&samples[side], chunks)),
    });
    let lead = ratio(tool_parser.divided_by(guard), read[0] as f64 / read[3] as f64);
    let costs = [guard, streaming].map(|side| ratio(side.divided_by(bare), 1.0));
    Vec::from_iter(times.chain(costs).chain([format!("{}{lead}", mark(3))])).join(" | ")
}

fn prose_row([guard, streaming, bare]: &[Samples; 3], chunks: usize) -> String {
    let times = [guard, streaming].map(|side| format!("{:.0}", nanoseconds_per_byte(side, chunks)));
    [times, [guard, streaming].map(|side| ratio(side.divided_by(bare), 1.0))].concat().join(" | ")
}

fn nanoseconds_per_byte(samples: &Samples, chunks: usize) -> f64 {
    samples.median() * 1000.0 / (chunks * CHUNK) as f64
}

fn ratio(ratio: Samples, scale: f64) -> String {
    let (low, high) = ratio.middle_80_percent();
    format!("{:.2}x ({:.2} to {:.2})", ratio.median() * scale, low * scale, high * scale)
}
