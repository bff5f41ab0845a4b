//! Checks a configured tool, with its connector's help.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use toolcell::{Limits, Result};
use toolcell_catalog::internal::text::parse_duration;
use toolcell_catalog::internal::{CatalogExt, Connector, ConnectorDescriptor};

use super::{Draft, Edit};
use crate::conform::{conform, plain};
use crate::credentials::{self, Credentials, MASK};
use crate::faults::{Faults, place, take};
use crate::line::{Line, Origin, connectors_view};
use crate::record::{Prepared, Record};
use crate::{Kind, shapes, templates, tools};

const BODY_TYPE: &str = "/body/tool_body_type";
const MAX_TIMEOUT: Duration = Duration::from_secs(300);

impl Edit<'_> {
    /// `old` is the record that it replaces, with its credentials.
    pub(super) async fn check_tool(
        &self,
        draft: &mut Draft,
        old: Option<(&Record, &Credentials)>,
        faults: &mut Faults,
    ) -> Result<()> {
        self.referent(Kind::DataSource, &draft.definition, "/data_source_id", faults);
        faults.note(
            "/timeout",
            parse_duration(draft.definition["timeout"].as_str().unwrap_or_default(), MAX_TIMEOUT),
        );
        templates::check(&self.catalog, &draft.definition, &["response_extractor"], &BTreeMap::new(), faults)
            .await?;
        check_schemas(&draft.definition, faults).await;
        let Some((connector, traits)) = self.connector_for(&mut draft.definition, faults).await? else {
            return Ok(());
        };

        let old = old.filter(|(old, _)| old.text(BODY_TYPE) == traits.body_type);
        let are_kept = self.read_body(draft, &traits, old.map(|(_, credentials)| credentials), faults);
        let view = connectors_view(&faults.sound_part_of(&draft.definition), draft.credentials.keys(), None);
        let line = Line::new(connector, &view);
        if !faults.touch("/intent") && !faults.touch(BODY_TYPE) {
            faults.note_refusal("/body", line.check(&self.catalog).await)?;
        }
        // The new body may have no use for them.
        draft
            .credentials
            .keys()
            .filter(|_| are_kept)
            .for_each(|pointer| faults.forgive(&format!("/body{pointer}")));
        if faults.touch("/body") || faults.touch("/intent") {
            let endpoint = draft.definition["body"]["endpoint"].as_str().and_then(Origin::of);
            if let Some(origin) = endpoint.filter(|_| !faults.touch("/body/endpoint")) {
                faults.note("/body/endpoint", self.check_origin(&origin, &draft.credentials));
            }
            return Ok(());
        }

        let prepared = line.perform_alone(&self.catalog, "prepare", &json!({}), Limits::default()).await;
        let Some::<Prepared>(prepared) = faults.note_refusal("/body", prepared)? else { return Ok(()) };
        let is_used = |pointer: &String| credentials::is_used(&prepared.auth, pointer);
        draft.credentials.retain(|pointer, _| !are_kept || is_used(pointer));
        let has_moved = old.is_some_and(|(old, _)| old.prepared.origin != prepared.origin);
        for pointer in draft.credentials.keys() {
            if !is_used(pointer) {
                faults.add(format!("/body{pointer}"), "this body has no use for it; leave it out");
            } else if are_kept && has_moved {
                faults.add(
                    format!("/body{pointer}"),
                    "the tool's origin changes, so its credentials must be given again",
                );
            }
        }
        draft.prepared = prepared;
        self.check_prepared(draft, faults);
        Ok(())
    }

    /// Only as much as makes the definition what would be stored.
    pub(super) async fn tidy_tool(&self, draft: &mut Draft, faults: &mut Faults) -> Result<()> {
        if let Some((_, traits)) = self.connector_for(&mut draft.definition, faults).await? {
            self.read_body(draft, &traits, None, faults);
            credentials::pointers(traits.body.as_json(), "/body").iter().for_each(|it| faults.forgive(it));
        }
        Ok(())
    }

    async fn connector_for(
        &self,
        tool: &mut Value,
        faults: &mut Faults,
    ) -> Result<Option<(&Arc<dyn Connector>, Arc<ConnectorDescriptor>)>> {
        let Some(given) = tool.pointer(BODY_TYPE).and_then(Value::as_str) else { return Ok(None) };
        let Some(connector) = self.catalog.connector(given).or_else(|| self.catalog.connector(&plain(given)))
        else {
            let known = crate::records::body_types(&self.catalog).into_iter().collect::<Vec<_>>().join(", ");
            faults.add(BODY_TYPE, format!("there is no such body type; use one of {known}"));
            return Ok(None);
        };
        let traits = connector.traits().await?;
        place(tool, BODY_TYPE, traits.body_type.as_str().into());
        if !faults.touch("/intent") && !traits.intents.iter().any(|intent| tool["intent"] == *intent) {
            let (intent, served) = (&tool["intent"], traits.intents.join(", "));
            faults.add(
                BODY_TYPE,
                format!("`{}` does not serve the intent {intent}; it serves [{served}]", traits.body_type),
            );
        }
        Ok(Some((connector, traits)))
    }

    /// Checks the body against its schema, and moves its credentials out. If it has none, the `stored` ones are
    /// kept, and the answer is true. They go together, or a new key could be left with an old session token.
    fn read_body(
        &self,
        draft: &mut Draft,
        traits: &ConnectorDescriptor,
        stored: Option<&Credentials>,
        faults: &mut Faults,
    ) -> bool {
        let (body, pointers) =
            (&mut draft.definition["body"], credentials::pointers(traits.body.as_json(), ""));
        let tag = take(body, "/tool_body_type");
        // This first pass is for the spelling of the keys, by which the credentials are found.
        crate::conform::respell(traits.body.as_json(), body, "/body", faults);
        let is_given = |pointer: &String| body.pointer(pointer).is_some_and(|it| it != MASK);
        let kept = stored.filter(|_| !pointers.iter().any(is_given));
        for pointer in &pointers {
            let credential = match (take(body, pointer), self.resolver) {
                _ if kept.is_some() => kept.and_then(|kept| kept.get(pointer)).cloned().map(Ok),
                (Some(Value::String(text)), _) => Some(Ok(text)),
                (Some(reference @ Value::Object(_)), Some(resolve)) => Some(resolve(&reference)),
                (given, _) => given.map(|_| Err("it must be text".to_owned())),
            };
            let Some(credential) = credential else { continue };
            let credential =
                faults.note(&format!("/body{pointer}"), credential.and_then(one_line_credential));
            let credential = credential.unwrap_or_else(|| MASK.to_owned());
            if place(body, pointer, credential.as_str().into()) {
                draft.credentials.insert(pointer.clone(), credential);
            }
        }
        conform(&traits.body, body, "/body", faults);
        pointers.iter().for_each(|pointer| drop(take(body, pointer)));
        if let (Some(tag), Value::Object(body)) = (tag, body) {
            body.shift_insert(0, "tool_body_type".to_owned(), tag);
        }
        kept.is_some()
    }

    fn check_prepared(&self, Draft { definition, prepared, credentials }: &Draft, faults: &mut Faults) {
        if !faults.touch("/body") {
            let assembled = credentials::assemble(&prepared.auth, credentials);
            faults.note("/body", assembled.map_err(|why| format!("its authentication {why}")));
        }
        if faults.is_empty() {
            faults.note("/body", tools::definition(definition, prepared).map_err(|error| error.to_string()));
        }
        let Some(origin) = &prepared.origin else { return };
        let body = &definition["body"];
        let blamed =
            ["endpoint", "url"].iter().find(|key| body.get(key).is_some()).unwrap_or(&"tool_body_type");
        let verdict = match Origin::of(origin) {
            None => Err("it must be an http or https address, with no user or password".to_owned()),
            origin if body["endpoint"].as_str().is_some_and(|it| Origin::of(it) != origin) => {
                Err("the connector asks for another origin than this".to_owned())
            }
            Some(origin) => self.check_origin(&origin, credentials),
        };
        faults.note(&format!("/body/{blamed}"), verdict);
    }

    fn check_origin(&self, origin: &Origin, credentials: &Credentials) -> Result<(), String> {
        if !credentials.is_empty() && !origin.can_carry_credentials() {
            return Err(
                "credentials are sent only over HTTPS, or to this machine. Use an https address.".to_owned()
            );
        }
        origin.check(&self.scoped.delivery.allowed_hosts(self.catalog.scope().tenant()))
    }
}

fn one_line_credential(text: String) -> Result<String, String> {
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err("it is empty".to_owned()),
        MASK => Err("that is a mask. Give the credential itself.".to_owned()),
        text if text.contains(char::is_control) || text.len() > 8 << 10 => {
            Err("it must be one line of at most 8 KiB".to_owned())
        }
        text => Ok(text.to_owned()),
    }
}

async fn check_schemas(tool: &Value, faults: &mut Faults) {
    if let Some(schema) = tool.pointer("/response_extractor/output_schema") {
        faults.note("/response_extractor/output_schema", shapes::compile(schema).await);
    }
    if let Some(parameters) = tool.get("parameters") {
        let alone = json!({"parameters": parameters});
        let check =
            move || tools::definition(&alone, &Prepared::default()).map(drop).map_err(|it| it.to_string());
        faults.note(
            "/parameters",
            tokio::task::spawn_blocking(check).await.unwrap_or_else(|it| Err(it.to_string())),
        );
    }
}
