//! Turns a checked token's claims into a scope, a role and a user.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;
use toolcell::{ErrorKind, ScopeId};
use toolcell_catalog::internal::check_user;
use toolcell_store::{Role, Terms};

use super::{ClaimValue, IssuerSettings, Provider, SignedIn, TenantSource, refused};
use crate::failure::Failure;

/// `index` is that of the token's issuer among the `providers`.
pub(super) fn holder(claims: &Value, providers: &[Provider], index: usize) -> Result<SignedIn, Failure> {
    let settings = &providers[index].settings;
    let scope = scope(claims, settings)?;
    let subject = claims["sub"].as_str().unwrap_or_default();
    // Two issuers may give one subject to two people. In a scope that both open, only the first's are taken as they are.
    let mut rivals = providers.iter().map(|it| &it.settings).filter(|it| opens(it, &scope));
    let user = if rivals.next().is_some_and(|first| first.name != settings.name) {
        format!("{}:{subject}", settings.name)
    } else if rivals.any(|later| subject.strip_prefix(&later.name).is_some_and(|rest| rest.starts_with(':')))
    {
        return Err(refused("its subject could be taken for another issuer's"));
    } else {
        subject.to_owned()
    };
    check_user(subject)
        .and(check_user(&user))
        .map_err(|_| refused("its subject must have 1 to 256 characters"))?;

    let manages = settings.manage.as_ref().is_some_and(|wanted| has_value(claims, wanted));
    let mut terms = Terms::tenant(scope, if manages { Role::Manage } else { Role::Call });
    let expires = Duration::try_from_secs_f64(claims["exp"].as_f64().unwrap_or_default()).ok();
    (terms.user, terms.expires) = (Some(user), expires.and_then(|since| UNIX_EPOCH.checked_add(since)));
    Ok(SignedIn { id: format!("issuer:{}", settings.name), terms })
}

fn scope(claims: &Value, settings: &IssuerSettings) -> Result<ScopeId, Failure> {
    let name = match &settings.tenant {
        TenantSource::Fixed(tenant) => return Ok(ScopeId::new(tenant, &settings.env)?),
        TenantSource::Claim(name) => name,
    };
    let tenant = match claim(claims, name) {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    };
    let message =
        format!("the token opens no tenant, since its claim `{name}` is missing or is no tenant's id");
    ScopeId::new(tenant, &settings.env).map_err(|_| Failure::new(ErrorKind::Denied, message))
}

fn opens(settings: &IssuerSettings, scope: &ScopeId) -> bool {
    settings.env == *scope.env()
        && !matches!(&settings.tenant, TenantSource::Fixed(tenant) if tenant != scope.tenant())
}

/// Finds a claim by its name, which may be a URL, or else by a path such as `realm_access.roles`.
fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |outer, key| &outer[key]))
}

fn has_value(claims: &Value, ClaimValue { claim: name, value }: &ClaimValue) -> bool {
    match claim(claims, name) {
        Value::Array(items) => items.iter().any(|item| item == value),
        // Only scopes are a list in one text. A group's name may have a space in it.
        Value::String(text) if matches!(name.as_str(), "scope" | "scp") => {
            text.split(' ').any(|it| it == value)
        }
        Value::Bool(flag) => flag.to_string() == *value,
        other => other == value,
    }
}
