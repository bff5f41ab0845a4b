//! Who sent a request, and which scope and user they may act for.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use toolcell::{ErrorKind, ScopeId, ToolFilter};
use toolcell_catalog::internal::check_user;
use toolcell_store::{Key, Role, Terms};

use crate::auth::SignedIn;
use crate::caller::CallerScope;
use crate::failure::Failure;
use crate::http::ServerState;
use crate::http::shapes::{ScopeHeaders, ScopePath};

pub(in crate::http) const USER_HEADER: &str = "toolcell-user";

#[derive(Clone)]
pub(in crate::http) enum Caller {
    /// Someone on this machine, before the first key was made.
    Local,
    Key(Arc<Key>),
    Token(Arc<SignedIn>),
}

/// The scope that the path names, as far as the caller may see it.
pub(in crate::http) struct InScope(pub CallerScope);

impl Caller {
    pub fn terms(&self) -> Option<&Terms> {
        match self {
            Self::Local => None,
            Self::Key(key) => Some(&key.terms),
            Self::Token(holder) => Some(&holder.terms),
        }
    }

    /// The key's id, or the token's issuer.
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Local => None,
            Self::Key(key) => Some(&key.id),
            Self::Token(holder) => Some(&holder.id),
        }
    }

    /// The user who signed in with a token.
    fn signed_in_as(&self) -> Option<&str> {
        self.own_user().filter(|_| matches!(self, Self::Token(_)))
    }

    /// What the audit trail calls the caller when they change something.
    pub fn name(&self) -> Option<&str> {
        self.signed_in_as().or(self.id())
    }

    /// The one user that the key or token is for.
    pub fn own_user(&self) -> Option<&str> {
        self.terms()?.user.as_deref()
    }

    pub fn own_scope(&self) -> Option<&ScopeId> {
        self.terms()?.scope()
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.terms().is_none_or(|terms| terms.role().includes(role))
    }

    pub fn require(&self, role: Role) -> Result<(), Failure> {
        if self.has_role(role) {
            return Ok(());
        }
        Err(Failure::new(ErrorKind::Denied, format!("this needs a key with the role `{}`", role.as_str())))
    }

    /// Requires a key that may manage all of its scope. A narrowed one could otherwise reach tools that it was not given.
    pub fn require_whole_scope(&self) -> Result<(), Failure> {
        self.require(Role::Manage)?;
        if self.terms().is_some_and(|terms| terms.tools.is_some()) {
            return Err(Failure::new(
                ErrorKind::Denied,
                "this needs a key that is not narrowed to some tools",
            ));
        }
        Ok(())
    }

    /// The scope of the key, or the one that `Toolcell-Tenant` and `Toolcell-Env` name.
    pub fn caller_by_headers(&self, node: &ServerState, headers: &HeaderMap) -> Result<CallerScope, Failure> {
        let own = self.own_scope();
        let named = ScopeHeaders::of(headers);
        let tenant = named.tenant.unwrap_or(own.map_or("default", |it| it.tenant().as_str()).into());
        let env = named.env.unwrap_or(own.map_or("default", |it| it.env().as_str()).into());
        self.view(node, &tenant, &env, headers)
    }

    fn view(
        &self,
        node: &ServerState,
        tenant: &str,
        env: &str,
        headers: &HeaderMap,
    ) -> Result<CallerScope, Failure> {
        self.require(Role::Call)?;
        if let Some(own) =
            self.own_scope().filter(|own| (own.tenant().as_str(), own.env().as_str()) != (tenant, env))
        {
            let message =
                format!("this key opens only tenant '{}' in environment '{}'", own.tenant(), own.env());
            return Err(Failure::new(ErrorKind::Denied, message));
        }
        Ok(CallerScope {
            scope: node.server.runtime.scope(tenant, env)?,
            filter: self.terms().and_then(|terms| terms.tools.clone()).map(ToolFilter::new),
            offer: self.terms().and_then(|terms| terms.offer).unwrap_or(node.server.offer),
            may_reload: self.has_role(Role::Manage),
            key_id: self.id().map(Arc::from),
            user: self.user(headers)?.map(Arc::from),
            budgets: node.budgets.clone(),
        })
    }

    /// The request's user: the key's or token's own, or else the one that `Toolcell-User` names.
    fn user<'a>(&'a self, headers: &'a HeaderMap) -> Result<Option<&'a str>, Failure> {
        let mut values = headers.get_all(USER_HEADER).iter();
        let Some(value) = values.next() else { return Ok(self.own_user()) };
        // A lossy reading would give two users one name.
        let named = str::from_utf8(value.as_bytes()).ok().filter(|_| values.next().is_none());
        let named = named
            .ok_or_else(|| Failure::new(ErrorKind::InvalidArguments, "send Toolcell-User once, in UTF-8"))?;
        check_user(named)?;
        if self.own_user().is_some_and(|own| own != named) {
            return Err(Failure::new(
                ErrorKind::Denied,
                "this key or token is for another user. Leave out Toolcell-User.",
            ));
        }
        Ok(Some(named))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        parts
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| Failure::new(ErrorKind::Denied, "the caller is not known"))
    }
}

impl FromRequestParts<Arc<ServerState>> for InScope {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<ServerState>) -> Result<Self, Failure> {
        let Path(ScopePath { tenant, env }) = Path::from_request_parts(parts, node).await?;
        Caller::from_request_parts(parts, node).await?.view(node, &tenant, &env, &parts.headers).map(Self)
    }
}
