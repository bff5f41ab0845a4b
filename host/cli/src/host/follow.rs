//! Follows the file of --config while a host runs.

use std::path::PathBuf;
use std::time::Duration;

use crate::config::Settings;
use toolcell::QuotaTable;
use toolcell_delivery::Delivery;

const SETTINGS_PERIOD: Duration = Duration::from_secs(1);

/// Takes up new quotas and a new delivery policy. The other settings size things that exist by then.
pub(super) async fn follow_settings(
    path: PathBuf,
    defaults: Settings,
    first: Settings,
    quotas: QuotaTable,
    delivery: Option<Delivery>,
) -> Option<()> {
    let (mut applied, mut latest) = (Ok(first.clone()), Ok(first.clone()));
    loop {
        tokio::time::sleep(SETTINGS_PERIOD).await;
        let (path, defaults) = (path.clone(), defaults.clone());
        let read = tokio::task::spawn_blocking(move || defaults.with_file(&path)).await.ok()?;
        // A file that is being written is empty for a moment, which must not lift the quotas.
        if std::mem::replace(&mut latest, read) != latest || latest == applied {
            continue;
        }
        applied.clone_from(&latest);
        match latest.clone() {
            Ok(new) => {
                quotas.set(new.quota, new.tenant_quotas.clone());
                delivery.iter().for_each(|it| it.set_policy(new.delivery.clone()));
                tracing::info!("the quotas were read anew, and the delivery policy");
                let Settings { quota, tenant_quotas, delivery, .. } = first.clone();
                if (Settings { quota, tenant_quotas, delivery, ..new }) != first {
                    tracing::warn!("other settings have changed too, and take effect at the next start");
                }
            }
            Err(why) => tracing::error!("{why} The last good settings stay in use."),
        }
    }
}
