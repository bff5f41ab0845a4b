//! `toolcell apply`. It works on the database, so no server need be running.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use toolcell::Scope;
use toolcell::internal::read;
use toolcell_catalog::internal::text::one_line;
use toolcell_delivery::internal::{Applied, ApplyOptions, KindExt, ScopedExt};
use toolcell_delivery::{Action, Change};

use crate::host::Host;
use crate::support::output::{print, say};
use crate::support::paths::local_user;

const MAX_FILE: u64 = 16 << 20;

pub async fn run(host: &Host, scope: &Scope, file: &Path, options: ApplyOptions, json: bool) -> Result<bool> {
    let document = read(file).map_err(|why| anyhow!("{}: {why}", file.display()))?;
    let resolve = |reference: &Value| credential(reference, file.parent().unwrap_or(file));
    let Applied { changes, left, .. } = match host
        .delivery()
        .await?
        .of(scope)
        .by(Some(&local_user()))
        .apply(&document, resolve, options)
        .await
    {
        Ok(applied) => applied,
        Err(error) if error.fields().is_empty() => return Err(error.into()),
        Err(error) if json => {
            return print(format_args!("{:#}", json!({"errors": error.fields()}))).map(|()| false);
        }
        Err(error) => {
            for field in error.fields() {
                let pointer =
                    if field.pointer.is_empty() { String::new() } else { format!(" {}:", field.pointer) };
                say(one_line(&format!("error: {}:{pointer} {}", file.display(), field.message)));
            }
            say("Nothing was changed.");
            return Ok(false);
        }
    };
    if json {
        let shown = changes.iter().map(|it| {
            json!({"action": it.action.as_str(), "kind": it.kind, "name": it.name, "slug": it.slug, "differences": it.differences})
        });
        let left = left.iter().map(|it| json!({"kind": it.kind, "name": it.name, "slug": it.slug}));
        let shown = Value::from_iter(shown);
        let left = Value::from_iter(left);
        print(format_args!("{:#}", json!({"dry_run": options.dry_run, "changes": shown, "left": left})))?;
    } else {
        show(&changes, options.dry_run)?;
        if !left.is_empty() {
            let count = left.len();
            say(format!(
                "{count} left alone: not in the file, and not made by an apply. --prune deletes those."
            ));
        }
    }
    Ok(true)
}

fn show(changes: &[Change], is_dry_run: bool) -> Result<()> {
    for Change { action, kind, name, differences, .. } in
        changes.iter().filter(|it| it.action != Action::Keep)
    {
        let why =
            if differences.is_empty() { String::new() } else { format!(" ({})", differences.join(", ")) };
        print(format_args!("{:7} {} '{name}'{why}", action.as_str(), kind.noun()))?;
    }
    let [created, replaced, deleted, kept] = [Action::Create, Action::Replace, Action::Delete, Action::Keep]
        .map(|action| changes.iter().filter(|it| it.action == action).count());
    print(match is_dry_run {
        true => format!(
            "{created} to create, {replaced} to replace, {deleted} to delete, {kept} unchanged (a dry run)"
        ),
        false => format!("{created} created, {replaced} replaced, {deleted} deleted, {kept} unchanged"),
    })
}

/// Reads JSON or TOML, which never begins with a brace. No error quotes a line, which could hold a credential.
fn read(file: &Path) -> Result<Value, String> {
    let text = read::decode(&read::bytes(file, MAX_FILE)?)?;
    if text.trim_start().starts_with('{')
        || file.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"))
    {
        serde_json::from_str(&text).map_err(|error| format!("it is not valid JSON: {error}."))
    } else {
        toolcell::internal::toml::from_str::<serde_json::Value>(&text)
    }
}

/// Reads the credential that `{env = "NAME"}` or `{file = "PATH"}` refers to.
fn credential(reference: &Value, folder: &Path) -> Result<String, String> {
    let sole = reference.as_object().filter(|it| it.len() == 1).and_then(|it| it.iter().next());
    match sole.map(|(key, value)| (key.to_ascii_lowercase(), value.as_str())) {
        Some((key, Some(name))) if key == "env" => {
            std::env::var(name).map_err(|_| format!("the environment variable {name} is not set"))
        }
        Some((key, Some(path))) if key == "file" => {
            read::text(&folder.join(path)).map_err(|why| format!("{path}: {why}"))
        }
        _ => Err(r#"it must be text, { env = "NAME" } or { file = "PATH" }"#.to_owned()),
    }
}
