//! Applies the database's changes to the index, and loads their code.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::{sleep, timeout};
use toolcell_catalog::internal::{PluginRow, RegistryExt, StoredComponent};
use toolcell_catalog::{Diagnostic, Error, ErrorKind};
use toolcell_sandbox::LARGE_COMPONENT;

use super::index::{Entry, FirstRead, Index, LoadState};
use super::{Stored, StoredState};
use crate::config::read::Failure;
use crate::config::sidecar;
use crate::offer::handles::ComponentHandle;
use crate::offer::last_good::LastGood;
use crate::offer::levels::{Level, PluginKey};
use crate::offer::{log_diagnostic, overrides};

/// How long a small plugin's old code stays in use while its new code compiles. After that, calls wait.
const OLD_CODE_GRACE: Duration = Duration::from_millis(500);
const RETRY_FETCH: Duration = Duration::from_secs(1);
const RETRY_LOAD: Duration = Duration::from_secs(60);

/// New entries for the index. `None` removes a plugin.
type Changes = HashMap<PluginKey, Option<Entry>>;

enum LoadError {
    /// The database did not return the component's bytes.
    Fetch(Error),
    Refused(Error),
}

impl Stored {
    /// With `are_all`, the rows are the whole table, so a plugin that they lack is gone.
    pub(super) fn apply(&self, rows: Vec<PluginRow>, are_all: bool) {
        let mut loads = Vec::new();
        let mut has_recovered = false;
        self.publish(|index| {
            has_recovered = matches!(index.first_read, FirstRead::Failed(_));
            index.first_read = FirstRead::Done;
            let mut changes = Changes::new();
            if are_all {
                changes.extend(index.entries.keys().map(|key| (key.clone(), None)));
            }
            for row in rows {
                let key = PluginKey { level: Level(row.level.clone()), name: row.name.to_lowercase() };
                let old = index.get(&key);
                let new = self.entry(row, old);
                if let Some(new) = &new
                    && let Some(content) = &new.content
                    && new.is_loading()
                    && old.is_none_or(|old| old.content != new.content)
                {
                    loads.push((key.clone(), content.clone()));
                }
                let is_same = match (old, &new) {
                    (Some(old), Some(new)) => {
                        (&old.name, &old.content, &old.sidecar, old.is_tenants)
                            == (&new.name, &new.content, &new.sidecar, new.is_tenants)
                    }
                    (old, new) => old.is_none() && new.is_none(),
                };
                _ = if is_same { changes.remove(&key) } else { changes.insert(key, new) };
            }
            changes
        });
        if has_recovered {
            self.0.context.invalidate(None);
        }
        for (key, content) in loads {
            tokio::spawn(load(Arc::downgrade(&self.0), key, content));
        }
    }

    fn entry(&self, row: PluginRow, old: Option<&Entry>) -> Option<Entry> {
        let PluginRow { level, name, content, settings, is_tenants, .. } = row;
        let code = |component| LastGood { component, failure: None };
        let (code, state) = match (&content, old) {
            (None, _) if settings.is_none() => return None,
            (None, _) => (code(None), LoadState::Done),
            (_, Some(old)) if old.content == content => (old.code.clone(), old.state),
            (Some(content), _) => match self.known(content) {
                Some(component) => (code(Some(component)), LoadState::Done),
                None => (code(old.and_then(|old| old.code.component.clone())), LoadState::Loading),
            },
        };
        let origin = format!("the plugin '{name}' that is stored for {level}");
        let withdrawn = |why| {
            Diagnostic::error(&origin, format!("its settings, {why} Until they are mended, it is withdrawn."))
                .about(&name)
        };
        let sidecar = settings.map(|text| sidecar::parse(&text).map_err(withdrawn));
        Some(Entry { name, origin, sidecar, content, is_tenants, code, state })
    }

    /// The component, if it is loaded already and needs no signature, which can only be checked against the bytes.
    fn known(&self, content: &StoredComponent) -> Option<ComponentHandle> {
        self.0.context.sandbox.known(content.digest).filter(|_| self.0.context.signers.is_none())?.ok()
    }

