//! What a plugin can be granted. Each grant is a module with a type that implements [`Grant`], listed in `grants!`.
//!
//! Every import is linked whatever a plugin's settings are. One that was not granted refuses when it is used.

mod config;
#[cfg(feature = "databases")]
mod databases;
mod env;
mod files;
#[cfg(feature = "http")]
pub(super) mod http;
mod keyvalue;
mod logging;
pub(crate) mod secrets;
mod time_zone;

use std::fmt;
use std::sync::Arc;

use toolcell_catalog::Call;
use toolcell_catalog::internal::TapingExt;
use wasmtime::component::Linker;
use wasmtime_wasi::WasiCtxBuilder;

pub(crate) use self::keyvalue::batch::link_revised as link_revised_batch;
use super::state::Wasi;
use super::{PluginBinding, State};
use crate::compile::Requests;
use crate::pool::OpenFiles;

/// One capability of the host. A value of the type is what an instance keeps for it, and every stage is optional.
pub(crate) trait Grant: Default {
    /// Defines the grant's imports, once for all components.
    fn link(_: &mut Linker<State>) -> wasmtime::Result<()> {
        Ok(())
    }

    /// Whether a new instance needs [`prepare`](Self::prepare). Most need none, and are then cheaper to make.
    fn needs_preparing(_: &PluginBinding, _: &Requests) -> bool {
        false
    }

    /// Gives a new instance what its settings allow. This may block, and runs whenever any grant needs preparing.
    fn prepare(&mut self, _: &mut Preparation) -> wasmtime::Result<()> {
        Ok(())
    }

    /// Whether the instance needs [`refresh`](Self::refresh). This is asked before every call, so it must be cheap.
    fn needs_refresh(&self) -> bool {
        false
    }

    /// Brings what was prepared up to date, before a call.
    async fn refresh(_: &mut State) -> wasmtime::Result<()> {
        Ok(())
    }

    /// Releases what the grant held for a call, however the call ended.
    fn end_call(_: &mut State, _: &Call) {}

    /// After a tool has returned an error, reports a missing grant that is the likely cause.
    fn explain_failure(_: &PluginBinding, _: &Requests, _: &Call) {}

    /// The most bytes that the host holds for an idle instance, beyond what its memory meter counts.
    fn weight(&self) -> u64 {
        0
    }

    /// Whether an idle instance keeps files open for this grant.
    fn holds_open_files(&self) -> bool {
        false
    }
}

/// Defines [`Grants`], with a field for each grant. It runs each stage of [`Grant`] on all of them, in order.
macro_rules! grants {
    ($($(#[$cfg:meta])* $field:ident: $grant:ty,)*) => {
        /// What an instance keeps for each grant.
        #[derive(Default)]
        pub(crate) struct Grants {
            $($(#[$cfg])* $field: $grant,)*
        }

        impl Grant for Grants {
            fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
                $($(#[$cfg])* <$grant>::link(linker)?;)*
                Ok(())
            }

            fn needs_preparing(binding: &PluginBinding, requests: &Requests) -> bool {
                [$($(#[$cfg])* <$grant>::needs_preparing(binding, requests)),*].contains(&true)
            }

            fn prepare(&mut self, preparation: &mut Preparation) -> wasmtime::Result<()> {
                $($(#[$cfg])* self.$field.prepare(preparation)?;)*
                Ok(())
            }

            fn needs_refresh(&self) -> bool {
                [$($(#[$cfg])* self.$field.needs_refresh()),*].contains(&true)
            }

            async fn refresh(state: &mut State) -> wasmtime::Result<()> {
                $($(#[$cfg])* if state.grants.$field.needs_refresh() {
                    <$grant>::refresh(state).await?;
                })*
                Ok(())
            }

            fn end_call(state: &mut State, call: &Call) {
                $($(#[$cfg])* <$grant>::end_call(state, call);)*
            }

            fn explain_failure(binding: &PluginBinding, requests: &Requests, call: &Call) {
                $($(#[$cfg])* <$grant>::explain_failure(binding, requests, call);)*
            }

            fn weight(&self) -> u64 {
                [$($(#[$cfg])* self.$field.weight()),*].iter().sum()
            }

            fn holds_open_files(&self) -> bool {
                [$($(#[$cfg])* self.$field.holds_open_files()),*].contains(&true)
            }
        }
    };
}

grants! {
    config: config::Config,
    #[cfg(feature = "databases")]
    databases: databases::Databases,
    env: env::Env,
    files: files::Files,
    #[cfg(feature = "http")]
    http: http::Http,
    keyvalue: keyvalue::KeyValueGrant,
    logging: logging::Logging,
    time_zone: time_zone::TimeZone,
}

/// What a grant can use to prepare a new instance for its first call.
pub(crate) struct Preparation {
    binding: Arc<PluginBinding>,
    requests: Arc<Requests>,
    call: Call,
    open_files: Arc<OpenFiles>,
    wasi: WasiCtxBuilder,
}

impl State {
    /// Prepares the grants of a new instance, on a blocking thread. Outside a call or in a replay, it is given nothing.
    pub async fn prepare_grants(&mut self, requests: &Arc<Requests>) -> wasmtime::Result<()> {
        let call = match &self.call {
            Some(call) if Grants::needs_preparing(&self.binding, requests) && call.replay().is_none() => {
                call.clone()
            }
            _ => return Ok(()),
        };
        let mut preparation = Preparation {
            binding: self.binding.clone(),
            requests: requests.clone(),
            call,
            open_files: self.open_files.clone(),
            wasi: self.empty_wasi(),
        };
        let prepare = move || {
            let mut grants = Grants::default();
            grants.prepare(&mut preparation)?;
            wasmtime::Result::<_>::Ok((grants, Wasi::new(preparation.wasi)))
        };
        let (grants, wasi) = tokio::task::spawn_blocking(prepare).await??;
        self.grants = grants;
        self.wasi = Some(wasi);
        Ok(())
    }
}

/// The host could not provide something that was granted. The text continues a sentence about the plugin.
#[derive(Debug)]
pub(crate) struct GrantUnavailable(String);

impl fmt::Display for GrantUnavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for GrantUnavailable {}
