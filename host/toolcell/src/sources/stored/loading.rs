//! Takes changes into the index, and loads their code.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::{sleep, timeout};
use toolcell_catalog::internal::{PluginLevel, PluginRow, RegistryExt, StoredComponent};
use toolcell_catalog::{Error, ErrorKind, ScopeId};
use toolcell_sandbox::LARGE_COMPONENT;

use super::index::{Entry, Index, Place, Reading, State};
use super::{Shared, Stored};
use crate::config::sidecar;
use crate::offer::handles::ComponentHandle;
use crate::offer::log_diagnostic;

/// How long a small plugin's old code serves while its new one compiles. After that, calls wait.
const PATIENCE: Duration = Duration::from_millis(500);
const RETRY_FETCH: Duration = Duration::from_secs(1);
const RETRY_LOAD: Duration = Duration::from_secs(60);

type Changes = HashMap<Place, Option<Entry>>;

impl Stored {
    /// If the rows are `all` there is, whatever they lack is gone.
    pub(super) fn apply(&self, rows: Vec<PluginRow>, are_all: bool) {
        let (mut loads, mut has_recovered) = (Vec::new(), false);
        self.publish(|index| {
            has_recovered =
                matches!(std::mem::replace(&mut index.reading, Reading::Done), Reading::Failed(_));
            let mut changes = Changes::new();
            if are_all {
                changes.extend(index.places().map(|place| (place, None)));
            }
            for row in rows {
                let place = (row.reach.clone(), row.name.to_lowercase());
                let old = index.get(&place).map(Arc::as_ref);
                let new = self.entry(row, old);
                let is_new = |new: &&Entry| old.is_none_or(|old| old.content != new.content);
                if let Some(new) = new.as_ref().filter(is_new).filter(|it| !matches!(it.state, State::Live)) {
                    loads.extend(new.content.clone().map(|content| (place.clone(), content)));
                }
                let is_same = match (old, &new) {
                    (Some(old), Some(new)) => {
                        (&old.name, &old.content, &old.sidecar) == (&new.name, &new.content, &new.sidecar)
                    }
                    (old, new) => old.is_none() && new.is_none(),
                };
                _ = if is_same { changes.remove(&place) } else { changes.insert(place, new) };
            }
            changes
        });
        if has_recovered {
            self.0.base.invalidate(None);
        }
        loads
            .into_iter()
            .for_each(|(place, content)| _ = tokio::spawn(load(Arc::downgrade(&self.0), place, content)));
    }

    fn entry(&self, row: PluginRow, old: Option<&Entry>) -> Option<Entry> {
        let PluginRow { reach, name, content, settings, .. } = row;
        let (component, state) = match (&content, old) {
            (None, _) => settings.as_ref().map(|_| (None, State::Live))?,
            (_, Some(old)) if old.content == content => (old.component.clone(), old.state.clone()),
            (Some(content), _) => match self.known(content) {
                Some(component) => (Some(component), State::Live),
                None => (old.and_then(|it| it.component.clone()), State::Loading { is_overdue: false }),
            },
        };
        let (origin, sidecar) = (origin(&reach, &name), settings.as_deref().map(sidecar::parse));
        Some(Entry { name, origin, sidecar, content, component, state })
    }

    /// A signature can only be checked against the bytes.
    fn known(&self, content: &StoredComponent) -> Option<ComponentHandle> {
        self.0.base.sandbox.known(content.digest).filter(|_| self.0.base.signers.is_none())?.ok()
    }

    fn publish(&self, make: impl FnOnce(&mut Index) -> Changes) {
        let mut stale = HashSet::new();
        self.0.index.send_modify(|index| {
            let changes = make(index);
            self.retire(index, &changes);
            for (place, entry) in changes {
                stale.insert(place.0.clone());
                index.set(place, entry);
            }
            // Before those who wait for the index go on, and ask for a catalog.
            if let Some(registry) = self.0.base.registry().filter(|_| !stale.is_empty()) {
                match stale.contains(&PluginLevel::Everyone) {
                    true => registry.invalidate(),
                    false => registry
                        .invalidate_where(|it| PluginLevel::around(it).iter().any(|it| stale.contains(it))),
                }
            }
        });
    }

