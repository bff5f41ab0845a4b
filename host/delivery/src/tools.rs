//! Configured tools as entries of a catalog.

use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolcell::{
    Approve, Arguments, BoxError, Call, CallOptions, Diagnostic, Error, ErrorKind, Hints, Limits, Listing,
    Output, Result, ScopeId, Tool, ToolId, ToolSource, async_trait,
};
use toolcell_catalog::internal::{
    ApproveExt, CatalogExt, Definition, DiagnosticExt, Handler, ListingExt, ToolExt,
};
use toolcell_store::internal::HealthExt;

use crate::connector::{BoundConnector, with_timeout};
use crate::idempotency::IDEMPOTENCY_KEY;
use crate::record::{Prepared, Record, Snapshot, is_sender};
use crate::{Delivery, Kind, PLUGIN, Scoped, send, templates};

/// The time that a call has beyond its record's timeout, to wait for admission and to write the log.
const EXTRA_TIME: Duration = Duration::from_secs(10);
/// The most memory that the compiled schemas of one scope's tools may take.
const MAX_FOOTPRINT: usize = 512 << 20;

#[async_trait]
impl ToolSource for Delivery {
    async fn list(&self, scope: &ScopeId) -> Result<Listing, BoxError> {
        let store = &self.0.store;
        let delivery = self.clone();
        let mut empty = self.native_connectors();
        // The scope's other tools do not wait for a database that is down.
        let snapshot = match store.unless_down(Snapshot::read(store, scope)).await {
            Ok(snapshot) if snapshot.records.is_empty() => return Ok(empty),
            Ok(snapshot) => snapshot,
            Err(error) => {
                empty.report(Diagnostic::error(self.name(), error).about(PLUGIN).of_outage());
                return Ok(empty);
            }
        };
        Ok(tokio::task::spawn_blocking(move || listing(&delivery, &snapshot)).await?)
    }

    fn name(&self) -> &str {
        "the configured tools"
    }
}

impl Delivery {
    /// A listing that has only the connectors which are the host's own code.
    fn native_connectors(&self) -> Listing {
        let mut listing = Listing::default();
        self.0.connectors.iter().for_each(|it| listing.add_connector(it.clone()));
        listing
    }
}

fn listing(delivery: &Delivery, snapshot: &Snapshot) -> Listing {
    let mut listing = delivery.native_connectors();
    let mut footprint = 0;
    for record in snapshot.of_kind(Kind::ConfiguredTool).filter(|tool| snapshot.is_live(tool)) {
        let origin = format!("the configured tool '{}'", record.slug);
        let made = match footprint {
            ..MAX_FOOTPRINT => definition(&record.definition, &record.prepared),
            _ => Err(Error::tool("this scope's tools have too many patterns in their schemas")),
        };
        footprint += made.as_ref().map_or(0, Definition::footprint);
        match made.and_then(|definition| entry(delivery, record, definition)) {
            Ok(tool) => listing.add(&origin, tool),
            Err(error) => listing.report(Diagnostic::error(origin, error)),
        }
    }
    listing
}

/// A tool as a model sees it.
pub(crate) fn definition(tool: &Value, prepared: &Prepared) -> Result<Definition> {
    let given = [&tool["parameters"], &prepared.parameters].into_iter().find(|it| it.is_object());
    let mut parameters = given.cloned().unwrap_or_else(|| json!({"type": "object"}));
    let is_sender = is_sender(tool);
    if is_sender && matches!(parameters["properties"], Value::Null | Value::Object(_)) {
        parameters["properties"][IDEMPOTENCY_KEY] = json!({
            "type": "string", "minLength": 1, "maxLength": 256,
            "description": "Any text that is unique to this message. A call that repeats it sends nothing, and returns the first one's row.",
        });
    }
    let mut hints = Hints::default();
    hints.read_only = prepared.read_only && !is_sender;
    let words =
        ["description", "name"].into_iter().filter_map(|key| tool[key].as_str()).find(|it| !it.is_empty());
    let result = tool.pointer("/response_extractor/output_schema").filter(|_| !is_sender).cloned();
    let needs_approval = match Approve::try_from(&tool["approve"]) {
        Ok(approve) => approve.covers_sole_operation(hints),
        Err(_) => !tool["approve"].is_null(),
    };
    Ok(Definition::new(words.unwrap_or_default().to_owned(), parameters, result, hints)?
        .with_approval(needs_approval))
}

fn entry(delivery: &Delivery, record: &Record, definition: Definition) -> Result<Tool> {
    let mut limits = Limits::default();
    limits.timeout = record.duration("/timeout") + EXTRA_TIME;
    let handler =
        Arc::new(ConfiguredHandler { delivery: delivery.clone(), record: Arc::new(record.clone()) });
    Ok(Tool::from_parts(ToolId::new(PLUGIN, &record.slug)?, true, Arc::new(definition), limits, handler))
}

struct ConfiguredHandler {
    delivery: Delivery,
    record: Arc<Record>,
}

#[async_trait]
impl Handler for ConfiguredHandler {
    async fn run(&self, call: &Call) -> Result<Output> {
        let Self { delivery, record } = self;
        let bound = BoundConnector::of_tool(delivery, call.catalog(), call.user(), record, None).await?;
        let extractor = record.definition.get("response_extractor");
        // The plugins are compiled first, so that the provider has all of its time.
        bound.connector.descriptor().await?;
        if extractor.is_some() {
            templates::load_renderer(call.catalog()).await?;
        }
        if record.is_sender() {
            return send::send(delivery, record, bound, call).await;
        }
        let output = with_timeout(call, record, bound.perform(call, "call", call.arguments_json())).await?;
        match extractor {
            Some(extractor) => templates::extract_output(call, extractor, &output).await,
            None => Ok(output),
        }
    }
}

impl Scoped {
    /// Makes one real call, even to an inactive tool. Returns `{"status": "success", "result"}`, or `{"status":
    /// "error", "error_message"}` if the connector or its provider failed.
    pub async fn test(
        &self,
        id: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<Value> {
        Ok(Output::from_json(self.test_json(id, arguments, options).await?.get().to_owned()).value())
    }

    /// As [`test`](Self::test), but as JSON text, in which a long number keeps its digits.
    pub async fn test_json(
        &self,
        id: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<Box<RawValue>> {
        let snapshot = self.snapshot().await?;
        let catalog = self.scope.catalog().await;
        let record = snapshot.get(Kind::ConfiguredTool, id)?;
        let tool = entry(&self.delivery, record, definition(&record.definition, &record.prepared)?)?;
        let report = match catalog.call_unlisted(tool, arguments.into(), options).await {
            // A repeated idempotency key returns the row of the earlier call, which may have failed.
            Ok(row)
                if record.is_sender()
                    && matches!(row.value()["status"].as_str(), Some("failed" | "unknown")) =>
            {
                json!({"status": "error", "result": row.value(), "error_message": row.value()["error"]}).to_string()
            }
            Ok(output) => format!(r#"{{"status":"success","result":{output},"error_message":null}}"#),
            Err(error) if matches!(error.kind(), ErrorKind::InvalidArguments | ErrorKind::Busy) => return Err(error),
            Err(error) => {
                json!({"status": "error", "result": null, "error_message": error.message(), "failure": error.to_json()})
                    .to_string()
            }
        };
        RawValue::from_string(report).map_err(|error| Error::new(ErrorKind::Output, error.to_string()))
    }
}
