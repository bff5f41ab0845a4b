//! Maps events to updates, and applies those to the rows that they are about.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolcell::{Catalog, Digest, Error, ErrorKind, Result, Schema};
use toolcell_catalog::internal::SchemaExt;
use toolcell_catalog::internal::json::canonical;
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_store::internal::MessagesExt;

use super::RunStats;
use super::retry::with_retries;
use crate::errors::{ATTEMPTS, contended};
use crate::message::{Message, Update, normalize_id, text_of};
use crate::record::Record;
use crate::templates::{self, Rendering};
use crate::{Scoped, shapes, time};

const EVENTS_AT_ONCE: usize = 250;
const ROWS_AT_ONCE: u16 = 500;
/// When this many events in a row each break the renderer's limits, the template is to blame and the run fails.
const MAX_CRASHES: usize = 10;

pub(super) struct Mapping<'a> {
    scoped: &'a Scoped,
    catalog: &'a Catalog,
    senders: HashSet<&'a str>,
    /// The Liquid source that maps an event to an update, followed by that for its history entry, if there is one.
    sources: Vec<String>,
    sources_digest: Digest,
    schema: Option<Schema>,
    now: i64,
}

/// What an update did. If it matches several rows, the greatest of their outcomes counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum UpdateOutcome {
    Missed,
    Unchanged,
    Updated,
}

/// An updater's `events_output_schema`, made to check one event at a time.
pub(crate) async fn events_schema(updater: &Value) -> Result<Option<Schema>, String> {
    let Some(mut schema) = updater["events_output_schema"].as_object().cloned() else { return Ok(None) };
    let whole = &updater["events_output_schema"];
    let referred = whole["items"]["$ref"].as_str().and_then(|it| whole.pointer(it.strip_prefix('#')?));
    let items = referred.unwrap_or(&whole["items"]);
    let requires_id = items["required"].as_array().is_some_and(|keys| keys.contains(&"external_id".into()));
    if whole["type"] != "array" || items["type"] != "object" || !requires_id {
        return Err(
            r#"it must be like {"type": "array", "items": {"type": "object", "required": ["external_id"]}}"#
                .to_owned(),
        );
    }
    schema.retain(|key, _| !["minItems", "maxItems"].contains(&key.as_str()));
    shapes::compile(&schema.into()).await.map(Some)
}

impl<'a> Mapping<'a> {
    pub async fn new(
        scoped: &'a Scoped,
        catalog: &'a Catalog,
        updater: &'a Record,
        ready_made: &BTreeMap<String, String>,
        now: i64,
    ) -> Result<Self> {
        let given =
            ["message_config", "action_log_config"].into_iter().filter_map(|key| updater.definition.get(key));
        let sources: Result<Vec<_>, _> =
            given.map(|template| templates::source(template, "event", ready_made)).collect();
        let sources = sources
            .map_err(|(_, why)| Error::tool(format!("its connector no longer has a template: {why}")))?;
        let schema = events_schema(&updater.definition).await.map_err(Error::tool)?;
        let sources_digest = Digest::of(json!(sources).to_string());
        Ok(Self {
            scoped,
            catalog,
            senders: updater.senders().collect(),
            sources,
            sources_digest,
            schema,
            now,
        })
    }

    pub async fn process(&self, events: &[Box<RawValue>], stats: &mut RunStats) -> Result<()> {
        for events in events.chunks(EVENTS_AT_ONCE) {
            let mut updates = Vec::new();
            let mut skipped = 0;
            let mut malformed = 0;
            for (event, rendered) in events.iter().zip(self.render(events).await?) {
                match self.update(event, rendered) {
                    Ok(Some(update)) => updates.push(update),
                    Ok(None) => skipped += 1,
                    Err(why) => {
                        malformed += 1;
                        stats.first_malformed.get_or_insert_with(|| one_line(&clip(&why, 500)));
                    }
                }
            }
            for outcome in self.apply(&updates).await? {
                *match outcome {
                    UpdateOutcome::Missed => &mut stats.missed,
                    UpdateOutcome::Unchanged => &mut stats.unchanged,
                    UpdateOutcome::Updated => &mut stats.updated,
                } += 1;
            }
            stats.events += events.len() as u64;
            stats.skipped += skipped;
            stats.malformed += malformed;
        }
        Ok(())
    }

