//! Creates, reads, replaces and deletes records.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use toolcell::{Catalog, Result};
use toolcell_catalog::internal::CatalogExt;
use toolcell_store::internal::SchedulesExt;

use crate::edit::{ATTEMPTS, Edit, contended};
use crate::faults::Faults;
use crate::record::{Record, Snapshot};
use crate::{Kind, Page, Query, Scoped, shapes, time};

/// The end of a request to delete a record.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
#[non_exhaustive]
pub enum Removal {
    /// It is gone. A tool's messages stay.
    Done,
    /// It stays, since others refer to it.
    #[non_exhaustive]
    Refused {
        /// Names them, and says what to do.
        message: String,
        /// Each is `{"kind", "id", "name"}`.
        referrers: Vec<Value>,
    },
}

impl Kind {
    /// What a list of these may be filtered on.
    #[doc(hidden)]
    pub fn filters(self) -> &'static [&'static str] {
        match self {
            Self::DataSource => &["name", "status"],
            Self::ConfiguredTool => &["name", "status", "intent", "data_source_id"],
            Self::StatusUpdater => &["name", "status", "updater_tool_id"],
        }
    }
}

impl Scoped {
    /// An active tool is in the scope's catalog by the time this returns.
    pub async fn create(&self, kind: Kind, definition: Value) -> Result<Value> {
        self.put(kind, None, definition).await
    }

    /// A tool that is given no credentials keeps those that it has, unless its origin changes.
    pub async fn replace(&self, kind: Kind, id: &str, definition: Value) -> Result<Value> {
        self.put(kind, Some(id), definition).await
    }

    /// One record.
    pub async fn get(&self, kind: Kind, id: &str) -> Result<Value> {
        self.shown(self.snapshot().await?.get(kind, id)?).await
    }

    /// Those that match the query. It may filter on `name` and `status`, for tools also on `intent` and
    /// `data_source_id`, and for updaters on `updater_tool_id`.
    pub async fn list(&self, kind: Kind, query: &Query) -> Result<Page> {
        let ((after, limit), snapshot) = (query.bounds(kind.filters())?, self.snapshot().await?);
        let mut faults = Faults::default();
        for (key, wanted) in kind.filters().iter().filter_map(|key| Some((key, query.get(key)?))) {
            faults.note(&format!("/{key}"), shapes::check_choice(&kind.shape(), key, wanted));
        }
        faults.into_result("query")?;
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
        let (catalog, mut all) = (self.scope.catalog().await, Vec::new());
        for connector in body_types(&catalog).into_iter().filter_map(|it| catalog.connector(it)) {
            let traits = connector.traits().await?;
            let updater = traits.updater.as_ref().map(
                |it| json!({"body_type": it.body_type, "body": it.body.as_json(), "templates": it.templates}),
            );
            all.push(json!({"body_type": traits.body_type, "intents": traits.intents, "body": traits.body.as_json(), "updater": updater}));
        }
        Ok(all)
    }

    pub(crate) async fn snapshot(&self) -> Result<Snapshot> {
        Snapshot::read(self.store(), self.scope.id()).await
    }

    async fn put(&self, kind: Kind, id: Option<&str>, definition: Value) -> Result<Value> {
        for _ in 0..ATTEMPTS {
            let (mut edit, mut faults) = (Edit::begin(self).await?, Faults::default());
            let old = id.map(|id| edit.snapshot.get(kind, id).cloned()).transpose()?;
            let put = edit.put(kind, old.as_ref(), definition.clone(), &mut faults).await?;
            if let Some(old) = &old {
                edit.check_users(old, edit.snapshot.of_kind(Kind::StatusUpdater), &mut faults);
            }
            faults.into_result(kind.noun())?;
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
            updater["next_run_at"] = json!(time::shown(schedule.due_ms));
            updater["last_run_at"] = run["started_at"].clone();
            updater["last_run_error"] = run["error"].clone();
            updater["last_run"] = run;
        }
        Ok(())
    }
}

pub(crate) fn body_types(catalog: &Catalog) -> BTreeSet<&str> {
    catalog
        .connectors()
        .iter()
        .map(|it| it.body_type())
        .filter(|it| *it != crate::templates::RENDERER)
        .collect()
}
