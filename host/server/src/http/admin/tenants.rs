//! Lists, configures, suspends, exports and erases tenants and their users.

use std::io;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::stream;
use serde::Deserialize;
use tokio::sync::mpsc;
use toolcell::{ErrorKind, TenantId};
use toolcell_catalog::internal::check_user;
use toolcell_store::internal::{ErasureExt, ExportExt, TenantChange, TenantRow, TenantsExt};
use utoipa::IntoParams;

use super::Admin;
use crate::failure::Failure;
use crate::http::shapes::{Page, page_size};
use crate::http::{body, shapes};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(in crate::http) struct TenantPath {
    /// The tenant.
    #[param(pattern = "^[A-Za-z0-9][A-Za-z0-9_.:@-]{0,127}$")]
    tenant: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(in crate::http) struct UserPath {
    /// The user, percent-encoded.
    user: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct ListQuery {
    /// The `next` of the page before.
    after: Option<String>,
    /// The number of tenants. Default: 100. At most 1,000 are returned.
    limit: Option<u16>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct UserQuery {
    /// Takes only what belongs to this user.
    user: Option<String>,
}

type Tenant = Result<Path<TenantPath>, PathRejection>;

/// Lists the tenants that have anything in the database, by id.
#[utoipa::path(
    get, path = "/v1/admin/tenants", params(ListQuery),
    responses(
        (status = 200, description = "A page", body = shapes::Tenants),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(in crate::http) async fn list_tenants(
    admin: Admin,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Result<Json<Page<TenantRow, String>>, Failure> {
    let Query(ListQuery { after, limit }) = query?;
    admin.node.flush_audit().await;
    let rows = admin.node.server.store.tenants(&after.unwrap_or_default(), page_size(limit)).await?;
    Ok(Json(Page::new(rows, page_size(limit), |row| row.tenant.clone())))
}

/// Returns what is set for a tenant.
#[utoipa::path(
    get, path = "/v1/admin/tenants/{tenant}", params(TenantPath),
    responses(
        (status = 200, description = "The tenant", body = shapes::Tenant),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(in crate::http) async fn read_tenant(admin: Admin, path: Tenant) -> Result<Json<TenantRow>, Failure> {
    admin.known(&path?.tenant.parse()?).await.map(Json)
}

/// Suspends or resumes a tenant, or replaces its stored quotas. The change holds on every node by the time of the reply.
#[utoipa::path(
    patch, path = "/v1/admin/tenants/{tenant}", params(TenantPath), request_body = shapes::TenantChange,
    responses(
        (status = 200, description = "The tenant as it is now", body = shapes::Tenant),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(in crate::http) async fn change_tenant(
    admin: Admin,
    path: Tenant,
    body: Body,
) -> Result<Json<TenantRow>, Failure> {
    let tenant = path?.tenant.parse()?;
    let change: TenantChange = body::read_json(&admin.node, &body::admin(), body).await?;
    Ok(Json(admin.node.server.store.change_tenant(&tenant, change, admin.caller.name()).await?))
}

/// Returns all that is stored of a tenant or of one of its users, except secrets and credentials.
#[utoipa::path(
    get, path = "/v1/admin/tenants/{tenant}/export", params(TenantPath, UserQuery),
    responses(
        (status = 200, description = "The export", body = Object),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(in crate::http) async fn export(
    admin: Admin,
    path: Tenant,
    query: Result<Query<UserQuery>, QueryRejection>,
) -> Result<impl IntoResponse, Failure> {
    let (tenant, Query(UserQuery { user })) = (path?.tenant.parse()?, query?);
    user.as_deref().map(check_user).transpose()?;
    admin.known(&tenant).await?;
    let (sender, pieces) = mpsc::channel(4);
    let store = admin.node.server.store.clone();
    let writing = tokio::spawn(async move { store.export(&tenant, user.as_deref(), &sender).await });
    // A failure breaks the connection, so that a part of an export cannot pass for all of it.
    let text =
        stream::try_unfold((pieces, writing), async |(mut pieces, writing)| match pieces.recv().await {
            Some(piece) => Ok(Some((piece, (pieces, writing)))),
            None => writing.await?.map(|()| None).map_err(io::Error::other),
        });
    Ok(([(CONTENT_TYPE, "application/json")], Body::from_stream(text)))
}

/// Erases all that is stored or warm of a tenant, on every node. It takes a few seconds. After a failure, repeat it.
#[utoipa::path(
    delete, path = "/v1/admin/tenants/{tenant}", params(TenantPath, UserQuery),
    responses((status = 204, description = "Nothing is left"), (status = "default", description = "A failure", body = shapes::Error)),
)]
pub(in crate::http) async fn erase_tenant(
    admin: Admin,
    path: Tenant,
    query: Result<Query<UserQuery>, QueryRejection>,
    body: Body,
) -> Result<StatusCode, Failure> {
    let (text, _share) = body::read_text(&admin.node, &body::admin(), body, 1024).await?;
    if !matches!(text.trim(), "" | "{}" | "null") {
        return Err(body::refused("must be empty. To erase one user, add ?user=USER."));
    }
    admin.erase(path?.tenant.parse()?, query?.0.user).await
}

/// Erases one user of a tenant in all of its environments, and takes their name out of the audit trail.
#[utoipa::path(
    delete, path = "/v1/admin/tenants/{tenant}/users/{user}", params(TenantPath, UserPath),
    responses((status = 204, description = "Nothing is left"), (status = "default", description = "A failure", body = shapes::Error)),
)]
pub(in crate::http) async fn erase_user(
    admin: Admin,
    path: Tenant,
    user: Result<Path<UserPath>, PathRejection>,
) -> Result<StatusCode, Failure> {
    let Path(UserPath { user }) = user?;
    admin.erase(path?.tenant.parse()?, Some(user)).await
}

impl Admin {
    async fn known(&self, tenant: &TenantId) -> Result<TenantRow, Failure> {
        self.node.flush_audit().await;
        let missing = || Failure::new(ErrorKind::UnknownTool, "nothing is stored for this tenant");
        self.node.server.store.tenant(tenant).await?.ok_or_else(missing)
    }

    async fn erase(self, tenant: TenantId, user: Option<String>) -> Result<StatusCode, Failure> {
        user.as_deref().map(check_user).transpose()?;
        // A mistyped id must not pass for an erasure. It goes ahead all the same, since something may be warm.
        let known = self.known(&tenant).await;
        // A client that gives up must not leave the erasure half done.
        let erasing = tokio::spawn(async move {
            self.node.server.store.erase(&tenant, user.as_deref(), self.caller.name()).await
        });
        erasing
            .await
            .map_err(|_| Failure::new(ErrorKind::Internal, "the erasure was cut short. Repeat it."))??;
        known.map(|_| StatusCode::NO_CONTENT)
    }
}
