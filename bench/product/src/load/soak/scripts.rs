//! Tenants' scripts, good and bad.

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::json;

use super::Soak;
use crate::load::scripts::{BAD_SCRIPTS, RUN_CODE};

/// The fuel is about twice what a script needs to reach its limit on calls.
pub const SETTINGS: &str =
    "offer = ['tools', 'code']\ncode = { approve = 'none', fuel = 100_000_000, memory = '16MiB' }";

/// Shows what an earlier script left behind, whose calls it makes, and whose notes their instance has.
const GOOD_SCRIPT: &str = "
    const left = globalThis.left ?? null
    globalThis.left = text
    console.log(text)
    const [echo, { tenant }, notes] =
        await Promise.all([tools.unruly.echo({ value: text }), tools.unruly.whoami({}), tools.unruly.note({ text })])
    return { left, echo, tenant, owners: [...new Set(notes.map(note => note.split(' ')[0]))] }";

/// `text` begins with `owner`, as every note does.
pub async fn behave(soak: &Soak, tenant: u64, user: Option<&str>, owner: &str, text: &str) -> Result<()> {
    let code = format!("const text = {}{GOOD_SCRIPT}", json!(text));
    let answer = soak.node.call_as(tenant, user, RUN_CODE, json!({"code": code})).await?;
    let result = json!({"left": null, "echo": text, "tenant": format!("t{tenant}"), "owners": [owner]});
    let is_own = answer["result"] == result && answer["logs"] == json!([text]);
    ensure!(
        is_own && answer["calls"].as_array().map(Vec::len) == Some(3),
        "a script of {owner} got {answer}"
    );
    soak.count("of the calls that behaved were scripts");
    Ok(())
}

pub async fn misbehave(soak: &Soak, tenant: u64, dice: &mut Rng) -> Result<()> {
    let script = &BAD_SCRIPTS[dice.usize(..BAD_SCRIPTS.len())];
    let answer = soak.node.call(tenant, RUN_CODE, script.arguments()).await?;
    let [kind, message] = ["kind", "error"].map(|member| answer[member].as_str().unwrap_or_default());
    ensure!(script.ends_in(kind, message), "`{}` gave {answer}", script.code);
    soak.count("of the calls that misbehaved were scripts");
    Ok(())
}
