//! Checks a status updater, and that tools stay fit for the updaters that use them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use toolcell::Result;
use toolcell_catalog::internal::ConnectorDescriptor;
use toolcell_catalog::internal::text::parse_duration;

use super::Edit;
use crate::conform::{conform, plain};
use crate::faults::{Faults, take};
use crate::line::{Line, connector_of, connectors_view};
use crate::record::Record;
use crate::updater::{Schedule, events_schema};
use crate::{Kind, templates};

const BODY_TYPE: &str = "/updater_body/updater_body_type";
const MAX_REACH: Duration = Duration::from_secs(90 * 24 * 3600);

impl Edit<'_> {
    pub(super) async fn check_updater(&self, updater: &mut Value, faults: &mut Faults) -> Result<()> {
        let text = |key: &str| updater[key].as_str().unwrap_or_default();
        let zone = faults.note("/timezone", Schedule::zone(text("timezone")));
        let schedule = Schedule::new(text("cron_expression"), zone.unwrap_or(jiff::tz::TimeZone::UTC));
        let least = self.scoped.delivery.policy().min_interval;
        faults.note("/cron_expression", schedule.and_then(|it| it.check(least)));
        for key in ["overlap", "max_age"] {
            faults.note(&format!("/{key}"), parse_duration(text(key), MAX_REACH));
        }
        for index in 0..updater["sender_tool_ids"].as_array().map_or(0, Vec::len).min(100) {
            let pointer = format!("/sender_tool_ids/{index}");
            if self
                .referent(Kind::ConfiguredTool, updater, &pointer, faults)
                .is_some_and(|tool| !tool.is_sender())
            {
                faults.add(pointer, "this tool sends no messages: its intent must be `sms` or `email`");
            }
        }
        faults.note("/events_output_schema", events_schema(updater).await);

        let poller = self.read_updater_body(updater, faults).await?;
        let ready_made =
            poller.as_ref().and_then(|(_, traits)| Some(traits.updater.as_ref()?.templates.clone()));
        let keys = ["message_config", "action_log_config"];
        templates::check(&self.catalog, updater, &keys, &ready_made.clone().unwrap_or_default(), faults)
            .await?;
        // Without its poller, nobody knows the ready-made names.
        for key in keys.iter().filter(|key| ready_made.is_none() && updater[key]["type"].is_string()) {
            faults.forgive(&format!("/{key}/type"));
        }
        if let Some((poller, traits)) = poller.filter(|_| !faults.touch(BODY_TYPE)) {
            let pointers = crate::credentials::pointers(traits.body.as_json(), "");
            let given = pointers.iter().filter(|it| crate::credentials::is_used(&poller.prepared.auth, it));
            let view = connectors_view(&poller.definition, given, Some(&faults.sound_part_of(updater)));
            let verdict = Line::new(connector_of(&self.catalog, poller)?, &view).check(&self.catalog).await;
            faults.note_refusal("/updater_body", verdict)?;
        }
        Ok(())
    }

    /// Checks the body against the schema of its poller, which it gives.
    pub(super) async fn read_updater_body(
        &self,
        updater: &mut Value,
        faults: &mut Faults,
    ) -> Result<Option<(&Record, Arc<ConnectorDescriptor>)>> {
        let Some(poller) = self.referent(Kind::ConfiguredTool, updater, "/updater_tool_id", faults) else {
            return Ok(None);
        };
        if poller.text("/intent") != "status_poller" {
            faults.add("/updater_tool_id", "this tool is no poller: its intent must be `status_poller`");
            return Ok(None);
        }
        let traits = connector_of(&self.catalog, poller)?.traits().await?;
        match (&traits.updater, updater.pointer(BODY_TYPE).and_then(Value::as_str)) {
            (None, _) => faults.add("/updater_tool_id", "this tool's connector serves no updaters"),
            (_, None) => {}
            (Some(served), Some(given)) if plain(given) != plain(&served.body_type) => {
                faults
                    .add(BODY_TYPE, format!("a `{}` poller takes `{}`", traits.body_type, served.body_type));
            }
            (Some(served), _) => {
                take(updater, BODY_TYPE);
                conform(&served.body, &mut updater["updater_body"], "/updater_body", faults);
                if let Value::Object(body) = &mut updater["updater_body"] {
                    body.shift_insert(0, "updater_body_type".to_owned(), served.body_type.as_str().into());
                }
            }
        }
        Ok(Some((poller, traits)))
    }

    /// Refuses the replacement of `old` if one of these updaters could not use it.
    pub fn check_users<'r>(
        &self,
        old: &Record,
        updaters: impl Iterator<Item = &'r Record>,
        faults: &mut Faults,
    ) {
        let Ok(new) = self.snapshot.get(Kind::ConfiguredTool, &old.id) else { return };
        for updater in updaters.filter(|it| it.refers_to(&old.id)) {
            let fixed: &[_] = match updater.text("/updater_tool_id") == old.id {
                true => &["/intent", "/body/tool_body_type"],
                false if new.is_sender() => &[],
                false => &["/intent"],
            };
            for pointer in fixed.iter().filter(|pointer| old.text(pointer) != new.text(pointer)) {
                let (name, id) = (updater.name(), &updater.id);
                faults.add(
                    *pointer,
                    format!("the status updater '{name}' ({id}) relies on it. Change that one first."),
                );
            }
        }
    }
}
