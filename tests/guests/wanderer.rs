//! A plugin that makes whichever calls to the host it is told to, and reports all that it learns from them.
#![cfg(target_family = "wasm")]

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use toolcell_sdk::{Context, Result, Value, json, plugin};

/// A test overwrites these bytes to make another version of the plugin.
static VERSION: [u8; 13] = *b"version=first";

fn version() -> &'static str {
    std::str::from_utf8(&std::hint::black_box(&VERSION)[8..]).unwrap_or_default()
}

fn step(context: &Context, step: &str) -> Result<Value> {
    let (verb, object) = step.split_once(' ').unwrap_or((step, ""));
    Ok(match verb {
        "time" => json!(format!("{:?} {:?}", SystemTime::now(), Instant::now())),
        "random" => json!(wasip2::random::random::get_random_bytes(object.parse()?)),
        "hash" => json!(Vec::from_iter(HashMap::<_, _>::from_iter((0..9).map(|it| (it, ()))).into_keys())),
        "sleep" => json!(std::thread::sleep(Duration::from_millis(object.parse()?))),
        "print" => json!(eprintln!("{object}")),
        "progress" => json!(context.progress(1.0, None, Some(object))),
        "variables" => json!(Vec::from_iter(std::env::vars())),
        "context" => json!([context.tenant(), context.user(), context.settings::<Value>()?]),
        "get" => json!(context.http().get(object).send()?.text()),
        "post" => json!(context.http().post(object).body(vec![0, 255, 7]).send()?.text()),
        "read" => json!(context.store()?.get::<Value>(object)?),
        "fill" => json!(context.store()?.set("large", &"x".repeat(object.parse()?))?),
        "count" => json!(context.store()?.update(object, |it: Option<i64>| Ok(it.unwrap_or(0) + 1))?),
        "keys" => json!(context.store()?.keys().collect::<Result<Vec<_>>>()?),
        "query" => json!(context.database("shop").query::<Value>(object, ())?.rows),
        "call" => context.call("inner__walk", json!({"steps": [object]}))?,
        "start" => {
            let mut calls = context.calls();
            (0..3).for_each(|_| _ = calls.start("inner__walk", json!({"steps": [object]})));
            calls.wait_all::<Value>().into_iter().collect::<Result<_>>()?
        }
        "grow" => json!(std::hint::black_box(vec![1_u8; object.parse()?]).len()),
        "spin" => json!((0..object.parse()?).fold(0_u64, |sum, it: u64| std::hint::black_box(sum ^ it))),
        // These do what follows them in one version alone.
        "first" | "other" if verb == version() => self::step(context, object)?,
        "first" | "other" => Value::Null,
        "shout" => json!(context.info("x".repeat(object.parse()?))),
        "mkdir" => json!(std::fs::create_dir(object)?),
        "rmdir" => json!(std::fs::remove_dir(object)?),
        "exists" => json!(std::fs::exists(object)?),
        "exit" => std::process::exit(1),
        _ => panic!("no such step: {step}"),
    })
}

#[plugin]
mod wanderer {
    /// Takes the steps, and gives what each of them gave. An error ends the call only if it is `strict`.
    #[tool]
    fn walk(context: &Context, steps: Vec<String>, strict: Option<bool>) -> Result<Vec<Value>> {
        let outcomes = steps.iter().map(|it| super::step(context, it));
        outcomes
            .map(|it| if strict == Some(true) { it } else { it.or_else(|why| Ok(json!(why.to_string()))) })
            .collect()
    }

    /// Panics, and says when.
    #[provider]
    fn doomed() -> String {
        panic!("at {:?}", std::time::SystemTime::now())
    }
}
