//! Embedded calls of several tenants: very many in turn, and two at once.

use std::{fs, process, thread};

use anyhow::{Error, Result, ensure};
use bench_kit::measure::{Samples, interleaved};
use bench_kit::memory::{held_kibibytes, physical_kibibytes};
use toolcell::{Plugin, Runtime, Scope, WarmLimits};

use crate::compare::Rig;
use crate::compare::bare::Bare;
use crate::compare::calls::{call, message_of};
use crate::compare::row::Row;

const MANY: usize = 10_000;
const FEW: usize = 10;
const ROUNDS: usize = 31;
const KIBIBYTES_EACH: f64 = 70.0;
const USUAL_MAX_MAPPINGS: usize = 65_530;

pub fn many(rig: &Rig) -> Result<Vec<Row>> {
    let mut warm = WarmLimits::default();
    (warm.instances, warm.memory) = (MANY, 16 << 30);
    let memory = || anyhow::Ok([physical_kibibytes(process::id())?, held_kibibytes(process::id())?]);
    let before = memory()?;
    let (runtime, scopes) = scopes(rig, "sdk", MANY, warm)?;
    let (message, scopes) = (&message_of(60), &scopes);
    let in_turn = |tenants: usize| {
        let mut scopes = scopes[..tenants].iter().cycle();
        move |calls: u32| {
            rig.executor.block_on(async {
                for scope in scopes.by_ref().take(calls as usize) {
                    call(scope, "rewrite", message, 1).await?;
                }
                Ok(())
            })
        }
    };
    in_turn(MANY)(MANY as u32)?;
    let after = memory()?;
    let [each, mapped] = [0, 1].map(|figure| (after[figure] - before[figure]) / MANY as f64);
    let [many, few] = interleaved(ROUNDS, [&mut in_turn(MANY), &mut in_turn(FEW)])?;

    let (stats, mappings) = (runtime.stats(), fs::read_to_string("/proc/self/maps")?.lines().count());
    ensure!(
        stats.warm_instances == MANY && stats.warm_misses == MANY as u64,
        "not all stayed warm: {stats:?}"
    );
    ensure!(mappings < USUAL_MAX_MAPPINGS, "{mappings} mappings are more than a kernel allows by default");
    let [each, mapped, allowed] = [each, mapped, KIBIBYTES_EACH].map(|figure| Samples::from_iter([figure]));
    Ok(vec![
        Row::cost("Memory for each of 10,000 warm tenants", "the allowance", "KiB", [&each, &allowed])
            .aiming_at(1.0),
        Row::cost(
            "That memory, with a shared page counted for each",
            "the allowance",
            "KiB",
            [&mapped, &allowed],
        ),
        Row::cost("A call among 10,000 warm tenants", "10 tenants", "µs", [&many, &few]).aiming_at(2.0),
    ])
}

/// Calls many instances on bare wasmtime, to show what misses in the processor's caches alone cost.
pub fn many_bare(rig: &Rig) -> Result<Vec<Row>> {
    let (wasm, message) = (rig.guest("bare")?, &message_of(60));
    let mut many = rig.executor.block_on(Bare::new(&wasm, "rewrite", MANY as u32)).map_err(Error::msg)?;
    let mut few = rig.executor.block_on(many.beside(FEW as u32)).map_err(Error::msg)?;
    let run =
        |bare: &mut Bare, calls| rig.executor.block_on(bare.run(message, false, calls)).map_err(Error::msg);
    run(&mut many, MANY as u32)?;
    let [many, few] =
        interleaved(ROUNDS, [&mut |calls| run(&mut many, calls), &mut |calls| run(&mut few, calls)])?;
    Ok(vec![Row::cost("Bare wasmtime's call among 10,000 instances", "10 instances", "µs", [&many, &few])])
}

/// Bare wasmtime shows what the machine's second core is worth.
pub fn two_threads(rig: &Rig) -> Result<Vec<Row>> {
    let ((_runtime, scopes), message) = (scopes(rig, "raw", 2, WarmLimits::default())?, &message_of(60));
    let own = |scope: &mut &Scope, calls| rig.executor.block_on(call(scope, "echo", message, calls));
    let floor =
        |bare: &mut Bare, calls| rig.executor.block_on(bare.run(message, false, calls)).map_err(Error::msg);
    let code = rig.executor.block_on(Bare::new(&rig.guest("bare")?, "echo", 0)).map_err(Error::msg)?;
    let bare = || rig.executor.block_on(code.beside(1)).map_err(Error::msg);
    let (mut one_bare, mut two_bare) = ([bare()?], [bare()?, bare()?]);
    let [two, one, two_bare, one_bare] = interleaved(
        ROUNDS,
        [
            &mut |calls| shared_out(&mut [&scopes[0], &scopes[1]], calls, own),
            &mut |calls| shared_out(&mut [&scopes[0]], calls, own),
            &mut |calls| shared_out(&mut two_bare, calls, floor),
            &mut |calls| shared_out(&mut one_bare, calls, floor),
        ],
    )?;
    Ok(vec![
        Row::lead("Calls on 2 threads", "1 thread", "µs", [&two, &one]).aiming_at(1.8),
        Row::lead("Bare wasmtime's calls on 2 threads", "1 thread", "µs", [&two_bare, &one_bare]),
    ])
}

/// Divides the calls among the callers, and runs each caller on a thread of its own.
fn shared_out<T: Send>(
    callers: &mut [T],
    calls: u32,
    run: impl Fn(&mut T, u32) -> Result<()> + Sync,
) -> Result<()> {
    let (share, run) = (calls.div_ceil(callers.len() as u32), &run);
    thread::scope(|threads| {
        let running =
            Vec::from_iter(callers.iter_mut().map(|caller| threads.spawn(move || run(caller, share))));
        running.into_iter().try_for_each(|thread| thread.join().expect("a caller panicked"))
    })
}

fn scopes(rig: &Rig, guest: &str, tenants: usize, warm: WarmLimits) -> Result<(Runtime, Vec<Scope>)> {
    let plugins = vec![Plugin::new("guest", rig.guest(guest)?)?];
    let runtime = rig
        .executor
        .block_on(Runtime::builder().no_compile_cache().warm_limits(warm).plugin_source(plugins).build())?;
    let scopes =
        (0..tenants).map(|tenant| runtime.scope(format!("t{tenant}"), "prod")).collect::<Result<_, _>>()?;
    Ok((runtime, scopes))
}
