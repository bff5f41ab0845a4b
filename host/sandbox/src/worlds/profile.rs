//! Reports what a plugin asks for and what it was granted, for those who manage its scope.

use serde_json::{Value, json};
use toolcell_catalog::internal::HostPatternExt;
use toolcell_catalog::internal::PluginSettingsExt;
use toolcell_catalog::{HostPattern, Isolation, PluginSettings};

use crate::compile::Requests;
use crate::store::PluginBinding;

/// Returns the report as JSON. Tenants read it, so it shows neither the host's paths nor where a secret is kept.
pub(super) fn of(binding: &PluginBinding, requests: Option<&Requests>) -> Value {
    let settings = &binding.settings;
    let guests = |only_writable: bool| {
        let dirs = settings.dirs.iter().filter(|dir| dir.write || !only_writable);
        Vec::from_iter(dirs.map(|dir| dir.guest.clone()))
    };
    let databases = |only_writable: bool| {
        let databases = settings.databases.iter().filter(|it| it.write || !only_writable);
        Vec::from_iter(databases.map(|it| it.name.clone()))
    };
    let mut granted = json!(Requests {
        hosts: settings.hosts.iter().map(ToString::to_string).collect(),
        dirs: guests(false),
        databases: databases(false),
        env: settings.env.clone(),
        calls: settings.calls.clone(),
        secrets: settings.secrets.keys().cloned().collect(),
        keyvalue: settings.keyvalue.is_some(),
    });
    granted["writable_dirs"] = json!(guests(true));
    granted["writable_databases"] = json!(databases(true));
    granted["missing"] = json!(requests.map(|asked| missing(asked, settings)).unwrap_or_default());
    let isolation = match settings.isolation {
        Isolation::Fresh => "fresh",
        Isolation::Session => "session",
        _ => "warm",
    };
    json!({"origin": binding.location.component, "isolation": isolation, "requested": requests, "granted": granted})
}

fn missing(asked: &Requests, settings: &PluginSettings) -> Requests {
    let lacking = |asked: &[String], is_granted: &dyn Fn(&String) -> bool| {
        asked.iter().filter(|it| !is_granted(it)).cloned().collect()
    };
    let is_covered = |host: HostPattern| settings.hosts.iter().any(|granted| granted.covers(&host));
    let is_inside =
        |dir: &String| settings.dirs.iter().any(|it| std::path::Path::new(dir).starts_with(&it.guest));
    Requests {
        hosts: lacking(&asked.hosts, &|host| host.parse().is_ok_and(is_covered)),
        dirs: lacking(&asked.dirs, &is_inside),
        databases: lacking(&asked.databases, &|name| settings.databases.iter().any(|it| it.name == *name)),
        env: lacking(&asked.env, &|name| settings.env.contains(name)),
        calls: lacking(&asked.calls, &|name| settings.may_call(name)),
        secrets: lacking(&asked.secrets, &|name| settings.secrets.contains_key(name)),
        keyvalue: asked.keyvalue && settings.keyvalue.is_none(),
    }
}
