//! Changes to a scope's records: checked against a snapshot, and stored all at once or not at all.

mod tool;
mod updater;

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;
use toolcell::{Catalog, Result};
use toolcell_catalog::internal::text::size;
use toolcell_store::internal::{RecordChange, RecordsExt, Timing};
use uuid::Uuid;

use crate::credentials::Credentials;
use crate::errors::FieldErrors;
use crate::pointer::child;
use crate::record::{Creator, KindExt, Prepared, Record, Snapshot};
use crate::updater::timing;
use crate::{Action, Change, Kind, Scoped, shapes, time, uploads};

pub(crate) const MAX_RECORDS: usize = 1000;
const MAX_TOTAL_SIZE: usize = 8 << 20;

/// Returns the credential that a reference such as `{"env": "NAME"}` stands for.
pub(crate) type Resolver<'a> = &'a (dyn Fn(&Value) -> Result<String, String> + Sync);

pub(crate) struct Edit<'a> {
    scoped: &'a Scoped,
    catalog: Catalog,
    /// The scope's records, with this edit's changes so far.
    pub snapshot: Snapshot,
    pub resolver: Option<Resolver<'a>>,
    /// The creator that new records get.
    pub creator: Creator,
    /// What was done to each record that was put or removed, in that order.
    pub changes: Vec<Change>,
    /// The ids of records that were refused. A reference to one of them is not reported as another error.
    pub refused: HashSet<String>,
    /// The credentials and the differing keys of each changed record, by id. Credentials are encrypted only at commit,
    /// so that a dry run needs no key.
    changed: HashMap<String, (Credentials, Vec<String>)>,
    /// The ids of records that got a creator, and may be unchanged otherwise.
    adopted: HashSet<String>,
    _permit: Option<OwnedSemaphorePermit>,
}

/// A definition that is being checked.
struct Draft {
    definition: Value,
    prepared: Prepared,
    credentials: Credentials,
}

impl<'a> Edit<'a> {
    pub async fn begin(scoped: &'a Scoped) -> Result<Self> {
        let scope = scoped.scope.id();
        let catalog = scoped.scope.catalog().await;
        let _permit = scoped.delivery.0.editing.semaphore(scope.tenant(), 1).acquire_owned().await.ok();
        let snapshot = Snapshot::read(scoped.store(), scope).await?;
        Ok(Self {
            scoped,
            catalog,
            snapshot,
            resolver: None,
            creator: Creator::Api,
            changes: Vec::new(),
            refused: HashSet::new(),
            changed: HashMap::new(),
            adopted: HashSet::new(),
            _permit,
        })
    }

    /// Creates a record, or replaces `old`, and returns its id. Returns `None` if the definition is invalid.
    pub async fn put(
        &mut self,
        kind: Kind,
        old: Option<&Record>,
        given: Value,
        errors: &mut FieldErrors,
    ) -> Result<Option<String>> {
        let mut draft = Draft::read(kind, given, errors);
        let stored = match old {
            Some(old) => old.credentials(self.catalog.scope(), &self.scoped.delivery.0.key).await.ok(),
            None => None,
        };
        match kind {
            Kind::DataSource => {
                check_uri(&draft.definition, errors);
                errors.note("/upload_quota", uploads::own_quota(&draft.definition));
            }
            Kind::ConfiguredTool => self.check_tool(&mut draft, old.zip(stored.as_ref()), errors).await?,
            Kind::StatusUpdater => self.check_updater(&mut draft.definition, errors).await?,
        }
        if !errors.is_empty() {
            return Ok(None);
        }
        let Draft { definition, prepared, credentials } = draft;
        let now = time::now();
        let mut differences = old.map(|old| differing_keys(&old.definition, &definition)).unwrap_or_default();
        if stored.as_ref() != Some(&credentials) {
            differences.push("credentials".to_owned());
        }
        if differences.is_empty() && old.is_some_and(|old| old.prepared != prepared) {
            differences.push("what its connector makes of it".to_owned());
        }
        let name = definition["name"].as_str().unwrap_or_default();
        let (id, slug, created_ms) = match old {
            Some(old) => (old.id.clone(), old.slug.clone(), old.created_ms),
            None => (Uuid::new_v4().to_string(), self.snapshot.free_slug(kind, name), now),
        };
        if !differences.is_empty() {
            let record = Record {
                id: id.clone(),
                kind,
                slug,
                created_ms,
                updated_ms: now,
                definition,
                prepared,
                sealed: None,
                creator: old.map_or(Some(self.creator), |old| old.creator),
                position: 0,
            };
            match self.snapshot.records.iter_mut().find(|it| it.id == id) {
                Some(existing) => *existing = record,
                None => self.snapshot.records.push(record),
            }
            self.changed.insert(id.clone(), (credentials, differences.clone()));
        }
        let record = self.snapshot.get(kind, &id)?;
        self.changes.push(match old {
            None => Change::new(Action::Create, record),
            Some(_) if differences.is_empty() => Change::new(Action::Keep, record),
            Some(_) => Change { differences, ..Change::new(Action::Replace, record) },
        });
        Ok(Some(id))
    }

