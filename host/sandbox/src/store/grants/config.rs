//! The `[config]` table and the granted variables, through `wasi:config`. Nested keys are joined with dots, and what is
//! not text is JSON.

use serde_json::{Map, Value};
use wasmtime::component::{ComponentType, Linker, Lower};

use super::Grant;
use crate::store::State;

/// A pre-release version matches only itself, so every version that guests are built against is linked.
const NAMES: [&str; 4] = ["runtime@0.2.0-draft", "store@0.2.0-draft", "store@0.2.0-rc.1", "store@0.2.0"];

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "the interface has errors, but reading a table cannot fail")]
enum ConfigError {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

#[derive(Default)]
pub(super) struct Config;

impl Grant for Config {
    fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
        for name in NAMES {
            let mut interface = linker.instance(&format!("wasi:config/{name}"))?;
            interface.func_wrap("get", |store, (key,): (String,)| {
                let found = all_entries(store.data()).into_iter().find(|(it, _)| *it == key);
                Ok((Ok::<_, ConfigError>(found.map(|(_, value)| value)),))
            })?;
            interface.func_wrap("get-all", |store, (): ()| {
                Ok((Ok::<_, ConfigError>(all_entries(store.data())),))
            })?;
        }
        Ok(())
    }
}

/// A key of the table hides a variable of its name, since the table may be one tenant's and a variable is the host's.
fn all_entries(state: &State) -> Vec<(String, String)> {
    let settings = &state.binding.settings;
    let mut all = entries(&settings.config);
    for name in &settings.env {
        if let Ok(value) = std::env::var(name)
            && all.iter().all(|(key, _)| key != name)
        {
            all.push((name.clone(), value));
        }
    }
    all
}

fn entries(table: &Map<String, Value>) -> Vec<(String, String)> {
    let of_member = |(key, value): (&String, &Value)| match value {
        Value::Object(table) => {
            entries(table).into_iter().map(|(it, value)| (format!("{key}.{it}"), value)).collect()
        }
        Value::String(text) => vec![(key.clone(), text.clone())],
        other => vec![(key.clone(), other.to_string())],
    };
    table.iter().flat_map(of_member).collect()
}
