//! The host's environment variables, by name.

use toolcell_catalog::Call;
use wasmtime_wasi::WasiCtxBuilder;

use crate::descriptor::Requests;
use crate::role::Role;

pub(super) fn prepare(role: &Role, requests: &Requests, call: &Call, wasi: &mut WasiCtxBuilder) {
    let granted = &role.settings.env;
    for name in granted {
        if let Ok(value) = std::env::var(name) {
            wasi.env(name, value);
        }
    }
    // A guest reads all variables at once, so the host never learns which one it missed.
    let missing: Vec<_> = requests.env.iter().filter(|name| !granted.contains(name)).collect();
    if !missing.is_empty() {
        role.warn(call, &role.refusal("variables that it asks for", &format!("[allow] env = {missing:?}")));
    }
}
