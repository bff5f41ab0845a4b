//! Edits the grants in a sidecar, and leaves the rest of it as it was written.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value, value};

use super::Level;
use crate::args::Options;
use crate::args::managing::Grant;
use crate::disk::{Document, take_turn};
use crate::output::{print, say};

const MAX_SIDECAR: u64 = 1 << 20;

struct Edit<'a> {
    sidecar: DocumentMut,
    /// The sidecars whose grants this one's take the place of, the nearest first.
    above: Vec<(PathBuf, DocumentMut)>,
    grant: &'a Grant,
}

pub fn grant(grant: &Grant, options: &Options) -> Result<()> {
    let (level, name) = (Level::of(options)?, &grant.plugin);
    let (home, _) = level.home_of(name).with_context(|| {
        format!(
            "there is no plugin '{name}' in {}. Add it first, or name its folder with --plugins.",
            level.root.display()
        )
    })?;
    let (path, _turn) = (level.file(name, "toml"), take_turn(&level.root));
    let above = level.upwards().skip(1).filter(|it| it.address.len() >= home).map(|it| it.file(name, "toml"));
    let above = above.map(|path| open(&path).map(|(_, sidecar)| (path, sidecar))).collect::<Result<_>>()?;
    let (document, sidecar) = open(&path)?;

    let edited =
        Edit { sidecar, above, grant }.apply().with_context(|| format!("{} is unchanged", path.display()))?;
    if edited == document.text {
        say("That was granted already.");
    } else {
        document.draft(&edited)?.publish()?;
    }
    print(path.display())
}

fn open(path: &Path) -> Result<(Document, DocumentMut)> {
    let document = Document::open(path, MAX_SIDECAR)?;
    toolcell::check_sidecar(&document.text)
        .map_err(|why| anyhow!("{}: {why} Mend that first.", path.display()))?;
    let sidecar = document.text.parse().with_context(|| path.display().to_string())?;
    Ok((document, sidecar))
}

