//! Sends a span for each call to an OpenTelemetry collector.
//!
//! Spans are made from the records of calls that have ended, so a call pays nothing for them while it runs.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId};
use opentelemetry::{Context, InstrumentationScope, KeyValue};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{
    BatchSpanProcessor, Config, SamplingDecision, ShouldSample, SpanData, SpanProcessor,
};
use tokio::runtime::Handle;
use toolcell::{Audit, CallRecord};
use toolcell_catalog::internal::CallRecordExt;
use url::Url;

const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Traces(Arc<Exporter>);

struct Exporter {
    batches: BatchSpanProcessor,
    sampler: Box<dyn ShouldSample>,
    ids: RandomState,
}

/// The exporter's HTTP client. It holds a tokio handle, since the exporter has its own thread and reqwest needs tokio.
#[derive(Debug)]
struct ExportClient(reqwest::Client, Handle);

impl Traces {
    /// Starts the exporter. The other `OTEL_` variables apply as usual, to headers, sampler, batches and resource.
    pub fn start(collector: &str) -> Result<Self> {
        let is_url = Url::parse(collector).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        ensure!(
            is_url,
            "--otlp must be a collector's address for OTLP over HTTP, such as http://127.0.0.1:4318"
        );
        let base = collector.trim_end_matches('/').trim_end_matches("/v1/traces");
        let client = ExportClient(
            toolcell::internal::http_client().timeout(EXPORT_TIMEOUT).build()?,
            Handle::current(),
        );
        let exporter = SpanExporter::builder().with_http().with_http_client(client);
        let exporter =
            exporter.with_endpoint(format!("{base}/v1/traces")).build().context("traces cannot be sent")?;
        let mut batches = BatchSpanProcessor::builder(exporter).build();
        let name = std::env::var("OTEL_SERVICE_NAME").unwrap_or("toolcell".to_owned());
        batches.set_resource(&Resource::builder().with_service_name(name).build());
        Ok(Self(Arc::new(Exporter { batches, sampler: Config::default().sampler, ids: RandomState::new() })))
    }

    /// Sends the queued spans, and stops the exporter.
    pub async fn stop(self) {
        let _ = tokio::task::spawn_blocking(move || self.0.batches.shutdown()).await;
    }
}

impl Audit for Traces {
    fn record(&self, record: &CallRecord) {
        let Exporter { batches, sampler, ids } = &*self.0;
        let header =
            HashMap::from_iter(record.traceparent().map(|it| ("traceparent".to_owned(), it.to_owned())));
        let context =
            TraceContextPropagator::new().extract_with_context(&Context::new(), &header as &HashMap<_, _>);
        let caller = context.span().span_context().clone();
        let lineage = record.lineage(ids);
        let trace = match lineage.last() {
            Some(&first) if !caller.is_valid() => {
                TraceId::from(u128::from(ids.hash_one(first)) << 64 | u128::from(first))
            }
            _ => caller.trace_id(),
        };
        // The first caller's context decides for nested calls too, so a trace is kept or dropped whole.
        let kind = if record.is_nested() { SpanKind::Internal } else { SpanKind::Server };
        if sampler.should_sample(Some(&context), trace, "", &kind, &[], &[]).decision
            != SamplingDecision::RecordAndSample
        {
            return;
        }
        let name = record.plugin().map(|plugin| format!("execute_tool {plugin}__{}", record.operation()));
        let attributes = attributes(record);
        batches.on_end(SpanData {
            span_context: SpanContext::new(
                trace,
                lineage[0].into(),
                TraceFlags::SAMPLED,
                false,
                Default::default(),
            ),
            parent_span_id: lineage.get(1).map_or(caller.span_id(), |&parent| SpanId::from(parent)),
            parent_span_is_remote: !record.is_nested() && caller.is_valid(),
            span_kind: kind,
            name: name.map_or("execute_tool".into(), Into::into),
            start_time: record.time() - record.usage().time,
            end_time: record.time(),
            attributes,
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: if record.outcome() == "ok" { Status::Unset } else { Status::error(record.outcome()) },
            instrumentation_scope: InstrumentationScope::builder("toolcell").build(),
        });
    }
}

/// A span's attributes. They hold no users, arguments, results or messages, which are the tenant's data.
fn attributes(record: &CallRecord) -> Vec<KeyValue> {
    let scope = record.scope();
    let usage = record.usage();
    let texts = [
        ("gen_ai.operation.name", Some("execute_tool".to_owned())),
        ("error.type", Some(record.outcome()).filter(|it| *it != "ok").map(str::to_owned)),
        ("toolcell.tenant", Some(scope.tenant().to_string())),
        ("toolcell.env", Some(scope.env().to_string())),
        ("toolcell.key", record.key_id().map(str::to_owned)),
        ("toolcell.plugin", record.plugin().map(str::to_owned)),
        ("toolcell.plugin_digest", record.plugin_digest().map(|digest| digest.to_string())),
        ("toolcell.operation", Some(record.operation().to_owned())),
    ];
    let numbers = [("toolcell.fuel", usage.fuel), ("toolcell.peak_memory", usage.peak_memory)];
    let numbers = numbers.map(|(key, number)| KeyValue::new(key, i64::try_from(number).unwrap_or(i64::MAX)));
    texts.into_iter().filter_map(|(key, text)| Some(KeyValue::new(key, text?))).chain(numbers).collect()
}

#[toolcell::async_trait]
impl HttpClient for ExportClient {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let client = self.0.clone();
        let request = reqwest::Request::try_from(request)?;
        let answer = self.1.spawn(async move { client.execute(request).await.map(|it| it.status()) }).await?;
        match &answer {
            Ok(status) if status.is_success() => {}
            Ok(status) => tracing::warn!("the collector refused some traces with {status}"),
            Err(_) => tracing::warn!("the collector cannot be reached, so some traces are lost"),
        }
        Ok(Response::builder().status(answer?).body(Bytes::new())?)
    }
}
