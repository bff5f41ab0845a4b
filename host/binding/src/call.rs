//! One call: what it names, its options, and the form of its result.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};
use toolcell::{Approval, Call, CallOptions, Offer, Output, Result};

use crate::mailbox::Caller;
use crate::objects::Target;
use crate::runtime::Opened;
use crate::{Body, functions};

/// A time, written in seconds.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Seconds(pub Duration);

/// Who approved a call. A blank name is refused, since it is what a form gives if nobody did.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Decider(String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CallRequest {
    pub tool: Wanted,
    #[serde(default)]
    pub options: Options,
    /// Whether the result comes with its attachments, usage and id.
    #[serde(default)]
    pub detailed: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wanted {
    /// A plugin and an operation.
    Id(String, String),
    /// The name that a model uses. A model's arguments are read leniently.
    Name(String),
    Script,
}

/// An unknown option is refused, since a misspelt `user` would run the call with the whole tenant's state.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Options {
    user: Option<String>,
    session: Option<String>,
    call_id: Option<String>,
    traceparent: Option<String>,
    timeout: Option<Seconds>,
    fuel: Option<u64>,
    memory: Option<u64>,
    /// Who has already approved this call, as in an agent framework. It does not cover the calls that the tool makes.
    approved_by: Option<Decider>,
    /// Whether the call has an approver of its own.
    approver: bool,
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        Duration::try_from_secs_f64(seconds)
            .map(Self)
            .map_err(|_| "a timeout must be a finite time from 0 up")
    }
}

impl TryFrom<String> for Decider {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.trim().is_empty() { Err("whoever approved a call must have a name") } else { Ok(Self(name)) }
    }
}

impl CallRequest {
    pub async fn run(
        self,
        target: &Target,
        arguments: String,
        opened: &Opened,
        caller: Caller,
    ) -> Result<Body> {
        let options =
            self.options.into_call_options().data(caller).cancellation(opened.closer.closing.clone());
        let output = match (self.tool, target) {
            // Unlike its catalog, a scope does not wait for the other plugins to compile.
            (Wanted::Id(plugin, operation), Target::Scope(scope)) => {
                scope.call_with(&plugin, &operation, arguments, options).await
            }
            (tool, _) => {
                Box::pin(async {
                    let catalog = opened.unless_closed(target.catalog()).await?;
                    match tool {
                        Wanted::Id(plugin, operation) => {
                            catalog.call(&plugin, &operation, arguments, options).await
                        }
                        Wanted::Name(name) => catalog.call_named(&name, arguments, options.lenient()).await,
                        Wanted::Script => {
                            catalog.offering(Offer::CODE).call_named("run_code", arguments, options).await
                        }
                    }
                })
                .await
            }
        }?;
        Ok(Body::Json(if self.detailed {
            detailed(&output)
        } else {
            output.json().trim_ascii_start().to_owned()
        }))
    }
}

impl Options {
    pub fn of_user(user: Option<String>) -> Self {
        Self { user, ..Self::default() }
    }

    fn into_call_options(self) -> CallOptions {
        fn set<T>(
            options: CallOptions,
            value: Option<T>,
            setter: impl FnOnce(CallOptions, T) -> CallOptions,
        ) -> CallOptions {
            match value {
                Some(value) => setter(options, value),
                None => options,
            }
        }
        let mut options = set(CallOptions::new(), self.user, CallOptions::user);
        options = set(options, self.session, CallOptions::session);
        options = set(options, self.call_id, CallOptions::call_id);
        options = set(options, self.traceparent, CallOptions::traceparent);
        options = set(options, self.timeout.map(|it| it.0), CallOptions::timeout);
        options = set(options, self.fuel, CallOptions::fuel);
        options = set(options, self.memory, CallOptions::memory);
        let (approved_by, has_approver) = (self.approved_by, self.approver);
        if approved_by.is_none() && !has_approver {
            return options;
        }
        options.approver(move |call: Call| {
            let approved_by = approved_by.clone().filter(|_| !call.is_nested());
            async move {
                match approved_by {
                    Some(Decider(by)) => Approval::granted(by),
                    None if has_approver => functions::approver(call, "own_approver").await,
                    None => Approval::unanswered(),
                }
            }
        })
    }
}

fn detailed(output: &Output) -> String {
    let attachments = output
        .attachments()
        .iter()
        .map(|it| json!({"media_type": it.media_type, "data": STANDARD.encode(&it.data)}));
    let usage = output.usage();
    let described = json!({
        "json": output.json().trim_ascii_start(),
        "attachments": Value::from_iter(attachments),
        "call_id": output.call_id(),
        "usage": {"fuel": usage.fuel, "seconds": usage.time.as_secs_f64(), "peak_memory": usage.peak_memory},
    });
    described.to_string()
}