    /// Renders the events. If together they break a limit, they are rendered one by one, so that only the bad ones
    /// fail.
    async fn render(&self, events: &[Box<RawValue>]) -> Result<Vec<Vec<Rendering>>> {
        let attempt = async |events| {
            use ErrorKind::{Fuel, InvalidArguments, Memory, Output, Tool, Trap};
            match with_retries(|| templates::render_events(self.catalog, &self.sources, events, self.now))
                .await
            {
                Err(error)
                    if matches!(error.kind(), Fuel | InvalidArguments | Memory | Output | Tool | Trap) =>
                {
                    Ok(Err(error))
                }
                outcome => outcome.map(Ok),
            }
        };
        if let Ok(all) = attempt(events).await? {
            return Ok(all);
        }
        let mut all = Vec::new();
        let mut crashes = 0;
        for event in events.chunks(1) {
            let outcome = attempt(event).await?;
            crashes = if outcome.is_ok() { 0 } else { crashes + 1 };
            match outcome {
                Ok(rendered) => all.extend(rendered),
                Err(error) if crashes < MAX_CRASHES => all.push(vec![Err(error.to_string())]),
                Err(error) => {
                    return Err(Error::tool(format!("its templates fail for event after event: {error}")));
                }
            }
        }
        Ok(all)
    }

    /// Makes an update from an event's renderings. Returns `None` if the template mapped the event to nothing.
    fn update(&self, event: &RawValue, rendered: Vec<Rendering>) -> Result<Option<Update>, String> {
        let mut rendered = rendered.into_iter();
        let mapped = rendered
            .next()
            .transpose()
            .map_err(|why| format!("message_config failed: {why}"))?
            .unwrap_or_default();
        if mapped.is_null() {
            return Ok(None);
        }
        let changes = mapped.as_object().cloned().ok_or("message_config must give an object")?;
        let external_id =
            Some(&mapped["external_id"]).filter(|id| id.is_string() || id.is_number()).and_then(text_of);
        let external_id = external_id.ok_or_else(|| {
            let cause =
                mapped["error"].as_str().map(|it| format!(", but the error: {it}")).unwrap_or_default();
            format!("message_config gave no `external_id`{cause}")
        })?;
        if mapped["status"].is_object() || mapped["status"].is_array() {
            return Err("message_config gave a `status` that is no word".to_owned());
        }
        shapes::check_small(&mapped).map_err(|why| format!("what message_config gave is refused: {why}"))?;
        if let Some((pointer, why)) =
            self.schema.as_ref().and_then(|schema| schema.violations(&json!([mapped])).pop())
        {
            return Err(format!("it does not fit events_output_schema at '{pointer}': {why}"));
        }
        // A failure to render the history entry does not fail the update, whose status matters more.
        let entry =
            match rendered.next().map(|entry| entry.and_then(|it| shapes::check_small(&it).map(|()| it))) {
                None | Some(Ok(Value::Null)) => mapped,
                Some(Ok(entry @ Value::Object(_))) => entry,
                Some(Ok(other)) => json!({"entry": other}),
                Some(Err(why)) => json!({"error": format!("action_log_config failed: {}", clip(&why, 300))}),
            };
        let event = canonical(event.get());
        let identity = Digest::of(format!("{}{event}", self.sources_digest)).to_string()[..16].to_owned();
        Ok(Some(Update { external_id: normalize_id(&external_id), changes, entry, identity }))
    }

    /// Applies updates to their rows. After a conflict the batch is read again, which is harmless for rows already
    /// written.
    async fn apply(&self, updates: &[Update]) -> Result<Vec<UpdateOutcome>> {
        let store = self.scoped.store();
        let scope = self.scoped.scope.id();
        let now = time::now();
        let mut by_id = HashMap::<&str, Vec<usize>>::new();
        for (index, update) in updates.iter().enumerate() {
            by_id.entry(&update.external_id).or_default().push(index);
        }
        let ids: Vec<_> = by_id.keys().copied().collect();
        let mut outcomes = vec![UpdateOutcome::Missed; updates.len()];
        let (mut after, mut conflicts) = (0, 0);
        while conflicts < ATTEMPTS {
            let rows = store.messages_known_as(scope, &ids, after, ROWS_AT_ONCE).await?;
            let last = rows.last().map_or(after, |row| row.position);
            let is_full = rows.len() == usize::from(ROWS_AT_ONCE);
            let mut changed = Vec::new();
            for row in rows.into_iter().filter(|row| self.senders.contains(row.tool.as_str())) {
                let mut message = Message::read(row)?;
                let mut is_changed = false;
                let matching = message.content.external_id.as_deref().and_then(|id| by_id.get(id));
                for &index in matching.into_iter().flatten() {
                    let has_changed = message.apply_update(&updates[index], now);
                    outcomes[index] = outcomes[index].max(if has_changed {
                        UpdateOutcome::Updated
                    } else {
                        UpdateOutcome::Unchanged
                    });
                    is_changed |= has_changed;
                }
                if is_changed {
                    changed.push(message.to_row());
                }
            }
            if !changed.is_empty() && store.replace_messages(scope, &changed).await?.len() < changed.len() {
                conflicts += 1;
            } else if is_full {
                after = last;
            } else {
                return Ok(outcomes);
            }
        }
        Err(contended())
    }
}