    /// The checksum that a record would have. Its credentials may be left out.
    pub async fn checksum(&self, kind: Kind, given: Value) -> Result<String> {
        let mut errors = FieldErrors::default();
        let mut draft = Draft::read(kind, given, &mut errors);
        match kind {
            Kind::DataSource => {}
            Kind::ConfiguredTool => self.normalize_tool(&mut draft, &mut errors).await?,
            Kind::StatusUpdater => drop(self.read_updater_body(&mut draft.definition, &mut errors).await?),
        }
        errors.into_result(kind.noun()).map(|()| crate::record::checksum(&draft.definition))
    }

    pub fn remove(&mut self, id: &str) {
        let removed = self.snapshot.records.extract_if(.., |record| record.id == id);
        self.changes.extend(removed.map(|record| Change::new(Action::Delete, &record)));
    }

    /// Sets a record's creator to this edit's, unless it already has one.
    pub fn adopt(&mut self, id: &str) {
        for record in self.snapshot.records.iter_mut().filter(|it| it.id == id && it.creator.is_none()) {
            record.creator = Some(self.creator);
            self.adopted.insert(record.id.clone());
        }
    }

    /// Stores the changes. Returns false if another process changed the scope meanwhile, and the edit must start again.
    pub async fn commit(&self) -> Result<bool> {
        let scope = &self.scoped.scope;
        let mut total = 0;
        let deleted = self.changes.iter().filter(|change| change.action == Action::Delete);
        let mut changes: Vec<_> =
            deleted.map(|change| RecordChange::Delete { id: change.id.clone() }).collect();
        if self.changed.values().any(|(credentials, _)| !credentials.is_empty()) {
            self.scoped.delivery.0.key.agree_with(self.scoped.store()).await?;
        }
        for record in &self.snapshot.records {
            total += record.definition.to_string().len() + record.prepared.parameters.to_string().len();
            let changed = self.changed.get(&record.id);
            let timing = self.new_timing(record);
            if changed.is_none() && timing.is_none() && !self.adopted.contains(&record.id) {
                continue;
            }
            let mut record = record.clone();
            if let Some((credentials, _)) = changed.filter(|(credentials, _)| !credentials.is_empty()) {
                let key = &self.scoped.delivery.0.key;
                let text = json!(credentials).to_string();
                record.sealed = Some(key.seal(&record.owner(scope.id()), &text).await?);
            }
            changes.push(RecordChange::Put { document: json!(record).to_string(), id: record.id, timing });
        }
        if !self.changed.is_empty() && (self.snapshot.records.len() > MAX_RECORDS || total > MAX_TOTAL_SIZE) {
            let mut errors = FieldErrors::default();
            let most = size(MAX_TOTAL_SIZE as u64);
            errors.add(
                "",
                format!("a scope may have {MAX_RECORDS} records, of {most} in all. Delete some first."),
            );
            errors.into_result("change")?;
        }
        if changes.is_empty() {
            return Ok(true);
        }
        let is_stored =
            self.scoped.store().change_records(scope.id(), self.snapshot.revision, changes).await?;
        scope.invalidate();
        if is_stored {
            self.scoped.audit(self.changes.iter().filter_map(Change::for_audit).collect()).await;
        }
        Ok(is_stored)
    }

