//! Makes the change that `grant` was asked for, in one sidecar.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, value};
use toolcell::DirGrant;

use super::layout::{get, member, push, remove, set, table};
use crate::args::managing::Grant;

pub struct Edit<'a> {
    pub sidecar: DocumentMut,
    /// Where the sidecar's relative paths start.
    pub folder: &'a Path,
    /// The sidecars of the levels above, which this one overrides, nearest first.
    pub above: Vec<(PathBuf, DocumentMut)>,
    pub grant: &'a Grant,
}

/// A value of `--dir`: `DIR[:GUEST][:rw]`.
pub struct Dir<'a> {
    host: PathBuf,
    guest: Option<&'a str>,
    write: bool,
}

impl<'a> Dir<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let (text, write) =
            text.strip_suffix(":rw").map_or((text.trim_end_matches(":ro"), false), |it| (it, true));
        let expand = |path| toolcell::internal::expand_home(path).map_err(|why| anyhow!("--dir {why}"));
        let (host, guest) = match text.rsplit_once(':') {
            Some((host, guest)) if !expand(text).is_ok_and(|whole| whole.exists()) => (host, Some(guest)),
            _ => (text, None),
        };
        ensure!(
            guest.is_none_or(|it| it.starts_with('/')),
            "--dir takes DIR, or DIR:/GUEST, and then perhaps :rw"
        );
        Ok(Self {
            host: std::path::absolute(expand(host)?).context("--dir needs a folder")?.components().collect(),
            guest,
            write,
        })
    }

    pub fn is_within(&self, granted: &DirGrant) -> bool {
        self.host.starts_with(&granted.host)
            && self.guest.is_none_or(|it| Path::new(it) == Path::new(&granted.guest))
    }
}

