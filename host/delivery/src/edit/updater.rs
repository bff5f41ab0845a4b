//! Checks a status updater, and that tools stay fit for the updaters that use them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use toolcell::Result;
use toolcell_catalog::internal::ConnectorDescriptor;
use toolcell_catalog::internal::text::parse_duration;

use super::Edit;
use crate::conform::{conform, normalize_word};
use crate::connector::{BoundConnector, connector_of, connectors_view};
use crate::errors::FieldErrors;
use crate::pointer::take;
use crate::record::Record;
use crate::updater::{Schedule, events_schema};
use crate::{Kind, templates};

const BODY_TYPE: &str = "/updater_body/updater_body_type";
const MAX_LOOKBACK: Duration = Duration::from_secs(90 * 24 * 3600);

impl Edit<'_> {
    pub(super) async fn check_updater(&self, updater: &mut Value, errors: &mut FieldErrors) -> Result<()> {
        let text = |key: &str| updater[key].as_str().unwrap_or_default();
        let zone = errors.note("/timezone", Schedule::zone(text("timezone")));
        let schedule = Schedule::new(text("cron_expression"), zone.unwrap_or(jiff::tz::TimeZone::UTC));
        let least = self.scoped.delivery.policy().min_interval;
        errors.note("/cron_expression", schedule.and_then(|it| it.check(least)));
        for key in ["overlap", "max_age"] {
            errors.note(&format!("/{key}"), parse_duration(text(key), MAX_LOOKBACK));
        }
        for index in 0..updater["sender_tool_ids"].as_array().map_or(0, Vec::len).min(100) {
            let pointer = format!("/sender_tool_ids/{index}");
            if self
                .referent(Kind::ConfiguredTool, updater, &pointer, errors)
                .is_some_and(|tool| !tool.is_sender())
            {
                errors.add(
                    pointer,
                    "this tool sends no messages: its intent must be `sms`, `email` or `voice`",
                );
            }
        }
        errors.note("/events_output_schema", events_schema(updater).await);

        let poller = self.read_updater_body(updater, errors).await?;
        let ready_made =
            poller.as_ref().and_then(|(_, descriptor)| Some(descriptor.updater.as_ref()?.templates.clone()));
        let keys = ["message_config", "action_log_config"];
        templates::check(&self.catalog, updater, &keys, &ready_made.clone().unwrap_or_default(), errors)
            .await?;
        // The names of the ready-made templates come from the poller, so without one a template's type cannot be
        // checked.
        for key in keys.iter().filter(|key| ready_made.is_none() && updater[key]["type"].is_string()) {
            errors.remove(&format!("/{key}/type"));
        }
        if let Some((poller, descriptor)) = poller.filter(|_| !errors.has_related(BODY_TYPE)) {
            let pointers = crate::credentials::pointers(descriptor.body.as_json(), "");
            let given = pointers.iter().filter(|it| crate::credentials::is_used(&poller.prepared.auth, it));
            let view = connectors_view(&poller.definition, given, Some(&errors.valid_part_of(updater)));
            let verdict =
                BoundConnector::new(connector_of(&self.catalog, poller)?, &view).check(&self.catalog).await;
            errors.note_refusal("/updater_body", verdict)?;
        }
        Ok(())
    }

    /// Checks the updater's body against its poller's schema. Returns the poller and its connector's descriptor.
    pub(super) async fn read_updater_body(
        &self,
        updater: &mut Value,
        errors: &mut FieldErrors,
    ) -> Result<Option<(&Record, Arc<ConnectorDescriptor>)>> {
        let Some(poller) = self.referent(Kind::ConfiguredTool, updater, "/updater_tool_id", errors) else {
            return Ok(None);
        };
        if poller.text("/intent") != "status_poller" {
            errors.add("/updater_tool_id", "this tool is no poller: its intent must be `status_poller`");
            return Ok(None);
        }
        let descriptor = connector_of(&self.catalog, poller)?.descriptor().await?;
        match (&descriptor.updater, updater.pointer(BODY_TYPE).and_then(Value::as_str)) {
            (None, _) => errors.add("/updater_tool_id", "this tool's connector serves no updaters"),
            (_, None) => {}
            (Some(served), Some(given)) if normalize_word(given) != normalize_word(&served.body_type) => {
                errors.add(
                    BODY_TYPE,
                    format!("a `{}` poller takes `{}`", descriptor.body_type, served.body_type),
                );
            }
            (Some(served), _) => {
                take(updater, BODY_TYPE);
                conform(&served.body, &mut updater["updater_body"], "/updater_body", errors);
                if let Value::Object(body) = &mut updater["updater_body"] {
                    body.shift_insert(0, "updater_body_type".to_owned(), served.body_type.as_str().into());
                }
            }
        }
        Ok(Some((poller, descriptor)))
    }

    /// Refuses the replacement of `old` if one of these updaters could not use it.
    pub fn check_users<'r>(
        &self,
        old: &Record,
        updaters: impl Iterator<Item = &'r Record>,
        errors: &mut FieldErrors,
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
                errors.add(
                    *pointer,
                    format!("the status updater '{name}' ({id}) relies on it. Change that one first."),
                );
            }
        }
    }
}
