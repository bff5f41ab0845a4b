//! Changes to a scope's records: checked against a snapshot, and stored all at once or not at all.

mod tool;
mod updater;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;
use toolcell::{Catalog, Error, ErrorKind, Result};
use toolcell_catalog::internal::text::size;
use toolcell_store::internal::{RecordChange, RecordsExt, Timing};
use uuid::Uuid;

use crate::credentials::Credentials;
use crate::faults::{Faults, child};
use crate::record::{Creator, Prepared, Record, Snapshot};
use crate::updater::timing;
use crate::{Action, Change, Kind, Scoped, shapes, time};

pub(crate) const MAX_RECORDS: usize = 1000;
const MAX_TOTAL_SIZE: usize = 8 << 20;

/// Gives the credential that a reference such as `{"env": "NAME"}` stands for.
pub(crate) type Resolver<'a> = &'a (dyn Fn(&Value) -> Result<String, String> + Sync);

pub(crate) struct Edit<'a> {
    scoped: &'a Scoped,
    catalog: Catalog,
    /// With the changes so far.
    pub snapshot: Snapshot,
    pub resolver: Option<Resolver<'a>>,
    /// That of the records that this edit creates.
    pub creator: Creator,
    /// What was done to each record that was put or removed, in that order.
    pub changes: Vec<Change>,
    /// Records that were refused. A reference to one is no further fault.
    pub refused: HashSet<String>,
    /// By id, with the keys that differ. Credentials are sealed at the last moment, so that a dry run needs no key.
    changed: HashMap<String, (Credentials, Vec<String>)>,
    /// The ids of records that got a creator, and may be unchanged otherwise.
    adopted: HashSet<String>,
    _turn: Option<OwnedSemaphorePermit>,
}

/// A definition that is being checked.
struct Draft {
    definition: Value,
    prepared: Prepared,
    credentials: Credentials,
}

impl<'a> Edit<'a> {
    pub async fn begin(scoped: &'a Scoped) -> Result<Self> {
        let (scope, catalog) = (scoped.scope.id(), scoped.scope.catalog().await);
        let _turn = scoped.delivery.0.editing.semaphore(scope.tenant(), 1).acquire_owned().await.ok();
        let snapshot = Snapshot::read(scoped.store(), scope).await?;
        let (changes, refused, changed, adopted) = Default::default();
        Ok(Self {
            scoped,
            catalog,
            snapshot,
            resolver: None,
            creator: Creator::Api,
            changes,
            refused,
            changed,
            adopted,
            _turn,
        })
    }

    /// Creates a record, or replaces the `old` one, and gives its id. None if it has faults.
    pub async fn put(
        &mut self,
        kind: Kind,
        old: Option<&Record>,
        given: Value,
        faults: &mut Faults,
    ) -> Result<Option<String>> {
        let mut draft = Draft::read(kind, given, faults);
        let stored = match old {
            Some(old) => old.credentials(self.catalog.scope(), &self.scoped.delivery.0.key).await.ok(),
            None => None,
        };
        match kind {
            Kind::DataSource => check_uri(&draft.definition, faults),
            Kind::ConfiguredTool => self.check_tool(&mut draft, old.zip(stored.as_ref()), faults).await?,
            Kind::StatusUpdater => self.check_updater(&mut draft.definition, faults).await?,
        }
        if !faults.is_empty() {
            return Ok(None);
        }
        let (Draft { definition, prepared, credentials }, now) = (draft, time::now());
        let mut differences = old.map(|old| differing_keys(&old.definition, &definition)).unwrap_or_default();
        differences.extend((stored.as_ref() != Some(&credentials)).then(|| "credentials".to_owned()));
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
                Some(place) => *place = record,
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
        let mut faults = Faults::default();
        let mut draft = Draft::read(kind, given, &mut faults);
        match kind {
            Kind::DataSource => {}
            Kind::ConfiguredTool => self.tidy_tool(&mut draft, &mut faults).await?,
            Kind::StatusUpdater => drop(self.read_updater_body(&mut draft.definition, &mut faults).await?),
        }
        faults.into_result(kind.noun()).map(|()| crate::record::checksum(&draft.definition))
    }

    pub fn remove(&mut self, id: &str) {
        let removed = self.snapshot.records.extract_if(.., |record| record.id == id);
        self.changes.extend(removed.map(|record| Change::new(Action::Delete, &record)));
    }

    /// Gives a record this edit's creator, unless its own is known.
    pub fn adopt(&mut self, id: &str) {
        for record in self.snapshot.records.iter_mut().filter(|it| it.id == id && it.creator.is_none()) {
            record.creator = Some(self.creator);
            self.adopted.insert(record.id.clone());
        }
    }

