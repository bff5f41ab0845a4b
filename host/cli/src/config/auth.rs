//! The table `[auth]`: the server's public address, and the providers whose tokens it accepts.

use std::str::FromStr;

use indexmap::IndexMap;
use serde::Deserialize;
use toolcell::internal::toml::{Located, Parsed};
use toolcell::{EnvId, TenantId};
use toolcell_catalog::internal::check_name;
use toolcell_server::internal::{Auth, ClaimValue, IssuerSettings, TenantSource, is_secure_url};
use url::Url;

#[derive(Deserialize)]
pub(super) struct AuthTable {
    url: Option<Parsed<SecureUrl>>,
    #[serde(default)]
    issuers: IndexMap<String, Located<IssuerTable>>,
}

#[derive(Deserialize)]
struct IssuerTable {
    issuer: Parsed<SecureUrl>,
    tenant: Option<Parsed<TenantId>>,
    tenant_claim: Option<String>,
    env: Option<Parsed<EnvId>>,
    manage: Option<ClaimValue>,
    audience: Option<String>,
    scopes: Option<Vec<String>>,
    console_client_id: Option<String>,
}

/// An address without a final slash, to which tokens can safely be sent.
struct SecureUrl(String);

impl FromStr for SecureUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_bare =
            |url: Url| url.query().is_none() && url.fragment().is_none() && !url.authority().contains('@');
        let text = text.trim().trim_end_matches('/');
        if !is_secure_url(text) || !Url::parse(text).is_ok_and(is_bare) {
            return Err(
                r#"must be an address with https, such as "https://example.com". Only loopback may have http"#,
            );
        }
        Ok(Self(text.to_owned()))
    }
}

pub(super) fn settings(table: &Located<AuthTable>) -> Result<Auth, String> {
    let url = table.value.url.as_ref().map(|Parsed(url)| url.0.clone());
    if url.is_none() && !table.value.issuers.is_empty() {
        return Err(
            table.error("needs a `url`: this server's public address, which is the audience of tokens")
        );
    }
    let mut issuers = Vec::<IssuerSettings>::new();
    for (name, table) in &table.value.issuers {
        let settings = issuer(name, &table.value).map_err(|why| table.error(why))?;
        if let Some(other) = issuers.iter().find(|it| it.issuer == settings.issuer) {
            let why =
                format!("has the same `issuer` as `{}`. Keep one, perhaps with `tenant_claim`", other.name);
            return Err(table.error(why));
        }
        issuers.push(settings);
    }
    Ok(Auth { url, issuers })
}

fn issuer(name: &str, table: &IssuerTable) -> Result<IssuerSettings, String> {
    check_name(name).map_err(|error| format!("is refused: {error}"))?;
    let tenant = match (&table.tenant, &table.tenant_claim) {
        (Some(Parsed(tenant)), None) => TenantSource::Fixed(tenant.clone()),
        (None, Some(claim)) => TenantSource::Claim(claim.clone()),
        _ => return Err("needs either `tenant` or `tenant_claim`".to_owned()),
    };
    Ok(IssuerSettings {
        name: name.to_owned(),
        issuer: table.issuer.0.0.clone(),
        tenant,
        env: table
            .env
            .as_ref()
            .map_or_else(|| "default".parse().expect("it is a valid id"), |it| it.0.clone()),
        manage: table.manage.clone(),
        audience: table.audience.clone(),
        // Some providers refuse a request for no scope at all.
        scopes: table.scopes.clone().unwrap_or_else(|| vec!["openid".to_owned()]),
        console_client_id: table.console_client_id.clone(),
    })
}
