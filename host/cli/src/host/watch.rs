//! Watches the file of --config while a host runs.

use std::path::PathBuf;
use std::time::Duration;

use toolcell::QuotaTable;
use toolcell_delivery::Delivery;

use crate::config::Settings;

const SETTINGS_PERIOD: Duration = Duration::from_secs(1);

/// Applies new quotas and a new delivery policy. Other settings need a restart, since they size what already exists.
pub(super) async fn watch_settings(
    path: PathBuf,
    defaults: Settings,
    first: Settings,
    quotas: QuotaTable,
    delivery: Option<Delivery>,
) -> Option<()> {
    let mut applied = Ok(first.clone());
    let mut latest = Ok(first.clone());
    loop {
        tokio::time::sleep(SETTINGS_PERIOD).await;
        let path = path.clone();
        let defaults = defaults.clone();
        let read = tokio::task::spawn_blocking(move || defaults.with_file(&path)).await.ok()?;
        // Apply only what two reads in a row agree on: a file being written is briefly empty, which would lift quotas.
        if std::mem::replace(&mut latest, read) != latest || latest == applied {
            continue;
        }
        applied.clone_from(&latest);
        match latest.clone() {
            Ok(new) => {
                new.quotas.apply(&quotas);
                if let Some(delivery) = &delivery {
                    delivery.set_policy(new.delivery.clone());
                }
                tracing::info!("the quotas were read anew, and the delivery policy");
                let Settings { quotas, delivery, .. } = first.clone();
                if (Settings { quotas, delivery, ..new }) != first {
                    tracing::warn!("other settings have changed too, and take effect at the next start");
                }
            }
            Err(why) => tracing::error!("{why} The last good settings stay in use."),
        }
    }
}