    /// False if another process changed the scope meanwhile, so that the edit must begin again.
    pub async fn commit(&self) -> Result<bool> {
        let (scope, mut total) = (&self.scoped.scope, 0);
        let deleted = self.changes.iter().filter(|change| change.action == Action::Delete);
        let mut changes: Vec<_> =
            deleted.map(|change| RecordChange::Delete { id: change.id.clone() }).collect();
        if self.changed.values().any(|(credentials, _)| !credentials.is_empty()) {
            self.scoped.delivery.0.key.agree_with(self.scoped.store()).await?;
        }
        for record in &self.snapshot.records {
            total += record.definition.to_string().len() + record.prepared.parameters.to_string().len();
            let (changed, timing) = (self.changed.get(&record.id), self.new_timing(record));
            if changed.is_none() && timing.is_none() && !self.adopted.contains(&record.id) {
                continue;
            }
            let mut record = record.clone();
            if let Some((credentials, _)) = changed.filter(|(credentials, _)| !credentials.is_empty()) {
                let (key, text) = (&self.scoped.delivery.0.key, json!(credentials).to_string());
                record.sealed = Some(key.seal(&record.owner(scope.id()), &text).await?);
            }
            changes.push(RecordChange::Put { document: json!(record).to_string(), id: record.id, timing });
        }
        if !self.changed.is_empty() && (self.snapshot.records.len() > MAX_RECORDS || total > MAX_TOTAL_SIZE) {
            let (mut faults, most) = (Faults::default(), size(MAX_TOTAL_SIZE as u64));
            faults.add(
                "",
                format!("a scope may have {MAX_RECORDS} records, of {most} in all. Delete some first."),
            );
            faults.into_result("change")?;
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

    /// For an updater that changed, or whose poller has a new body: that too changes what a run asks for.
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
        faults: &mut Faults,
    ) -> Option<&Record> {
        let id = definition.pointer(pointer)?.as_str().filter(|id| !self.refused.contains(*id))?;
        faults.note(pointer, self.snapshot.get(kind, id).map_err(|error| error.to_string()))
    }
}

impl Draft {
    fn read(kind: Kind, given: Value, faults: &mut Faults) -> Self {
        let mut definition = shapes::read(&kind.shape(), given, faults);
        if definition["name"]
            .as_str()
            .is_some_and(|name| name.trim().is_empty() || name.contains(char::is_control))
        {
            faults.add("/name", "it must be one line, and not blank");
        }
        for key in ["body", "updater_body"] {
            check_digits(&definition[key], &child("", key), faults);
        }
        // References are then compared as text.
        for (_, ids) in
            definition.as_object_mut().into_iter().flatten().filter(|(key, _)| key.contains("_id"))
        {
            let ids =
                if let Value::Array(ids) = ids { ids.as_mut_slice() } else { std::slice::from_mut(ids) };
            ids.iter_mut().for_each(|id| {
                if let Value::String(id) = id {
                    id.make_ascii_lowercase()
                }
            });
        }
        Self { definition, prepared: Prepared::default(), credentials: Credentials::new() }
    }
}

/// How often an edit may lose to those of other processes.
pub(crate) const ATTEMPTS: usize = 20;

pub(crate) fn contended() -> Error {
    let message = "others keep changing this scope's records; try again shortly";
    Error::new(ErrorKind::Busy, message).with_retry_after(Duration::from_secs(1))
}

fn differing_keys(old: &Value, new: &Value) -> Vec<String> {
    let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let differing: std::collections::BTreeSet<_> = keys.filter(|key| old[key] != new[key]).cloned().collect();
    differing.into_iter().collect()
}

/// Refuses a number that does not fit 64 bits: it was rounded when the record was read.
fn check_digits(value: &Value, pointer: &str, faults: &mut Faults) {
    match value {
        Value::Number(number)
            if number.is_f64() && number.as_f64().is_some_and(|it| it.abs() >= i64::MAX as f64) =>
        {
            faults.add(
                pointer,
                "this number is too long to be stored with all of its digits; put it in quotes",
            );
        }
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| check_digits(member, &child(pointer, key), faults));
        }
        _ => {}
    }
}

/// It is shown to anyone who may manage the scope.
fn check_uri(source: &Value, faults: &mut Faults) {
    let uri = source["uri"].as_str().unwrap_or_default().to_ascii_lowercase();
    let authority = uri.split_once("://").and_then(|(_, rest)| rest.split(['/', '?', '#']).next());
    let has_login = authority.and_then(|it| it.rsplit_once('@')).is_some_and(|(user, _)| user.contains(':'));
    if has_login || ["password=", "pwd="].iter().any(|key| uri.contains(key)) {
        faults.add("/uri", "it holds a password. Leave that out: credentials go in a tool's body.");
    }
}