impl Edit<'_> {
    pub fn apply(mut self) -> Result<String> {
        let Grant { host, dir, db, var, call, keyvalue, secret, .. } = self.grant;
        // If the file has only comments, keep them as a heading. They would otherwise end up last.
        let heading = self.sidecar.is_empty().then(|| std::mem::take(&mut self.sidecar).to_string());
        for (key, names) in [("hosts", host), ("env", var), ("calls", call)] {
            for name in names {
                self.edit_list(key, name.trim())?;
            }
        }
        for dir in dir {
            self.edit_dirs(&Dir::parse(dir)?)?;
        }
        for database in db {
            self.edit_databases(database)?;
        }
        if let Some(quota) = keyvalue {
            self.edit_keyvalue(quota.as_deref())?;
        }
        if let Some(secret) = secret {
            self.edit_secret(secret)?;
        }
        let heading = heading.filter(|it| !it.trim().is_empty()).map(|it| format!("{}\n", it.trim_end()));
        let text = format!("{}{}", heading.unwrap_or_default(), self.sidecar);
        // Drop the error's line number, which refers to text that is never written.
        let without_line = |why: String| anyhow!("{}", why.split_once(": ").map_or(&*why, |(_, rest)| rest));
        toolcell::internal::check_sidecar(&text).map_err(without_line).map(|()| text)
    }

    fn edit_list(&mut self, key: &str, name: &str) -> Result<()> {
        let revoke = self.grant.revoke;
        let list = self.list(key)?.as_array_mut().context("it is no list")?;
        match (position(list, name, key == "hosts"), revoke) {
            (None, false) => push(list, name),
            (Some(index), true) => remove(list, index),
            (None, true) => {
                let names: Vec<_> = list.iter().filter_map(|it| it.as_str()).collect();
                bail!("'{name}' is not among its `{key}`, which are {names:?}")
            }
            (Some(_), false) => {}
        }
        Ok(())
    }

    fn edit_dirs(&mut self, dir: &Dir) -> Result<()> {
        let folder = self.folder;
        let revoke = self.grant.revoke;
        let host = dir.host.display().to_string();
        let list = self.list("dirs")?;
        let path = |entry: &dyn TableLike, key| {
            toolcell::internal::expand_home(get(entry, key).and_then(Item::as_str).unwrap_or_default())
                .unwrap_or_default()
        };
        let paths: Vec<_> =
            entries(list).iter().map(|it| (folder.join(path(*it, "host")), path(*it, "guest"))).collect();
        if revoke {
            let is_revoked = |(host, guest): &(PathBuf, PathBuf)| {
                *host == dir.host && dir.guest.is_none_or(|it| guest == it)
            };
            let hosts: Vec<_> = paths.iter().map(|(host, _)| host).collect();
            ensure!(paths.iter().any(is_revoked), "{host} is not among its `dirs`, which are {hosts:?}");
            return self.remove_entries("dirs", |index| is_revoked(&paths[index]));
        }
        ensure!(dir.write || host.contains('{') || dir.host.is_dir(), "there is no folder {host}");
        let guest = dir.guest.unwrap_or("/data");
        let mut entry = InlineTable::from_iter([("host", &*host), ("guest", guest)]);
        entry.extend(dir.write.then_some(("write", true)));
        match (paths.iter().position(|(_, it)| it == guest), list) {
            (Some(index), _) if paths[index].0 != dir.host => {
                bail!(
                    "{guest} is taken by {}. Revoke that, or name another place: --dir {host}:/other",
                    paths[index].0.display()
                )
            }
            (Some(index), list) => set(entries(list).swap_remove(index), "write", dir.write),
            (None, Item::ArrayOfTables(tables)) => tables.push(entry.into_table()),
            (None, list) => push(list.as_array_mut().context("it is no list")?, entry),
        }
        Ok(())
    }

    fn edit_databases(&mut self, text: &str) -> Result<()> {
        let (text, write) =
            text.strip_suffix(":rw").map_or((text.trim_end_matches(":ro"), false), |it| (it, true));
        let (name, variable) = text.split_once('=').unwrap_or((text, ""));
        let revoke = self.grant.revoke;
        ensure!(
            !name.contains(':') && (revoke || is_variable(variable)),
            "--db takes NAME=VARIABLE, such as orders=ORDERS_URL with no $, and never the URL itself"
        );
        let list = self.list("databases")?;
        let found = entries(list).iter().position(|it| get(*it, "name").and_then(Item::as_str) == Some(name));
        let mut entry = InlineTable::from_iter([("name", name), ("env", variable)]);
        entry.extend(write.then_some(("write", true)));
        match (found, list) {
            (None, _) if revoke => bail!("'{name}' is not among its `databases`"),
            (Some(index), _) if revoke => self.remove_entries("databases", |it| it == index)?,
            (Some(index), list) => {
                let entry = entries(list).swap_remove(index);
                set(entry, "env", variable);
                set(entry, "write", write);
            }
            (None, Item::ArrayOfTables(tables)) => tables.push(entry.into_table()),
            (None, list) => push(list.as_array_mut().context("it is no list")?, entry),
        }
        Ok(())
    }

    /// Removes tables from the list `allow.KEY`, by their indexes.
    fn remove_entries(&mut self, key: &str, is_removed: impl Fn(usize) -> bool) -> Result<()> {
        let list = self.list(key)?;
        for index in (0..entries(list).len()).rev().filter(|index| is_removed(*index)) {
            if let Some(tables) = list.as_array_of_tables_mut() {
                tables.remove(index);
            } else if let Some(array) = list.as_array_mut() {
                remove(array, index);
            }
        }
        // With no table left, the key would vanish, and the list above apply again.
        if list.as_array_of_tables().is_some_and(|tables| tables.is_empty()) {
            list.make_value();
            for (mut written, _) in table(self.sidecar.as_table_mut(), "allow")?.iter_mut() {
                if written.eq_ignore_ascii_case(key) {
                    written.fmt();
                }
            }
        }
        Ok(())
    }

    fn edit_keyvalue(&mut self, quota: Option<&str>) -> Result<()> {
        let allow = table(self.sidecar.as_table_mut(), "allow")?;
        match quota {
            _ if self.grant.revoke => set(allow, "keyvalue", false),
            Some(quota) => set(allow, "keyvalue", quota),
            None if get(allow, "keyvalue").is_some_and(|old| !old.is_bool()) => {}
            None => set(allow, "keyvalue", true),
        }
        Ok(())
    }

    fn edit_secret(&mut self, text: &str) -> Result<()> {
        let (name, variable) = text.split_once('=').unwrap_or((text, ""));
        let is_inherited = self
            .above
            .iter()
            .any(|(_, it)| get(it.as_table(), "secrets").is_some_and(|it| it.get(name).is_some()));
        let secrets = table(self.sidecar.as_table_mut(), "secrets")?;
        if self.grant.revoke {
            ensure!(secrets.remove(name).is_some() || is_inherited, "it has no secret '{name}'");
            if is_inherited {
                secrets.insert(name, Item::Table(Table::from_iter([("hosts", Array::new())])));
            }
            return Ok(());
        }
        ensure!(
            !name.is_empty() && is_variable(variable),
            "--secret takes NAME=VARIABLE, such as github=GITHUB_TOKEN with no $, and never the secret itself"
        );
        ensure!(!self.grant.host.is_empty(), "a secret needs a --host that it is sent to");
        let secret = secrets.entry(name).or_insert_with(|| Item::Table(Table::new()));
        let secret = secret.as_table_like_mut().context("the secret is no table")?;
        set(secret, "env", variable);
        let hosts =
            member(secret, "hosts").or_insert(value(Array::new())).as_array_mut().context("it is no list")?;
        for host in self.grant.host.iter().map(|it| it.trim()) {
            if position(hosts, host, true).is_none() {
                push(hosts, host);
            }
        }
        if let Some(scheme) = &self.grant.scheme {
            set(secret, "as", scheme);
        }
        Ok(())
    }

    /// Returns the list `allow.KEY`. It hides the list of a sidecar above, so a new list starts as a copy of that.
    fn list(&mut self, key: &str) -> Result<&mut Item> {
        let list = member(table(self.sidecar.as_table_mut(), "allow")?, key);
        let mut above = self.above.iter();
        let inherited = above
            .find_map(|(path, it)| Some((path, get(get(it.as_table(), "allow")?.as_table_like()?, key)?)));
        match inherited {
            _ if !list.is_none() => {}
            // A copy would lose what its paths are relative to, and which tenants it is for.
            Some((path, _)) if matches!(key, "dirs" | "databases") => {
                bail!("its `{key}` come from {}. Edit the files by hand.", path.display())
            }
            Some((_, inherited)) => list.clone_from(inherited),
            None => {}
        }
        Ok(list.or_insert(value(Array::new())))
    }
}

/// Whether a text names a variable, and is not a secret. Tokens have lower-case letters, and such names hardly ever.
fn is_variable(text: &str) -> bool {
    let fixed = text.replace("{tenant}", "").replace("{env}", "");
    let is_name = fixed.bytes().all(|it| matches!(it, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    !text.is_empty() && (is_name || std::env::var_os(text).is_some())
}

fn position(list: &Array, name: &str, in_any_case: bool) -> Option<usize> {
    list.iter().position(|it| {
        it.as_str().is_some_and(|it| it == name || (in_any_case && it.eq_ignore_ascii_case(name)))
    })
}

/// The tables of a list, whether it is written as `[[name]]` sections or as an inline array.
fn entries(list: &mut Item) -> Vec<&mut dyn TableLike> {
    match list {
        Item::ArrayOfTables(tables) => tables.iter_mut().map(|it| it as _).collect(),
        list => list
            .as_array_mut()
            .into_iter()
            .flat_map(Array::iter_mut)
            .filter_map(|it| Some(it.as_inline_table_mut()? as _))
            .collect(),
    }
}
