//! Makes a scope match a document whose records refer to each other by name.

use std::collections::{HashMap, HashSet};

use easy_ext::ext;
use serde_json::Value;
use toolcell::Result;
use toolcell_catalog::internal::text::nearest;
use toolcell_store::internal::UploadsExt;
use unicode_normalization::UnicodeNormalization;
use uuid::Uuid;

use crate::conform::normalize_word;
use crate::edit::{Edit, MAX_RECORDS};
use crate::errors::{ATTEMPTS, FieldErrors, contended};
use crate::pointer::child;
use crate::record::{Creator, KindExt, Record};
use crate::{Action, Change, Kind, Scoped};

/// The options of [`ScopedExt::apply`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ApplyOptions {
    /// Works out the changes, but stores nothing.
    pub dry_run: bool,
    /// Deletes every record that the document lacks, even those that no `apply` created.
    pub prune: bool,
}

/// What [`ScopedExt::apply`] did, or would do in a dry run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Applied {
    /// A change for each deleted record, followed by one for each record of the document.
    pub changes: Vec<Change>,
    /// The records that the document lacks, and that stay because no `apply` made them.
    pub left: Vec<Change>,
}

/// The keys that refer to other records, as (short, long, kind). A document has names there, so it may leave out `_id`.
const REFERENCES: [(&str, &str, Kind); 3] = [
    ("data_source", "data_source_id", Kind::DataSource),
    ("updater_tool", "updater_tool_id", Kind::ConfiguredTool),
    ("sender_tools", "sender_tool_ids", Kind::ConfiguredTool),
];

/// A record's kind and its name in NFC, since editors differ in how they save an accent.
type NameKey = (Kind, String);
/// Record ids by kind and name.
type Names = HashMap<NameKey, String>;

/// Methods of [`Scoped`] for Toolcell's own crates.
#[ext(ScopedExt)]
pub impl Scoped {
    /// The keys that [`Scoped::messages`] may be filtered on.
    const MESSAGE_FILTERS: &'static [&'static str] = crate::log::MESSAGE_FILTERS;

    /// Makes the scope match a document, with all of the changes or none. The document has the lists `data_sources`,
    /// `configured_tools` and `status_updaters`. Records that an earlier `apply` created and the document lacks are
    /// deleted. `resolve` returns the credential for a reference such as `{"env": "NAME"}`.
    async fn apply(
        &self,
        document: &Value,
        resolve: impl Fn(&Value) -> Result<String, String> + Sync,
        options: ApplyOptions,
    ) -> Result<Applied> {
        let lists = lists(document)?;
        for _ in 0..ATTEMPTS {
            let mut edit = Edit::begin(self).await?;
            edit.resolver = Some(&resolve);
            edit.creator = Creator::Apply;
            let left = plan(&mut edit, &lists, options.prune).await?;
            if !options.prune {
                check_files(self, &edit.changes).await?;
            }
            if options.dry_run || edit.commit().await? {
                let left = left.iter().map(|record| Change::new(Action::Keep, record)).collect();
                return Ok(Applied { changes: edit.changes, left });
            }
        }
        Err(contended())
    }
}

fn list_name(kind: Kind) -> String {
    format!("{}s", kind.noun().replace(' ', "_"))
}

fn lists(document: &Value) -> Result<HashMap<Kind, &[Value]>> {
    let mut errors = FieldErrors::default();
    let mut lists = HashMap::new();
    let names: Vec<_> = Kind::ALL.iter().copied().map(list_name).collect();
    for (key, list) in document.as_object().into_iter().flatten() {
        let message =
            match (Kind::ALL.iter().find(|kind| list_name(**kind) == normalize_word(key)), list.as_array()) {
                (None, _) => {
                    format!("there is no such list. Did you mean `{}`?", nearest(key, &names).unwrap_or(key))
                }
                (_, None) => {
                    format!("it must be a list. In TOML, begin each record with [[{}]]", normalize_word(key))
                }
                (Some(kind), Some(list)) if lists.insert(*kind, list.as_slice()).is_none() => continue,
                _ => "it is given twice; keep one".to_owned(),
            };
        errors.add(child("", key), message);
    }
    // A file that was cut short must not empty the scope.
    if errors.is_empty() && lists.is_empty() {
        errors.add(
            "",
            format!(
                "it has none of the lists {}. To delete every record that an apply made, give one as [].",
                names.join(", ")
            ),
        );
    }
    if lists.values().map(|list| list.len()).sum::<usize>() > MAX_RECORDS {
        errors.add("", format!("a scope may have {MAX_RECORDS} records"));
    }
    errors.into_result("file").map(|()| lists)
}

