//! Tells a client what a reload has changed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rmcp::model::ResourceUpdatedNotificationParam;
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, Peer, RoleServer};
use toolcell::{Catalog, Error, ErrorKind};
use toolcell_catalog::internal::Share;

use super::{protocol_error, resources, shapes};
use crate::caller::CallerScope;

pub(super) const MAX_SUBSCRIPTIONS: usize = 256;
const MAX_URI: usize = 2048;

/// The resources that a client follows.
pub(super) struct Subscriptions {
    uris: Mutex<BTreeSet<String>>,
    share: Mutex<Share>,
    has_begun: AtomicBool,
}

enum Change {
    Tools,
    Resources,
    /// The code of this resource's plugin has changed. The host cannot know when a resource's data changes.
    Resource(String),
}

impl Subscriptions {
    pub fn new(view: &CallerScope) -> Self {
        let share = view.budgets.sessions.share(view.tenant()).into();
        Self { uris: Mutex::default(), share, has_begun: AtomicBool::new(false) }
    }

    /// Returns true only once, however often a client says that it is initialised.
    pub fn begin(&self) -> bool {
        !self.has_begun.swap(true, Relaxed)
    }

    pub fn add(&self, uri: String) -> Result<(), ErrorData> {
        let mut uris = self.uris.lock();
        if uris.len() >= MAX_SUBSCRIPTIONS || uri.len() > MAX_URI {
            let message =
                format!("at most {MAX_SUBSCRIPTIONS} URIs of up to {MAX_URI} bytes can be followed");
            return Err(ErrorData::invalid_params(message, None));
        }
        if !self.share.lock().grow_to(size_of_all(uris.iter().chain([&uri]))) {
            let message = "this tenant's sessions follow too many URIs; end some, and try again";
            return Err(protocol_error(Error::new(ErrorKind::Busy, message)));
        }
        uris.insert(uri);
        Ok(())
    }

    pub fn remove(&self, uri: &str) {
        let mut uris = self.uris.lock();
        uris.remove(uri);
        self.share.lock().set(size_of_all(uris.iter()));
    }

    /// Waits for the next catalog, returns how it differs from `seen`, and stores it in `seen`.
    async fn next(&self, view: &CallerScope, seen: &mut Catalog) -> Vec<Change> {
        let new = view.narrow(view.scope.catalog_after(seen).await);
        let old = std::mem::replace(seen, new.clone());
        let listed = |catalog| (resources::fixed(catalog), resources::templates(catalog));
        let code = |catalog, uri| resources::find(catalog, uri).map(|(provider, _)| provider.digest());
        let uris = self.uris.lock();
        let updated =
            uris.iter().filter(|uri| code(&old, uri) != code(&new, uri)).cloned().map(Change::Resource);
        let lists = [
            (!shapes::have_same_tools(&old, &new), Change::Tools),
            (listed(&old) != listed(&new), Change::Resources),
        ];
        lists.into_iter().filter_map(|(differs, change)| differs.then_some(change)).chain(updated).collect()
    }
}

fn size_of_all<'a>(uris: impl Iterator<Item = &'a String>) -> usize {
    uris.map(|uri| 2 * size_of::<String>() + uri.len()).sum()
}

/// Sends change notifications to a client of the session-based revisions.
pub(super) async fn notify_session(
    view: CallerScope,
    subscriptions: Arc<Subscriptions>,
    peer: Peer<RoleServer>,
) {
    let mut seen = view.catalog_with(|_| true).await;
    while !peer.is_transport_closed() {
        for change in subscriptions.next(&view, &mut seen).await {
            // A client that has no stream open now may have one for the next change.
            let _ = match change {
                Change::Tools => peer.notify_tool_list_changed().await,
                Change::Resources => peer.notify_resource_list_changed().await,
                Change::Resource(uri) => {
                    peer.notify_resource_updated(ResourceUpdatedNotificationParam::new(uri)).await
                }
            };
        }
    }
}

/// Sends change notifications for `subscriptions/listen`, until the future is dropped.
pub(super) async fn notify_listener(
    view: &CallerScope,
    context: &SubscriptionContext,
) -> Result<(), ErrorData> {
    let subscriptions = Subscriptions::new(view);
    let sink = context.sink();
    let mut seen = view.catalog_with(|_| true).await;
    for uri in context.accepted().resource_subscriptions.iter().flatten() {
        subscriptions.add(uri.clone())?;
    }
    loop {
        for change in subscriptions.next(view, &mut seen).await {
            // The sink refuses what the client did not ask for.
            let _ = match change {
                Change::Tools => sink.notify_tool_list_changed().await,
                Change::Resources => sink.notify_resource_list_changed().await,
                Change::Resource(uri) => sink.notify_resource_updated(uri).await,
            };
        }
    }
}
