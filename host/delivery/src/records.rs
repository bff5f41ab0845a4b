//! Creates, reads, replaces and deletes records.

use serde_json::{Value, json};
use toolcell::Result;
use toolcell_catalog::internal::CatalogExt;
use toolcell_store::internal::SchedulesExt;

use crate::connector::body_types;
use crate::edit::Edit;
use crate::errors::{ATTEMPTS, FieldErrors, contended};
use crate::record::{KindExt, Record, Snapshot};
use crate::{Kind, Page, Query, Scoped, shapes, time};

/// The outcome of a request to delete a record or a message.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
#[non_exhaustive]
pub enum Removal {
    /// The record or message was deleted. A deleted tool's messages stay.
    Done,
    /// Nothing was deleted, since other records refer to the record, or the message is still being sent.
    #[non_exhaustive]
    Refused {
        /// Says why, and what to do.
        message: String,
        /// The records that refer to this one, each as `{"kind", "id", "name"}`.
        referrers: Vec<Value>,
    },
}

impl Scoped {
    /// Creates a record. An active tool is in the scope's catalog by the time this returns.
    pub async fn create(&self, kind: Kind, definition: Value) -> Result<Value> {
        self.put(kind, None, definition).await
    }

    /// Replaces a record. A tool that is given no credentials keeps those that it has, unless its origin changes.
    pub async fn replace(&self, kind: Kind, id: &str, definition: Value) -> Result<Value> {
        self.put(kind, Some(id), definition).await
    }

    /// Returns the record with this id.
    pub async fn get(&self, kind: Kind, id: &str) -> Result<Value> {
        self.shown(self.snapshot().await?.get(kind, id)?).await
    }

    /// Lists the records that match the query. The query may filter on `name` and `status`, for tools also on `intent`
    /// and `data_source_id`, and for updaters on `updater_tool_id`.
    pub async fn list(&self, kind: Kind, query: &Query) -> Result<Page> {
        let (after, limit) = query.bounds(kind.filters())?;
        let snapshot = self.snapshot().await?;
        let mut errors = FieldErrors::default();
        for (key, wanted) in kind.filters().iter().filter_map(|key| Some((key, query.get(key)?))) {
            errors.note(&format!("/{key}"), shapes::check_choice(&kind.shape(), key, wanted));
        }
        errors.into_result("query")?;
        let matches = |record: &&Record| {
            let fits = |key: &&str| {
                query
                    .get(key)
                    .is_none_or(|wanted| record.text(&format!("/{key}")).eq_ignore_ascii_case(wanted))
            };
            record.position > after.unwrap_or(0) && kind.filters().iter().all(fits)
        };
        let found = snapshot.of_kind(kind).filter(matches).take(usize::from(limit) + 1);
        let mut page = Page::of(found.map(|record| (record.position, record.to_json())).collect(), limit);
        self.add_schedules(kind, &mut page.items).await?;
        Ok(page)
    }

    /// Deletes a record that no other refers to.
    pub async fn delete(&self, kind: Kind, id: &str) -> Result<Removal> {
        for _ in 0..ATTEMPTS {
            let mut edit = Edit::begin(self).await?;
            let id = edit.snapshot.get(kind, id)?.id.clone();
            let referrers: Vec<_> =
                edit.snapshot.records.iter().filter(|record| record.refers_to(&id)).collect();
            if !referrers.is_empty() {
                let named = referrers
                    .iter()
                    .take(10)
                    .map(|it| format!("the {} '{}' ({})", it.kind.noun(), it.name(), it.id));
                let named = named.collect::<Vec<_>>().join(", ");
                return Ok(Removal::Refused {
                    message: format!(
                        "this {} is in use by {named}. Change or delete that first.",
                        kind.noun()
                    ),
                    referrers: referrers
                        .iter()
                        .map(|it| json!({"kind": it.kind, "id": it.id, "name": it.name()}))
                        .collect(),
                });
            }
            edit.remove(&id);
            if edit.commit().await? {
                return Ok(Removal::Done);
            }
        }
        Err(contended())
    }

    /// The `checksum` that a record of this definition would have. Credentials do not count, and may be left out.
    pub async fn checksum(&self, kind: Kind, definition: Value) -> Result<String> {
        Edit::begin(self).await?.checksum(kind, definition).await
    }

    /// The body types that a tool may have, each with its intents and schemas.
    pub async fn connectors(&self) -> Result<Vec<Value>> {
        let catalog = self.scope.catalog().await;
        let mut all = Vec::new();
        for connector in body_types(&catalog).into_iter().filter_map(|it| catalog.connector(it)) {
            let descriptor = connector.descriptor().await?;
            let updater = descriptor.updater.as_ref().map(
                |it| json!({"body_type": it.body_type, "body": it.body.as_json(), "templates": it.templates}),
            );
            all.push(json!({"body_type": descriptor.body_type, "intents": descriptor.intents, "body": descriptor.body.as_json(), "updater": updater}));
        }
        Ok(all)
    }

    pub(crate) async fn snapshot(&self) -> Result<Snapshot> {
        Snapshot::read(self.store(), self.scope.id()).await
    }

    async fn put(&self, kind: Kind, id: Option<&str>, definition: Value) -> Result<Value> {
        for _ in 0..ATTEMPTS {
            let mut edit = Edit::begin(self).await?;
            let mut errors = FieldErrors::default();
            let old = id.map(|id| edit.snapshot.get(kind, id).cloned()).transpose()?;
            let put = edit.put(kind, old.as_ref(), definition.clone(), &mut errors).await?;
            if let Some(old) = &old {
                edit.check_users(old, edit.snapshot.of_kind(Kind::StatusUpdater), &mut errors);
            }
            errors.into_result(kind.noun())?;
            if let Some(id) = put
                && edit.commit().await?
            {
                return self.shown(edit.snapshot.get(kind, &id)?).await;
            }
        }
        Err(contended())
    }

    async fn shown(&self, record: &Record) -> Result<Value> {
        let mut json = record.to_json();
        self.add_schedules(record.kind, std::slice::from_mut(&mut json)).await?;
        Ok(json)
    }

    async fn add_schedules(&self, kind: Kind, records: &mut [Value]) -> Result<()> {
        if kind != Kind::StatusUpdater || records.is_empty() {
            return Ok(());
        }
        for schedule in self.store().schedules(self.scope.id()).await? {
            let Some(updater) = records.iter_mut().find(|it| it["id"] == schedule.updater) else { continue };
            let run: Value =
                schedule.last_run.and_then(|run| serde_json::from_str(&run).ok()).unwrap_or_default();
            updater["running"] = schedule.is_running.into();
            updater["next_run_at"] = json!(time::to_rfc3339(schedule.due_ms));
            updater["last_run_at"] = run["started_at"].clone();
            updater["last_run_error"] = run["error"].clone();
            updater["last_run"] = run;
        }
        Ok(())
    }
}
