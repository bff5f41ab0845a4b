//! `toolcell reload`: asks a running server to reload, and prints its report.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::StatusCode;
use serde_json::Value;
use toolcell_catalog::internal::text::{clip, one_line};

use crate::args::Options;
use crate::args::serving::Reload;
use crate::support::output;

pub async fn run(Reload { url, key, json }: Reload, options: &Options) -> Result<bool> {
    let url = match url {
        Some(url) if url.contains("://") => url,
        Some(address) => format!("http://{address}"),
        None => std::fs::read_to_string(options.address_file()?).ok().context(
            "no server is running on this data folder. Name one with --url, or its folder with --data.",
        )?,
    };
    let url = url.trim().trim_end_matches('/');
    let client = toolcell::internal::http_client().connect_timeout(Duration::from_secs(10));
    let client = client.build()?;
    let Options { tenant, env, .. } = options;
    let post = async |route: &str| {
        let mut request = client
            .post(format!("{url}{route}"))
            .header("Toolcell-Tenant", tenant.as_str())
            .header("Toolcell-Env", env.as_str());
        if let Some(key) = &key {
            request = request.bearer_auth(key.trim());
        }
        request.send().await.with_context(|| format!("cannot reach a server at {url}"))
    };
    let mut response = post("/v1/admin/reload").await?;
    if response.status() == StatusCode::FORBIDDEN && key.is_some() {
        response = post(&format!("/v1/tenants/{tenant}/envs/{env}/tools/toolcell/reload_tools")).await?;
    }
    let status = response.status();
    let answer: Value = serde_json::from_slice(&response.bytes().await?).unwrap_or_default();
    match (status, answer["error"].as_str()) {
        (StatusCode::OK, _) if answer["ok"].is_boolean() => output::report(&answer, json),
        (StatusCode::UNAUTHORIZED, _) if key.is_none() => {
            bail!("the server needs a key. Give --key, or set TOOLCELL_KEY.")
        }
        (StatusCode::FORBIDDEN, Some(why)) if why.contains("opens only") => {
            bail!("{}. Name those with --tenant and --env.", one_line(&clip(why, 500)))
        }
        (StatusCode::NOT_FOUND, Some(why)) if why.contains("reload_tools") => {
            bail!("this key may not reload. Give one with the role `manage`, or an admin's.")
        }
        (_, Some(why)) => bail!("the server refused: {}", one_line(&clip(why, 500))),
        (_, None) => bail!("{url} answered {status}, and is perhaps no Toolcell server"),
    }
}
