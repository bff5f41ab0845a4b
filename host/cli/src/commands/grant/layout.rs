//! Changes TOML so that its letter case and layout stay, and each comment stays with what it is about.

use anyhow::{Context, Result};
use toml_edit::{Array, Item, RawString, Table, TableLike, Value};

pub fn get<'a>(table: &'a dyn TableLike, key: &str) -> Option<&'a Item> {
    table.iter().find(|(it, _)| it.eq_ignore_ascii_case(key)).map(|(_, item)| item)
}

pub fn member<'a>(table: &'a mut dyn TableLike, key: &str) -> &'a mut Item {
    let spelled =
        table.iter().map(|(it, _)| it).find(|it| it.eq_ignore_ascii_case(key)).unwrap_or(key).to_owned();
    table.entry(&spelled).or_insert(Item::None)
}

pub fn table<'a>(parent: &'a mut Table, key: &str) -> Result<&'a mut dyn TableLike> {
    let mut empty = Table::new();
    empty.set_implicit(true);
    member(parent, key)
        .or_insert(Item::Table(empty))
        .as_table_like_mut()
        .with_context(|| format!("`{key}` is no table"))
}

pub fn set(table: &mut dyn TableLike, key: &str, value: impl Into<Value>) {
    let item = member(table, key);
    let mut value = value.into();
    if let Some(old) = item.as_value() {
        value.decor_mut().clone_from(old.decor());
    }
    *item = Item::Value(value);
}

/// Appends an entry. In a list with one entry on each line, the new entry gets its own line.
pub fn push(list: &mut Array, entry: impl Into<Value>) {
    let ending = take_ending(list);
    let indent =
        list.iter().last().and_then(|last| Some(text(last.decor().prefix()).rsplit_once('\n')?.1.to_owned()));
    match indent.zip(ending.find('\n')) {
        Some((indent, line_end)) => {
            list.push_formatted(entry.into().decorated(format!("{}\n{indent}", &ending[..line_end]), ""));
            list.set_trailing(&ending[line_end..]);
        }
        None => {
            list.push(entry);
            list.set_trailing(ending);
        }
    }
}

/// Removes an entry. toml_edit stores a line's trailing comment in the next entry's prefix, so prefixes are rejoined.
pub fn remove(list: &mut Array, index: usize) {
    let ending = take_ending(list);
    let before = text(list.remove(index).decor().prefix()).to_owned();
    let earlier_comment = before.split_once('\n').map(|(comment, _)| comment);
    let joined =
        |after: &str| Some(format!("{}{}", earlier_comment.unwrap_or_default(), &after[after.find('\n')?..]));
    match list.get_mut(index) {
        Some(next) => {
            let prefix = joined(text(next.decor().prefix())).unwrap_or(before.clone());
            next.decor_mut().set_prefix(prefix);
            list.set_trailing(ending);
        }
        None => list
            .set_trailing(joined(&ending).or(earlier_comment.map(|it| format!("{it}\n"))).unwrap_or(ending)),
    }
}

/// Takes the text between the last entry and the closing bracket, except for a comma.
fn take_ending(list: &mut Array) -> String {
    let trailing = text(Some(list.trailing())).to_owned();
    let Some(last) = list.iter_mut().last() else { return trailing };
    let ending = format!("{}{trailing}", text(last.decor().suffix()));
    last.decor_mut().set_suffix("");
    ending
}

fn text(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}