    /// Drops the idle instances whose code or settings are about to change.
    fn retire(&self, index: &Index, changes: &Changes) {
        fn served(entry: Option<&Entry>) -> impl PartialEq {
            (entry.and_then(|it| it.component.as_ref()), entry.and_then(|it| it.sidecar.as_ref()))
        }
        let differs = |(place, new): &(&Place, &Option<Entry>)| {
            served(index.get(place).map(Arc::as_ref)) != served(new.as_ref())
        };
        let changed: HashSet<_> = changes.iter().filter(differs).map(|(place, _)| place).collect();
        let goes = |scope: &ScopeId, plugin: &str| {
            // The nearest level that has changed or has code decides.
            let mut places =
                PluginLevel::around(scope).into_iter().rev().map(|reach| (reach, plugin.to_lowercase()));
            let has_code = |place: &Place| index.get(place).is_some_and(|it| it.component.is_some());
            places.find(|it| changed.contains(it) || has_code(it)).is_some_and(|it| changed.contains(&it))
        };
        if !changed.is_empty() {
            self.0.base.sandbox.retire(goes);
        }
    }

    /// False if the place wants other content by now.
    fn update(&self, place: &Place, content: &StoredComponent, change: impl FnOnce(&mut Entry)) -> bool {
        let mut is_wanted = false;
        self.publish(|index| {
            let entry = index.get(place).filter(|it| it.content.as_ref() == Some(content));
            let Some(mut entry) = entry.map(|it| Entry::clone(it)) else { return Changes::new() };
            is_wanted = true;
            change(&mut entry);
            entry.load_fault().iter().filter(|_| self.0.is_watched).for_each(log_diagnostic);
            Changes::from([(place.clone(), Some(entry))])
        });
        is_wanted
    }

    async fn fetch_and_load(&self, name: &str, content: &StoredComponent) -> Result<ComponentHandle, State> {
        let _turn = self.0.fetching[usize::from(content.size >= LARGE_COMPONENT)].acquire().await;
        if let Some(component) = self.known(content) {
            return Ok(component);
        }
        let wasm = self.0.shelf.component(content.digest).await.map_err(State::Unfetched)?;
        let how_to_sign = "Then store it anew, with its signature.";
        let (plugin, component) =
            self.load(name, wasm, content.signature.clone(), how_to_sign).await.map_err(State::Refused)?;
        match plugin.digest() == content.digest {
            true => Ok(component),
            false => Err(State::Refused(Error::tool(
                "the database has other bytes than were stored. Delete it wherever it is stored, and store it anew.",
            ))),
        }
    }
}

/// Goes on until it has loaded, cannot be loaded, or is no longer wanted.
async fn load(shared: Weak<Shared>, place: Place, content: StoredComponent) -> Option<()> {
    loop {
        let stored = Stored(shared.upgrade()?);
        let outcome = {
            let mut loading = pin!(stored.fetch_and_load(&place.1, &content));
            match timeout(PATIENCE, &mut loading).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    stored.update(&place, &content, |entry| {
                        if let State::Loading { is_overdue } = &mut entry.state {
                            *is_overdue = true;
                        }
                    });
                    loading.await
                }
            }
        };
        let retry = match &outcome {
            Err(State::Unfetched(_)) => Some(RETRY_FETCH),
            Err(State::Refused(why)) if may_pass(why) => Some(RETRY_LOAD),
            _ => None,
        };
        let is_wanted = stored.update(&place, &content, |entry| match outcome {
            Ok(component) => (entry.component, entry.state) = (Some(component), State::Live),
            Err(state) => entry.state = state,
        });
        drop(stored);
        sleep(retry.filter(|_| is_wanted)?).await;
    }
}

/// Whether the machine may have been at fault, and not the plugin.
fn may_pass(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Busy | ErrorKind::Internal | ErrorKind::Timeout)
}

fn origin(reach: &PluginLevel, name: &str) -> String {
    format!("the plugin '{name}' that is stored for {reach}")
}
