//! The metrics for Prometheus. No label has a tenant or an operation, so the number of series is bounded.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use parking_lot::RwLock;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use toolcell::{Audit, CallRecord, Stats, StreamStats};

/// The most plugin names that get a label, since tenants choose names too. Later names are counted under `OTHER`.
const MAX_PLUGINS: usize = 100;
const OTHER: &str = "(other)";
const SECONDS: [f64; 14] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// Counts calls. Give it to the runtime as an audit, and to the server. Cloning it is cheap.
#[derive(Clone)]
pub struct Metrics(Arc<Collectors>);

struct Collectors {
    plugins: RwLock<HashSet<Arc<str>>>,
    calls: Family<[(&'static str, Arc<str>); 2], Counter>,
    fuel: Family<[(&'static str, Arc<str>); 1], Counter>,
    latency: Family<Labels<1>, Histogram>,
    responses: Family<[(&'static str, u16); 1], Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self(Arc::new(Collectors {
            plugins: RwLock::default(),
            calls: Family::default(),
            fuel: Family::default(),
            latency: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            responses: Family::default(),
        }))
    }
}

impl Audit for Metrics {
    fn record(&self, record: &CallRecord) {
        let plugin = ("plugin", self.label(record.plugin()));
        let outcome = record.outcome();
        let usage = record.usage();
        self.0.calls.get_or_create(&[plugin.clone(), ("outcome", outcome.into())]).inc();
        self.0.latency.get_or_create(&[("outcome", outcome)]).observe(usage.time.as_secs_f64());
        if !record.is_nested() {
            self.0.fuel.get_or_create(&[plugin]).inc_by(usage.fuel);
        }
    }
}

impl Metrics {
    fn label(&self, plugin: Option<&str>) -> Arc<str> {
        let Some(plugin) = plugin else { return OTHER.into() };
        if let Some(known) = self.0.plugins.read().get(plugin) {
            return known.clone();
        }
        let mut plugins = self.0.plugins.write();
        if plugins.len() >= MAX_PLUGINS {
            return OTHER.into();
        }
        plugins.insert(plugin.into());
        plugin.into()
    }

    pub(crate) fn count_response(&self, status: u16) {
        self.0.responses.get_or_create(&[("status", status)]).inc();
    }

    pub(crate) fn render(
        &self,
        stats: Stats,
        streams: StreamStats,
        audit_dropped: u64,
        is_degraded: bool,
    ) -> Result<String, fmt::Error> {
        let mut registry = Registry::with_prefix("toolcell");
        registry.register("calls", "Calls that have ended", self.0.calls.clone());
        registry.register(
            "call_duration_seconds",
            "How long calls took, waiting included",
            self.0.latency.clone(),
        );
        registry.register(
            "fuel",
            "Fuel burnt, with that of nested calls under their first caller",
            self.0.fuel.clone(),
        );
        registry.register("http_responses", "HTTP responses", self.0.responses.clone());
        let stops = Family::<Labels<1>, Counter>::default();
        for (reason, count) in streams.stops {
            stops.get_or_create(&[("reason", reason)]).inc_by(count);
        }
        registry.register("guard_stops", "Responses that the guard stopped", stops);
        for (name, help, count) in [
            ("instance_cache_hits", "Calls that found a warm instance", stats.warm_hits),
            (
                "instance_cache_misses",
                "Calls that could have used a warm instance, and found none",
                stats.warm_misses,
            ),
            (
                "compile_cache_hits",
                "Components that were found in the compile cache",
                stats.compile_cache_hits,
            ),
            ("compilations", "Components that were compiled", stats.compilations),
            ("guard_streams", "Guard streams that were opened", streams.opened),
            ("guard_failures", "Guard streams that ended in an error", streams.failed),
            ("guard_calls", "Tool calls that the guard released", streams.released_calls),
            ("audit_dropped", "Audit records that were dropped for want of room", audit_dropped),
        ] {
            registry.register(name, help, ConstCounter::new(count));
        }
        for (name, help, value) in [
            ("warm_instances", "Instances that are kept between calls", stats.warm_instances as u64),
            ("warm_memory_bytes", "The memory that those have claimed", stats.warm_memory),
            ("session_instances", "Idle instances that are kept for a session", stats.sessions as u64),
            ("degraded", "Whether the database is down", is_degraded.into()),
        ] {
            registry.register(name, help, ConstGauge::new(value));
        }
        let mut text = String::new();
        encode(&mut text, &registry).map(|()| text)
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metrics").finish_non_exhaustive()
    }
}