impl Edit<'_> {
    fn apply(mut self) -> Result<String> {
        let Grant { host, dir, var, call, keyvalue, secret, revoke, .. } = self.grant;
        for (key, names) in [("hosts", host), ("env", var), ("calls", call)] {
            names.iter().try_for_each(|name| self.name(key, name.trim()))?;
        }
        dir.iter().try_for_each(|dir| self.dir(dir))?;
        if let Some(quota) = keyvalue {
            let quota = quota.as_deref().filter(|_| !revoke).map_or(value(!revoke), value);
            *member(table(self.sidecar.as_table_mut(), "allow")?, "keyvalue") = quota;
        }
        secret.iter().try_for_each(|secret| self.secret(secret))?;
        let text = self.sidecar.to_string();
        // The line would be one of a file that is never written.
        let without_line = |why: String| anyhow!("{}", why.split_once(": ").map_or(&*why, |(_, rest)| rest));
        toolcell::check_sidecar(&text).map_err(without_line).map(|()| text)
    }

    fn name(&mut self, key: &str, name: &str) -> Result<()> {
        let (revoke, list) = (self.grant.revoke, self.list(key)?);
        let is_it = |it: &Value| {
            it.as_str().is_some_and(|it| it == name || (key == "hosts" && it.eq_ignore_ascii_case(name)))
        };
        let is_listed = list.iter().any(is_it);
        match (is_listed, revoke) {
            (false, false) => list.push(name),
            (true, true) => remove(list, is_it),
            (false, true) => {
                bail!("'{name}' is not among its `{key}`, which are {}", list.to_string().trim())
            }
            (true, false) => {}
        }
        Ok(())
    }

    fn dir(&mut self, text: &str) -> Result<()> {
        let (text, write) =
            text.strip_suffix(":rw").map_or((text.trim_end_matches(":ro"), false), |it| (it, true));
        let (host, guest) =
            text.rsplit_once(':').filter(|(_, it)| it.starts_with('/')).unwrap_or((text, "/data"));
        let whole = std::path::absolute(host).context("--dir needs a folder")?.display().to_string();
        let (revoke, list) = (self.grant.revoke, self.list("dirs")?);
        let has = |it: &Value, key, text: &str| {
            it.as_inline_table().and_then(|it| get(it, key)?.as_str()) == Some(text)
        };
        if revoke {
            let is_it =
                |it: &Value| has(it, "host", &whole) || has(it, "host", host) || has(it, "guest", host);
            ensure!(
                list.iter().any(is_it),
                "'{host}' is not among its `dirs`, which are {}",
                list.to_string().trim()
            );
            remove(list, is_it);
            return Ok(());
        }
        ensure!(write || host.contains('{') || Path::new(host).is_dir(), "there is no folder {whole}");
        if let Some(other) = list.iter().find(|it| has(it, "guest", guest) && !has(it, "host", &whole)) {
            bail!(
                "{guest} is taken by {}. Revoke that, or name another place: --dir {host}:/other",
                other.to_string().trim()
            );
        }
        let mut entry = InlineTable::from_iter([("host", &*whole), ("guest", guest)]);
        entry.extend(write.then_some(("write", true)));
        let old = list.iter_mut().find(|it| has(it, "guest", guest));
        match old.and_then(Value::as_inline_table_mut) {
            Some(old) => *member(old, "write") = value(write),
            None => list.push(entry),
        }
        Ok(())
    }

    fn secret(&mut self, text: &str) -> Result<()> {
        let (name, variable) = text.split_once('=').unwrap_or((text, ""));
        let secrets = table(self.sidecar.as_table_mut(), "secrets")?;
        if self.grant.revoke {
            return secrets
                .remove(name)
                .map(drop)
                .with_context(|| format!("it has no secret '{name}' there"));
        }
        let is_variable = variable.chars().all(|c| c.is_ascii_alphanumeric() || "_{}".contains(c));
        ensure!(
            !name.is_empty() && !variable.is_empty() && is_variable,
            "--secret takes NAME=VARIABLE, such as github=GITHUB_TOKEN, and never the secret itself"
        );
        ensure!(!self.grant.host.is_empty(), "a secret needs a --host that it is sent to");
        let secret = secrets.entry(name).or_insert_with(|| Item::Table(Table::new()));
        let secret = secret.as_table_like_mut().context("the secret is no table")?;
        *member(secret, "env") = value(variable);
        *member(secret, "hosts") = value(Array::from_iter(self.grant.host.iter().map(|it| it.trim())));
        self.grant.scheme.iter().for_each(|scheme| *member(secret, "as") = value(scheme));
        Ok(())
    }

    /// A list here hides the one above, so a new one starts as a copy of that.
    fn list(&mut self, key: &str) -> Result<&mut Array> {
        let list = member(table(self.sidecar.as_table_mut(), "allow")?, key);
        let mut above = self.above.iter();
        let inherited = above
            .find_map(|(path, it)| Some((path, get(get(it.as_table(), "allow")?.as_table_like()?, key)?)));
        match inherited.filter(|_| list.is_none()) {
            // A copy would lose what its paths are relative to, and which tenants it is for.
            Some((path, _)) if key == "dirs" => {
                bail!("its `dirs` come from {}. Edit the files by hand.", path.display())
            }
            Some((_, inherited)) => list.clone_from(inherited),
            None => list.make_value(),
        }
        list.or_insert(value(Array::new())).as_array_mut().context("it is no list")
    }
}

fn remove(list: &mut Array, goes: impl Fn(&Value) -> bool) {
    list.retain(|it| !goes(it));
    let is_padding = |it: &&mut Value| it.decor().prefix().and_then(|it| it.as_str()) == Some(" ");
    list.get_mut(0).filter(is_padding).into_iter().for_each(|first| first.decor_mut().set_prefix(""));
}

/// A sidecar's keys may be in any letter case.
fn get<'a>(table: &'a dyn TableLike, key: &str) -> Option<&'a Item> {
    table.iter().find(|(it, _)| it.eq_ignore_ascii_case(key)).map(|(_, item)| item)
}

fn member<'a>(table: &'a mut dyn TableLike, key: &str) -> &'a mut Item {
    let spelled =
        table.iter().map(|(it, _)| it).find(|it| it.eq_ignore_ascii_case(key)).unwrap_or(key).to_owned();
    table.entry(&spelled).or_insert(Item::None)
}

fn table<'a>(parent: &'a mut Table, key: &str) -> Result<&'a mut dyn TableLike> {
    let mut empty = Table::new();
    empty.set_implicit(true);
    member(parent, key)
        .or_insert(Item::Table(empty))
        .as_table_like_mut()
        .with_context(|| format!("`{key}` is no table"))
}
