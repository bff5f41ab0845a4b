//! Tenants' calls, of which a tenth misbehave.

use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::json;

use super::{Soak, TENANTS, scripts};

pub const LIMITS: &str =
    "limits = { fuel = 20_000_000, timeout = '3s', memory = '16MiB', output = '256KiB' }";
/// Every tenant has users of the same names.
const USERS: [Option<&str>; 4] = [None, Some("ann"), Some("Ann"), Some("auth0|1")];
/// The ways in which a call misbehaves, each with the kind of error that it must end in.
const FAULTS: [(&str, &str); 7] = [
    ("loop", "fuel"),
    ("sleep", "timeout"),
    ("recurse", "trap"),
    ("allocate", "memory"),
    ("hoard_handles", "trap"),
    ("panic", "trap"),
    ("exit", "trap"),
];

pub async fn make(soak: &Soak, caller: u64) -> Result<()> {
    let mut dice = Rng::with_seed(caller);
    while soak.goes_on() {
        let tenant = dice.u64(..TENANTS);
        soak.calls.set(soak.calls.get() + 1);
        if dice.u8(..10) == 0 {
            misbehave(soak, tenant, &mut dice).await?;
            soak.count("calls that misbehaved");
        } else {
            behave(soak, tenant, caller, &mut dice).await?;
            soak.count("calls that behaved");
        }
    }
    Ok(())
}

async fn behave(soak: &Soak, tenant: u64, caller: u64, dice: &mut Rng) -> Result<()> {
    let (node, name, generation, version) =
        (&soak.node, format!("t{tenant}"), soak.generation.get(), soak.version.get());
    let user = USERS[dice.usize(..USERS.len())];
    let owner = format!("{name}/{}", user.unwrap_or_default());
    let text = format!("{owner} {}", dice.u64(..));
    let call = async |tool, arguments| node.call_as(tenant, user, tool, arguments).await;
    match dice.u8(..11) {
        0..3 => {
            let answer = call("unruly/whoami", json!({})).await?;
            let is_current = answer["settings"]["generation"].as_u64().is_some_and(|it| it >= generation);
            ensure!(answer["tenant"] == name && is_current, "{name} in generation {generation} got {answer}");
        }
        // The answer has all that the instance was ever told.
        3..6 => {
            let answer = call("unruly/note", json!({"text": text})).await?;
            let notes = answer.as_array().map(Vec::as_slice).unwrap_or_default();
            let are_own =
                notes.iter().all(|it| it.as_str().is_some_and(|it| it.split(' ').next() == Some(&owner)));
            ensure!(are_own && notes.last() == Some(&json!(text)), "{owner} got {answer}");
        }
        6..8 => {
            let answer = call("stored/run", json!({})).await?;
            ensure!(
                answer.as_u64().is_some_and(|it| it >= version),
                "{name} in version {version} got {answer}"
            );
        }
        // Every user uses the same few keys.
        8 => {
            let key = caller.to_string();
            let before = call("granted/get", json!({"key": key})).await?;
            let is_own = before.as_str().is_some_and(|it| it.split(' ').next() == Some(&owner));
            ensure!(before.is_null() || is_own, "{owner} read {before}");
            call("granted/put", json!({"key": key, "text": text})).await?;
            let after = call("granted/get", json!({"key": key})).await?;
            ensure!(after == text, "{owner} wrote {text}, and read {after}");
        }
        9 => scripts::behave(soak, tenant, user, &owner, &text).await?,
        _ => {
            let path = format!("/v1/tenants/t{}/envs/prod/tools/unruly/whoami", (tenant + 1) % TENANTS);
            let status = node.post(tenant, &path, &json!({})).send().await?.status();
            ensure!(status == 403, "{name} got {status} from its neighbour's scope");
        }
    }
    Ok(())
}

async fn misbehave(soak: &Soak, tenant: u64, dice: &mut Rng) -> Result<()> {
    let note = |then: &str| json!({"text": format!("t{tenant}/ spoilt"), "then": then});
    let (tool, arguments, kind) = match dice.usize(..FAULTS.len() + 5) {
        0 => ("unruly/flood", json!({"text": 300_000}), "output"),
        1 => ("unruly/note", json!({"text": 7}), "invalid_arguments"),
        2 => {
            let request = soak.node.call_request(tenant, "unruly/note", &note("sleep"));
            let left = request.timeout(Duration::from_millis(dice.u64(1..50))).send().await;
            ensure!(left.as_ref().is_err_and(reqwest::Error::is_timeout), "a sleeper answered {left:?}");
            return Ok(());
        }
        3..5 => return scripts::misbehave(soak, tenant, dice).await,
        fault => ("unruly/note", note(FAULTS[fault - 5].0), FAULTS[fault - 5].1),
    };
    let answer = soak.node.call(tenant, tool, arguments.clone()).await?;
    // On a full node short calls go first, so a loop can run out of time before it does of fuel.
    if kind == "fuel" && answer["kind"] == "timeout" {
        soak.count("of the calls that misbehaved were loops that met their timeout");
        return Ok(());
    }
    ensure!(answer["kind"] == kind, "{arguments} should end in `{kind}`, and gave {answer}");
    Ok(())
}
