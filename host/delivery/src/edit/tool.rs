//! Checks a configured tool, with its connector's help.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use toolcell::{Limits, Result};
use toolcell_catalog::internal::text::parse_duration;
use toolcell_catalog::internal::{CatalogExt, Connector, ConnectorDescriptor};

use super::{Draft, Edit};
use crate::conform::{conform, normalize_word};
use crate::connector::{BoundConnector, body_types, connectors_view};
use crate::credentials::{self, Credentials, MASK};
use crate::errors::FieldErrors;
use crate::origin::Origin;
use crate::pointer::{insert, take};
use crate::record::{Prepared, Record};
use crate::{Kind, shapes, templates, tools};

const BODY_TYPE: &str = "/body/tool_body_type";
const MAX_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_CREDENTIAL: usize = 8 << 10;

impl Edit<'_> {
    /// Checks a tool's definition. `old` is the record that it replaces, with that record's credentials.
    pub(super) async fn check_tool(
        &self,
        draft: &mut Draft,
        old: Option<(&Record, &Credentials)>,
        errors: &mut FieldErrors,
    ) -> Result<()> {
        self.referent(Kind::DataSource, &draft.definition, "/data_source_id", errors);
        errors.note(
            "/timeout",
            parse_duration(draft.definition["timeout"].as_str().unwrap_or_default(), MAX_TIMEOUT),
        );
        templates::check(&self.catalog, &draft.definition, &["response_extractor"], &BTreeMap::new(), errors)
            .await?;
        check_schemas(&draft.definition, errors).await;
        let Some((connector, descriptor)) = self.connector_for(&mut draft.definition, errors).await? else {
            return Ok(());
        };

        let old = old.filter(|(old, _)| old.text(BODY_TYPE) == descriptor.body_type);
        let stored = old.map(|(_, credentials)| credentials);
        let are_kept = self.read_body(draft, &**connector, &descriptor, stored, errors);
        let view = connectors_view(&errors.valid_part_of(&draft.definition), draft.credentials.keys(), None);
        let bound = BoundConnector::new(connector, &view).with_credentials(&draft.credentials);
        if !errors.has_related("/intent") && !errors.has_related(BODY_TYPE) {
            errors.note_refusal("/body", bound.check(&self.catalog).await)?;
        }
        // Credentials kept from the old record cause no errors here, since the new body may have no use for them.
        if are_kept {
            for pointer in draft.credentials.keys() {
                errors.remove(&format!("/body{pointer}"));
            }
        }
        if errors.has_related("/body") || errors.has_related("/intent") {
            let endpoint =
                draft.definition["body"]["endpoint"].as_str().and_then(|it| Origin::of(it, &**connector));
            if let Some(origin) = endpoint.filter(|_| !errors.has_related("/body/endpoint")) {
                errors.note("/body/endpoint", self.check_origin(&origin, &draft.credentials));
            }
            return Ok(());
        }

        let prepared =
            bound.perform_in_background(&self.catalog, "prepare", &json!({}), Limits::default()).await;
        let Some::<Prepared>(prepared) = errors.note_refusal("/body", prepared)? else { return Ok(()) };
        let is_used = |pointer: &String| credentials::is_used(&prepared.auth, pointer);
        draft.credentials.retain(|pointer, _| !are_kept || is_used(pointer));
        let has_moved = old.is_some_and(|(old, _)| old.prepared.origin != prepared.origin);
        let has_new_identity = old.is_some_and(|(old, _)| old.prepared.identity != prepared.identity);
        for pointer in draft.credentials.keys() {
            if !is_used(pointer) {
                errors.add(format!("/body{pointer}"), "this body has no use for it; leave it out");
            } else if are_kept && has_moved {
                errors.add(
                    format!("/body{pointer}"),
                    "the tool's origin changes, so its credentials must be given again",
                );
            } else if are_kept && has_new_identity {
                errors.add(
                    format!("/body{pointer}"),
                    "the server's pinned key changes, so the tool's credentials must be given again",
                );
            }
        }
        draft.prepared = prepared;
        self.check_prepared(draft, &**connector, errors);
        Ok(())
    }

    /// Brings a definition into the form in which it would be stored, without the other checks.
    pub(super) async fn normalize_tool(&self, draft: &mut Draft, errors: &mut FieldErrors) -> Result<()> {
        if let Some((connector, descriptor)) = self.connector_for(&mut draft.definition, errors).await? {
            self.read_body(draft, &**connector, &descriptor, None, errors);
            credentials::pointers(descriptor.body.as_json(), "/body").iter().for_each(|it| errors.remove(it));
        }
        Ok(())
    }

    async fn connector_for(
        &self,
        tool: &mut Value,
        errors: &mut FieldErrors,
    ) -> Result<Option<(&Arc<dyn Connector>, Arc<ConnectorDescriptor>)>> {
        let Some(given) = tool.pointer(BODY_TYPE).and_then(Value::as_str) else { return Ok(None) };
        let Some(connector) =
            self.catalog.connector(given).or_else(|| self.catalog.connector(&normalize_word(given)))
        else {
            let known = body_types(&self.catalog).into_iter().collect::<Vec<_>>().join(", ");
            errors.add(BODY_TYPE, format!("there is no such body type; use one of {known}"));
            return Ok(None);
        };
        let descriptor = connector.descriptor().await?;
        insert(tool, BODY_TYPE, descriptor.body_type.as_str().into());
        if !errors.has_related("/intent")
            && !descriptor.intents.iter().any(|intent| tool["intent"] == *intent)
        {
            let (intent, served) = (&tool["intent"], descriptor.intents.join(", "));
            errors.add(
                BODY_TYPE,
                format!(
                    "`{}` does not serve the intent {intent}; it serves [{served}]",
                    descriptor.body_type
                ),
            );
        }
        Ok(Some((connector, descriptor)))
    }

    /// Checks the body against its schema, and moves its credentials into the draft. Returns true if the body has none
    /// and the `stored` ones are kept. They are kept all or none, or a new key could be left with an old session token.
    fn read_body(
        &self,
        draft: &mut Draft,
        connector: &dyn Connector,
        descriptor: &ConnectorDescriptor,
        stored: Option<&Credentials>,
        errors: &mut FieldErrors,
    ) -> bool {
        let body = &mut draft.definition["body"];
        let pointers = credentials::pointers(descriptor.body.as_json(), "");
        let tag = take(body, "/tool_body_type");
        // This first pass is for the spelling of the keys, by which the credentials are found.
        crate::conform::respell(descriptor.body.as_json(), body, "/body", errors);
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
            // A plugin's credentials go into headers, where a line break has no place.
            let is_file = connector.is_native() && credentials::is_file(descriptor.body.as_json(), pointer);
            let credential = errors
                .note(&format!("/body{pointer}"), credential.and_then(|it| clean_credential(&it, is_file)));
            let credential = credential.unwrap_or_else(|| MASK.to_owned());
            if insert(body, pointer, credential.as_str().into()) {
                draft.credentials.insert(pointer.clone(), credential);
            }
        }
        conform(&descriptor.body, body, "/body", errors);
        pointers.iter().for_each(|pointer| drop(take(body, pointer)));
        if let (Some(tag), Value::Object(body)) = (tag, body) {
            body.shift_insert(0, "tool_body_type".to_owned(), tag);
        }
        kept.is_some()
    }

    fn check_prepared(
        &self,
        Draft { definition, prepared, credentials }: &Draft,
        connector: &dyn Connector,
        errors: &mut FieldErrors,
    ) {
        if prepared.auth["as"] == credentials::LOGIN && !connector.is_native() {
            errors.add("/body", "its authentication is of an unknown kind");
        }
        if !errors.has_related("/body") {
            let assembled = credentials::assemble(&prepared.auth, credentials);
            errors.note("/body", assembled.map_err(|why| format!("its authentication {why}")));
        }
        if errors.is_empty() {
            errors.note("/body", tools::definition(definition, prepared).map_err(|error| error.to_string()));
        }
        let Some(origin) = &prepared.origin else { return };
        let body = &definition["body"];
        let blamed = ["endpoint", "url", "host"]
            .iter()
            .find(|key| body.get(key).is_some())
            .unwrap_or(&"tool_body_type");
        let wants_database = prepared.auth["as"] == credentials::DATABASE;
        let verdict = match Origin::of(origin, connector).filter(|it| it.is_database() == wants_database) {
            None if wants_database => {
                Err("it must be an address such as postgres://db.example.com:5432/shop".to_owned())
            }
            None => Err("it must be an http or https address, with no user or password".to_owned()),
            origin if body["endpoint"].as_str().is_some_and(|it| Origin::of(it, connector) != origin) => {
                Err("the connector asks for another origin than this".to_owned())
            }
            Some(origin) => self.check_origin(&origin, credentials),
        };
        errors.note(&format!("/body/{blamed}"), verdict);
    }

    fn check_origin(&self, origin: &Origin, credentials: &Credentials) -> Result<(), String> {
        if !credentials.is_empty() && !origin.can_carry_credentials() {
            return Err(
                "credentials are sent only over HTTPS, or to this machine. Use an https address.".to_owned()
            );
        }
        origin.check(&origin.applicable(self.scoped.delivery.allowed_hosts(self.catalog.scope().tenant())))
    }
}

fn clean_credential(text: &str, is_file: bool) -> Result<String, String> {
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err("it is empty".to_owned()),
        MASK => Err("that is a mask. Give the credential itself.".to_owned()),
        text if is_file && text.len() > MAX_CREDENTIAL => Err("it must have at most 8 KiB".to_owned()),
        text if is_file => Ok(text.replace("\r\n", "\n")),
        text if text.contains(char::is_control) || text.len() > MAX_CREDENTIAL => {
            Err("it must be one line of at most 8 KiB".to_owned())
        }
        text => Ok(text.to_owned()),
    }
}

async fn check_schemas(tool: &Value, errors: &mut FieldErrors) {
    if let Some(schema) = tool.pointer("/response_extractor/output_schema") {
        errors.note("/response_extractor/output_schema", shapes::compile(schema).await);
    }
    if let Some(parameters) = tool.get("parameters") {
        let alone = json!({"parameters": parameters});
        let check =
            move || tools::definition(&alone, &Prepared::default()).map(drop).map_err(|it| it.to_string());
        errors.note(
            "/parameters",
            tokio::task::spawn_blocking(check).await.unwrap_or_else(|it| Err(it.to_string())),
        );
    }
}
