//! Reads a request's body, within limits on its size, its time and the memory of all bodies together.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use toolcell::internal::{RuntimeExt, read};
use toolcell::{Arguments, Error, ErrorKind, TenantId};
use toolcell_catalog::internal::text::{duration, size};
use toolcell_catalog::internal::{Budget, Share};

use super::ServerState;
use crate::failure::Failure;

/// This much of each body is not counted, since the number of connections bounds it.
const UNCOUNTED_BYTES: usize = 16 << 10;
/// Past this much of a body, a tenant's requests take turns to read.
const TAKE_TURNS_AFTER: usize = 256 << 10;
const MAX_JSON: usize = 64 << 10;
const MAX_COMPONENT: usize = toolcell::internal::MAX_COMPONENT_SIZE as usize;
/// How many times the request timeout an upload may take: the ratio of the largest component to the largest arguments.
const UPLOAD_TIMEOUT_FACTOR: u32 = (MAX_COMPONENT / Arguments::MAX_SIZE) as u32;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) fn upload_budget() -> Arc<Budget> {
    Budget::new(2 * MAX_COMPONENT, 2 * MAX_COMPONENT)
}

/// The failure for an invalid body. `problem` completes a sentence that starts with "the request's body".
pub(super) fn refused(problem: &str) -> Failure {
    Error::new(ErrorKind::InvalidArguments, format!("the request's body {problem}"))
        .with_field("", problem)
        .into()
}

/// Reads a body. The share counts its memory, so keep the share for as long as the bytes.
pub(super) async fn read(
    node: &ServerState,
    tenant: &TenantId,
    body: Body,
    limit: usize,
) -> Result<(Vec<u8>, Share), Failure> {
    read_within(node, tenant, body, limit, node.budgets.bodies.share(tenant), node.server.request_timeout)
        .await
}

/// Reads a body as text. UTF-8 is not copied, and only loses its byte order mark. UTF-16 must have such a mark.
pub(super) async fn read_text(
    node: &ServerState,
    tenant: &TenantId,
    body: Body,
    limit: usize,
) -> Result<(String, Share), Failure> {
    let (mut bytes, share) = read(node, tenant, body, limit).await?;
    if bytes.starts_with(BYTE_ORDER_MARK) {
        bytes.drain(..BYTE_ORDER_MARK.len());
    }
    let text = String::from_utf8(bytes).or_else(|other| read::decode(other.as_bytes()));
    Ok((text.map_err(|_| refused("is not valid JSON: it must be UTF-8"))?, share))
}

/// Reads a small body as JSON.
pub(super) async fn read_json<T: DeserializeOwned>(
    node: &ServerState,
    tenant: &TenantId,
    body: Body,
) -> Result<T, Failure> {
    let (text, _share) = read_text(node, tenant, body, MAX_JSON).await?;
    serde_json::from_str(&text).map_err(|error| refused(&format!("is refused: {error}")))
}

/// The name under which the budgets count what belongs to no tenant.
pub(super) fn admin() -> TenantId {
    "admin".parse().expect("that is a valid id")
}

/// Reads an uploaded component. Uploads have a budget of their own, so they take no tenant's room.
pub(super) async fn read_component(node: &ServerState, body: Body) -> Result<(Vec<u8>, Share), Failure> {
    let admin = admin();
    let share = node.uploads.share(&admin);
    read_within(node, &admin, body, MAX_COMPONENT, share, node.server.request_timeout * UPLOAD_TIMEOUT_FACTOR)
        .await
}

/// Reads a component or a file that a tenant uploads. It counts among the tenant's bodies.
pub(super) async fn read_tenants_component(
    node: &ServerState,
    tenant: &TenantId,
    body: Body,
    limit: usize,
) -> Result<(Vec<u8>, Share), Failure> {
    let timeout = node.server.request_timeout * limit.div_ceil(Arguments::MAX_SIZE) as u32;
    read_within(node, tenant, body, limit, node.budgets.bodies.share(tenant), timeout).await
}

/// Fails a slow request whose key may be gone by now. It could otherwise store what an erasure was meant to delete.
pub(super) fn check_not_erased(node: &ServerState, tenant: &TenantId, since: Instant) -> Result<(), Failure> {
    if node.server.runtime.has_erased_since(tenant, since) {
        return Err(Failure::busy("there was an erasure in this tenant during the request"));
    }
    Ok(())
}

async fn read_within(
    node: &ServerState,
    tenant: &TenantId,
    mut body: Body,
    limit: usize,
    mut share: Share,
    timeout: Duration,
) -> Result<(Vec<u8>, Share), Failure> {
    let too_large = || {
        let problem = format!("is larger than the limit of {}. Send less at once.", size(limit as u64));
        refused(&problem).with_status(StatusCode::PAYLOAD_TOO_LARGE)
    };
    let began = Instant::now();
    let reading = async {
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame
                .map_err(|_| refused("was cut off. Send it again.").with_status(StatusCode::BAD_REQUEST))?;
            let data = frame.into_data().unwrap_or_default();
            if bytes.len() + data.len() > limit {
                return Err(too_large());
            }
            if !share.grow_to((bytes.len() + data.len()).saturating_sub(UNCOUNTED_BYTES)) {
                return Err(Failure::busy("too many large requests are in progress"));
            }
            // A tenant then copies one piece in each round of the executor, however many it is sending.
            if bytes.len() > TAKE_TURNS_AFTER {
                let _turn = node.body_read_turns.semaphore(tenant, 1).acquire_owned().await;
                tokio::task::yield_now().await;
            }
            bytes.extend_from_slice(&data);
        }
        check_not_erased(node, tenant, began)?;
        Ok((bytes, share))
    };
    tokio::time::timeout(timeout, reading).await.unwrap_or_else(|_| {
        let message =
            format!("the request's body did not arrive within {}. Send it again.", duration(timeout));
        Err(Failure::new(ErrorKind::Timeout, message).with_status(StatusCode::REQUEST_TIMEOUT))
    })
}
