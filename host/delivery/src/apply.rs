//! Makes a scope match a document whose records refer to each other by name.

use std::collections::HashMap;

use serde_json::Value;
use toolcell::Result;
use toolcell_catalog::text::nearest;
use uuid::Uuid;

use crate::conform::plain;
use crate::edit::{ATTEMPTS, Edit, MAX_RECORDS, contended};
use crate::faults::{Faults, child};
use crate::{Kind, Scoped};

/// What a record needs so as to match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Action {
    Create,
    Replace,
    Delete,
    Keep,
}

/// What `Scoped::apply` did to one record, or would do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// What is done.
    pub action: Action,
    /// The record's kind.
    pub kind: Kind,
    /// Its name.
    pub name: String,
    /// Its slug.
    pub slug: String,
    /// For a replacement, what differs.
    pub differences: Vec<String>,
}

/// Since they hold names here, these keys may be written without their `_id`.
const REFERENCES: [(&str, &str, Kind); 3] = [
    ("data_source", "data_source_id", Kind::DataSource),
    ("updater_tool", "updater_tool_id", Kind::ConfiguredTool),
    ("sender_tools", "sender_tool_ids", Kind::ConfiguredTool),
];

/// The ids that names stand for.
type Names = HashMap<(Kind, String), String>;

impl Scoped {
    /// Makes all of the changes or none. The document has the lists `data_sources`, `configured_tools` and
    /// `status_updaters`, and records that it lacks are deleted. `resolve` gives the credential for an object that
    /// stands in one's place.
    #[doc(hidden)]
    pub async fn apply(
        &self,
        document: &Value,
        resolve: impl Fn(&Value) -> Result<String, String> + Sync,
        is_dry_run: bool,
    ) -> Result<Vec<Change>> {
        let lists = lists(document)?;
        for _ in 0..ATTEMPTS {
            let mut edit = Edit::begin(self).await?;
            edit.resolver = Some(&resolve);
            let changes = plan(&mut edit, &lists).await?;
            if is_dry_run || edit.commit().await? {
                return Ok(changes);
            }
        }
        Err(contended())
    }
}

fn list_name(kind: Kind) -> String {
    format!("{}s", kind.noun().replace(' ', "_"))
}

fn lists(document: &Value) -> Result<HashMap<Kind, &[Value]>> {
    let (mut faults, mut lists) = (Faults::default(), HashMap::new());
    let names: Vec<_> = Kind::ALL.iter().copied().map(list_name).collect();
    for (key, list) in document.as_object().into_iter().flatten() {
        let fault = match (Kind::ALL.iter().find(|kind| list_name(**kind) == plain(key)), list.as_array()) {
            (None, _) => {
                format!("there is no such list. Did you mean `{}`?", nearest(key, &names).unwrap_or(key))
            }
            (_, None) => format!("it must be a list. In TOML, begin each record with [[{}]]", plain(key)),
            (Some(kind), Some(list)) if lists.insert(*kind, list.as_slice()).is_none() => continue,
            _ => "it is given twice; keep one".to_owned(),
        };
        faults.add(child("", key), fault);
    }
    // A file that was cut short must not empty the scope.
    if faults.is_empty() && lists.is_empty() {
        faults.add(
            "",
            format!("it has none of the lists {}. To delete every record, give one as [].", names.join(", ")),
        );
    }
    if lists.values().map(|list| list.len()).sum::<usize>() > MAX_RECORDS {
        faults.add("", format!("a scope may have {MAX_RECORDS} records"));
    }
    faults.into_result("file").map(|()| lists)
}

async fn plan(edit: &mut Edit<'_>, lists: &HashMap<Kind, &[Value]>) -> Result<Vec<Change>> {
    let list_of = |kind| lists.get(&kind).copied().unwrap_or_default();
    let (mut changes, mut faults, mut stored) = (Vec::new(), Faults::default(), HashMap::new());
    // Deletions come first, which frees their slugs. Of two with one name, the older is the one that is meant.
    for record in edit.snapshot.records.clone() {
        let key = (record.kind, record.name().to_owned());
        if list_of(record.kind).iter().any(|it| name_of(it) == record.name()) && !stored.contains_key(&key) {
            stored.insert(key, record);
        } else {
            edit.remove(&record.id);
            changes.push(Change {
                action: Action::Delete,
                kind: key.0,
                name: key.1,
                slug: record.slug,
                differences: Vec::new(),
            });
        }
    }
    let mut names = Names::new();
    for &kind in Kind::ALL {
        for (index, given) in list_of(kind).iter().enumerate() {
            let (key, mut its_faults) = ((kind, name_of(given).to_owned()), Faults::default());
            if names.contains_key(&key) && !key.1.is_empty() {
                its_faults.add("/name", format!("another {} has this name", kind.noun()));
            }
            let (definition, old) = (with_ids(given, &names, &mut its_faults), stored.get(&key));
            let put = edit.put(kind, old, definition, &mut its_faults).await?;
            for (short, long, _) in REFERENCES.into_iter().filter(|it| given.get(it.1).is_none()) {
                its_faults.rename(long, short);
            }
            faults.adopt(&format!("/{}/{index}", list_name(kind)), its_faults);
            let Some(put) = put else {
                edit.refused.insert(names.entry(key).or_insert_with(|| Uuid::new_v4().to_string()).clone());
                continue;
            };
            let (action, differences) = match old {
                None => (Action::Create, Vec::new()),
                Some(_) if put.differences.is_empty() => (Action::Keep, Vec::new()),
                Some(_) => (Action::Replace, put.differences),
            };
            let slug = edit.snapshot.get(kind, &put.id)?.slug.clone();
            changes.push(Change { action, kind, name: key.1.clone(), slug, differences });
            names.insert(key, put.id);
        }
    }
    faults.into_result("file").map(|()| changes)
}

fn name_of(record: &Value) -> &str {
    let name = record.as_object().and_then(|it| it.iter().find(|(key, _)| plain(key) == "name"));
    name.and_then(|(_, name)| name.as_str()).unwrap_or_default()
}

fn with_ids(record: &Value, names: &Names, faults: &mut Faults) -> Value {
    let Some(members) = record.as_object() else { return record.clone() };
    let mut resolve = |kind: Kind, pointer: String, name: &Value| {
        let Some(text) = name.as_str() else { return name.clone() };
        names.get(&(kind, text.to_owned())).map(|id| id.as_str().into()).unwrap_or_else(|| {
            let guess =
                nearest(text, names.keys().filter(|it| it.0 == kind && !it.1.is_empty()).map(|it| &it.1));
            let guess = guess.map(|guess| format!(". Did you mean '{guess}'?")).unwrap_or_default();
            faults.add(pointer, format!("the file has no {} of this name{guess}", kind.noun()));
            name.clone()
        })
    };
    let members = members.iter().map(|(key, value)| {
        let reference =
            REFERENCES.into_iter().find(|(short, long, _)| [*short, *long].contains(&plain(key).as_str()));
        let Some((_, key, kind)) = reference else { return (key.clone(), value.clone()) };
        let ids = match value.as_array() {
            Some(list) => (0..)
                .zip(list.iter().take(MAX_RECORDS))
                .map(|(at, name)| resolve(kind, format!("/{key}/{at}"), name))
                .collect(),
            None => resolve(kind, format!("/{key}"), value),
        };
        (key.to_owned(), ids)
    });
    Value::Object(members.collect())
}
