//! The host's environment variables, by name.

use super::{Grant, Preparation};
use crate::compile::Requests;
use crate::store::{PluginBinding, Remedy};

#[derive(Default)]
pub(super) struct Env;

impl Grant for Env {
    fn needs_preparing(binding: &PluginBinding, requests: &Requests) -> bool {
        !binding.settings.env.is_empty() || !requests.env.is_empty()
    }

    fn prepare(&mut self, preparation: &mut Preparation) -> wasmtime::Result<()> {
        let Preparation { binding, requests, call, wasi, .. } = preparation;
        let granted = &binding.settings.env;
        for name in granted {
            if let Ok(value) = std::env::var(name) {
                wasi.env(name, value);
            }
        }
        // A guest reads all variables at once, so the host never learns which one it missed.
        let missing: Vec<_> = requests.env.iter().filter(|name| !granted.contains(name)).collect();
        if !missing.is_empty() {
            let line = format!("[allow] env = {missing:?}");
            binding.warn(call, &binding.refusal("variables that it asks for", Remedy::Setting(&line)));
        }
        Ok(())
    }
}