/// Makes the changes in `edit`, and returns the records that stay although the document lacks them.
async fn plan(edit: &mut Edit<'_>, lists: &HashMap<Kind, &[Value]>, prune: bool) -> Result<Vec<Record>> {
    // Deletions come first, which frees their slugs.
    let (stored, left) = delete_unwanted(edit, lists, prune);
    let mut errors = FieldErrors::default();
    let mut names = Names::new();
    check_deletions(&edit.changes, &left, &mut errors);
    for &kind in Kind::ALL {
        for (index, given) in lists.get(&kind).copied().unwrap_or_default().iter().enumerate() {
            let key = name_key(kind, name_of(given));
            let mut record_errors = FieldErrors::default();
            if names.contains_key(&key) && !key.1.is_empty() {
                record_errors.add("/name", format!("another {} has this name", kind.noun()));
            }
            let old = stored.get(&key);
            let definition = with_ids(given, old, &names, &mut record_errors);
            let id = edit.put(kind, old, definition, &mut record_errors).await?;
            if let Some(old) = old {
                // The document's own updaters are checked when their turn comes.
                edit.check_users(old, left.iter(), &mut record_errors);
            }
            for (short, long, _) in REFERENCES.into_iter().filter(|it| given.get(it.1).is_none()) {
                record_errors.rename(long, short);
            }
            errors.add_nested(&format!("/{}/{index}", list_name(kind)), record_errors);
            let Some(id) = id else {
                edit.refused.insert(names.entry(key).or_insert_with(|| Uuid::new_v4().to_string()).clone());
                continue;
            };
            edit.adopt(&id);
            names.insert(key, id);
        }
    }
    errors.into_result("file").map(|()| left)
}

/// Deletes the unwanted records. Returns the stored records that the document names, and the others that stay.
fn delete_unwanted(
    edit: &mut Edit<'_>,
    lists: &HashMap<Kind, &[Value]>,
    prune: bool,
) -> (HashMap<NameKey, Record>, Vec<Record>) {
    let wanted: HashSet<_> =
        lists.iter().flat_map(|(kind, list)| list.iter().map(|it| name_key(*kind, name_of(it)))).collect();
    // Of two records with one name, the document means the one that an `apply` made, or else the older.
    let mut records = edit.snapshot.records.clone();
    records.sort_by_key(|record| record.creator != Some(Creator::Apply));
    let mut named = HashMap::new();
    let mut left = Vec::new();
    for record in records {
        let key = name_key(record.kind, record.name());
        if wanted.contains(&key) && !named.contains_key(&key) {
            named.insert(key, record);
        } else if prune || record.creator == Some(Creator::Apply) {
            edit.remove(&record.id);
        } else {
            left.push(record);
        }
    }
    (named, left)
}

/// Refuses to delete what a record that stays refers to.
fn check_deletions(deletions: &[Change], left: &[Record], errors: &mut FieldErrors) {
    for deleted in deletions {
        if let Some(user) = left.iter().find(|record| record.refers_to(&deleted.id)) {
            let why = format!(
                "it lacks '{}', which the {} '{}' ({}) uses. No apply made that one: change or delete it first, \
                 or give --prune.",
                deleted.name,
                user.kind.noun(),
                user.name(),
                user.id
            );
            errors.add(child("", &list_name(deleted.kind)), why);
        }
    }
}

/// Refuses to delete a data source that has uploaded files, since a rename or a typo in the document would lose them.
async fn check_files(scoped: &Scoped, changes: &[Change]) -> Result<()> {
    let mut errors = FieldErrors::default();
    for source in changes.iter().filter(|it| it.action == Action::Delete && it.kind == Kind::DataSource) {
        if !scoped.store().uploads(scoped.scope.id(), &source.id, "", "", 1).await?.is_empty() {
            let why = format!(
                "it lacks '{}', whose uploaded files would be deleted with it. Keep that name, or give --prune.",
                source.name
            );
            errors.add(child("", &list_name(source.kind)), why);
        }
    }
    errors.into_result("file")
}

fn name_key(kind: Kind, name: &str) -> NameKey {
    (kind, name.nfc().collect())
}

fn name_of(record: &Value) -> &str {
    let name = record.as_object().and_then(|it| it.iter().find(|(key, _)| normalize_word(key) == "name"));
    name.and_then(|(_, name)| name.as_str()).unwrap_or_default()
}

/// Replaces the names in a record's references with ids. The record's own name keeps the spelling that `old` has.
fn with_ids(record: &Value, old: Option<&Record>, names: &Names, errors: &mut FieldErrors) -> Value {
    let Some(members) = record.as_object() else { return record.clone() };
    let mut resolve = |kind: Kind, pointer: String, name: &Value| {
        let Some(text) = name.as_str() else { return name.clone() };
        names.get(&name_key(kind, text)).map(|id| id.as_str().into()).unwrap_or_else(|| {
            let guess =
                nearest(text, names.keys().filter(|it| it.0 == kind && !it.1.is_empty()).map(|it| &it.1));
            let guess = guess.map(|guess| format!(". Did you mean '{guess}'?")).unwrap_or_default();
            errors.add(pointer, format!("the file has no {} of this name{guess}", kind.noun()));
            name.clone()
        })
    };
    let members = members.iter().map(|(key, value)| {
        if let Some(old) = old.filter(|_| normalize_word(key) == "name") {
            return (key.clone(), old.name().into());
        }
        let reference = REFERENCES
            .into_iter()
            .find(|(short, long, _)| [*short, *long].contains(&normalize_word(key).as_str()));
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