    /// The new timing of an updater that changed or whose poller has a new body, since either changes what a run asks
    /// for.
    fn new_timing(&self, record: &Record) -> Option<Timing> {
        if record.kind != Kind::StatusUpdater {
            return None;
        }
        let differences_of = |id: &str| self.changed.get(id).into_iter().flat_map(|(_, keys)| keys);
        let of_poller = differences_of(record.text("/updater_tool_id")).filter(|key| *key == "body");
        let differences: Vec<_> = differences_of(&record.id).chain(of_poller).cloned().collect();
        (!differences.is_empty()).then(|| timing(record, &differences))
    }

    /// The record that a definition names at `pointer`.
    fn referent(
        &self,
        kind: Kind,
        definition: &Value,
        pointer: &str,
        errors: &mut FieldErrors,
    ) -> Option<&Record> {
        let id = definition.pointer(pointer)?.as_str().filter(|id| !self.refused.contains(*id))?;
        errors.note(pointer, self.snapshot.get(kind, id).map_err(|error| error.to_string()))
    }
}

impl Draft {
    fn read(kind: Kind, given: Value, errors: &mut FieldErrors) -> Self {
        let mut definition = shapes::read(&kind.shape(), given, errors);
        if definition["name"]
            .as_str()
            .is_some_and(|name| name.trim().is_empty() || name.contains(char::is_control))
        {
            errors.add("/name", "it must be one line, and not blank");
        }
        for key in ["body", "updater_body"] {
            check_digits(&definition[key], &child("", key), errors);
        }
        // Ids are put in lower case, so that references can be compared as text.
        for (_, ids) in
            definition.as_object_mut().into_iter().flatten().filter(|(key, _)| key.contains("_id"))
        {
            let ids =
                if let Value::Array(ids) = ids { ids.as_mut_slice() } else { std::slice::from_mut(ids) };
            for id in ids {
                if let Value::String(id) = id {
                    id.make_ascii_lowercase();
                }
            }
        }
        Self { definition, prepared: Prepared::default(), credentials: Credentials::new() }
    }
}

fn differing_keys(old: &Value, new: &Value) -> Vec<String> {
    let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let differing: std::collections::BTreeSet<_> = keys.filter(|key| old[key] != new[key]).cloned().collect();
    differing.into_iter().collect()
}

/// Refuses a number that does not fit 64 bits: it was rounded when the record was read.
fn check_digits(value: &Value, pointer: &str, errors: &mut FieldErrors) {
    match value {
        Value::Number(number)
            if number.is_f64() && number.as_f64().is_some_and(|it| it.abs() >= i64::MAX as f64) =>
        {
            errors.add(
                pointer,
                "this number is too long to be stored with all of its digits; put it in quotes",
            );
        }
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| check_digits(member, &child(pointer, key), errors));
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                check_digits(item, &format!("{pointer}/{index}"), errors);
            }
        }
        _ => {}
    }
}

/// Refuses a data source's URI that holds a password, since anyone who may manage the scope can read it. The URI is a
/// free-form note, which `url` would refuse or misread (`jdbc:mysql://user:password@host` has no authority for it), so
/// the text itself is searched.
fn check_uri(source: &Value, errors: &mut FieldErrors) {
    let uri = source["uri"].as_str().unwrap_or_default().to_ascii_lowercase();
    let authority = uri.split_once("://").and_then(|(_, rest)| rest.split(['/', '?', '#']).next());
    let has_login = authority.and_then(|it| it.rsplit_once('@')).is_some_and(|(user, _)| user.contains(':'));
    if has_login || ["password=", "pwd="].iter().any(|key| uri.contains(key)) {
        errors.add("/uri", "it holds a password. Leave that out: credentials go in a tool's body.");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rounded_number_is_refused_at_any_depth() {
        let body =
            serde_json::from_str(r#"{"ids": [1, {"sim": [89014103211118510720]}], "ratio": 1.5}"#).unwrap();
        let mut errors = FieldErrors::default();
        check_digits(&body, "/body", &mut errors);
        let error = errors.into_result("the tool").unwrap_err();
        assert_eq!(Vec::from_iter(error.fields().iter().map(|it| &*it.pointer)), ["/body/ids/1/sim/0"]);
    }
}
