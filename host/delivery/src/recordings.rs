//! Keeps the recordings of failed calls in the database, encrypted under the key for credentials.

use std::time::Duration;

use easy_ext::ext;
use toolcell::{Audit, CallRecord, Error, ErrorKind, Recording, Result, ScopeId};
use toolcell_store::internal::{HealthExt, RecordingsExt as _};

use crate::Delivery;

const MAX_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

struct RecordingLog {
    delivery: Delivery,
    lifetime: Duration,
}

/// Methods of [`Delivery`] for the server and the command.
#[ext(RecordingsExt)]
pub impl Delivery {
    /// Returns an audit that stores recordings. They are kept for a week, or for `retention` if that is shorter.
    fn recording_log(&self, retention: Duration) -> impl Audit {
        RecordingLog { delivery: self.clone(), lifetime: retention.min(MAX_LIFETIME) }
    }

    /// Returns the text of a recording's file.
    async fn recording(&self, scope: &ScopeId, id: &str) -> Result<Vec<u8>> {
        // The turn comes after those of the recordings that are still being stored.
        let _turn = self.0.recording.semaphore(scope.tenant(), 1).acquire_owned().await;
        let is_an_id = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let sealed = if is_an_id { self.0.store.recording(scope, id).await? } else { None };
        let message = "this scope has no such recording. It may have expired, or made room for newer ones.";
        let sealed = sealed.ok_or_else(|| Error::new(ErrorKind::UnknownTool, message))?;
        self.0.key.open(&owner(scope, id), &sealed).await
    }
}

fn owner(scope: &ScopeId, id: &str) -> String {
    format!("recording {} {} {id}", scope.tenant(), scope.env())
}

impl Audit for RecordingLog {
    fn record(&self, record: &CallRecord) {
        if record.recording().is_none() {
            return;
        }
        // The tasks are bounded, since a recording counts against its tenant while it is in memory.
        let (delivery, record, lifetime) = (self.delivery.clone(), record.clone(), self.lifetime);
        self.delivery.0.tasks.spawn(async move {
            let recording = record.recording()?;
            let (tenant, env, id) =
                (record.scope().tenant().as_str(), record.scope().env().as_str(), recording.id());
            match store(&delivery, &record, recording, lifetime).await {
                Ok(()) => tracing::info!(
                    tenant,
                    env,
                    "a failed call was recorded. To repeat it: toolcell replay {id}"
                ),
                Err(error) => tracing::error!(tenant, env, "the recording {id} is lost: {error}"),
            }
            Some(())
        });
    }

    fn keeps_recordings(&self) -> bool {
        true
    }
}

async fn store(
    delivery: &Delivery,
    record: &CallRecord,
    recording: &Recording,
    lifetime: Duration,
) -> Result<()> {
    let (store, key) = (&delivery.0.store, &delivery.0.key);
    let _turn = delivery.0.recording.semaphore(record.scope().tenant(), 1).acquire_owned().await;
    store.unless_down(key.agree_with(store)).await?;
    let sealed = key.seal(&owner(record.scope(), recording.id()), &recording.to_text()).await?;
    store.put_recording(record, recording.id(), &sealed, lifetime).await
}