    fn publish(&self, make: impl FnOnce(&mut Index) -> Changes) {
        let mut stale = HashSet::new();
        self.0.index.send_modify(|index| {
            let changes = make(index);
            self.retire(index, &changes);
            for (key, entry) in changes {
                stale.insert(key.level.clone());
                index.set(key, entry);
            }
            // Catalogs must be invalid before the tasks that wait for the index go on and ask for one.
            if let Some(registry) = self.0.context.registry().filter(|_| !stale.is_empty()) {
                if stale.contains(&Level::EVERYONE) {
                    registry.invalidate();
                } else {
                    registry.invalidate_where(|scope| {
                        Level::visible_to(scope).iter().any(|it| stale.contains(it))
                    });
                }
            }
        });
    }

    /// Drops the idle instances whose code or settings are about to change.
    fn retire(&self, index: &Index, changes: &Changes) {
        fn in_use(entry: Option<&Entry>) -> impl PartialEq {
            (entry.and_then(|it| it.code.component.as_ref()), entry.and_then(|it| it.sidecar.as_ref()))
        }
        let changed = changes.iter().filter(|(key, new)| in_use(index.get(key)) != in_use(new.as_ref()));
        overrides::retire(&self.0.context.sandbox, &changed.map(|(key, _)| key.clone()).collect(), |keys| {
            keys.iter().rposition(|key| index.get(key).is_some_and(|it| it.code.component.is_some()))
        });
    }

    /// Changes an entry. Returns false, and changes nothing, if the entry no longer has this content.
    fn update(&self, key: &PluginKey, content: &StoredComponent, change: impl FnOnce(&mut Entry)) -> bool {
        let mut is_wanted = false;
        self.publish(|index| {
            let entry = index.get(key).filter(|it| it.content.as_ref() == Some(content));
            let Some(mut entry) = entry.cloned() else { return Changes::new() };
            is_wanted = true;
            change(&mut entry);
            if let Some(error) = entry.load_error().filter(|_| self.0.is_watched) {
                log_diagnostic(&error);
            }
            Changes::from([(key.clone(), Some(entry))])
        });
        is_wanted
    }

    async fn fetch_and_load(
        &self,
        name: &str,
        content: &StoredComponent,
    ) -> Result<ComponentHandle, LoadError> {
        let _permit = self.0.fetching[usize::from(content.size >= LARGE_COMPONENT)].acquire().await;
        if let Some(component) = self.known(content) {
            return Ok(component);
        }
        let wasm = self.0.store.component(content.digest).await.map_err(LoadError::Fetch)?;
        let how_to_sign = "Then store it anew, with its signature.";
        let (plugin, component) = self
            .load(name, wasm, content.signature.clone(), how_to_sign)
            .await
            .map_err(LoadError::Refused)?;
        if plugin.digest() != content.digest {
            return Err(LoadError::Refused(Error::tool(
                "the database has other bytes than were stored. Delete it wherever it is stored, and store it anew.",
            )));
        }
        Ok(component)
    }
}

/// Tries to load a plugin's content until that succeeds, fails for good, or the plugin has other content.
async fn load(weak: Weak<StoredState>, key: PluginKey, content: StoredComponent) -> Option<()> {
    loop {
        let stored = Stored(weak.upgrade()?);
        let outcome = {
            let mut loading = pin!(stored.fetch_and_load(&key.name, &content));
            match timeout(OLD_CODE_GRACE, &mut loading).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    stored.update(&key, &content, |entry| {
                        if entry.is_loading() {
                            entry.state = LoadState::Overdue;
                        }
                    });
                    loading.await
                }
            }
        };
        let (loaded, retry) = match outcome {
            Ok(component) => (Ok(component), None),
            Err(LoadError::Fetch(error)) => {
                (Err(Failure { why: error.to_string(), is_transient: true }), Some(RETRY_FETCH))
            }
            Err(LoadError::Refused(error)) => {
                (Err(error.to_string().into()), is_worth_retrying(&error).then_some(RETRY_LOAD))
            }
        };
        let is_wanted = stored.update(&key, &content, |entry| {
            entry.code.record(loaded);
            entry.state = LoadState::Done;
        });
        drop(stored);
        sleep(retry.filter(|_| is_wanted)?).await;
    }
}

/// Whether a refusal may have been caused by the machine, and not by the plugin.
fn is_worth_retrying(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Busy | ErrorKind::Internal | ErrorKind::Timeout)
}
