//! Reads a request's body, within limits on its size, its time and the memory of all bodies together.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use toolcell::{Error, ErrorKind, TenantId};
use toolcell_catalog::text::{duration, size};

use super::Node;
use super::failure::Failure;

/// Bodies wait in memory before their calls are admitted.
const NODE_BUDGET: usize = 512 << 20;
const TENANT_BUDGET: usize = 128 << 20;
/// This much of each is not counted, since the number of connections bounds it.
const FREE: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Budget(Mutex<(usize, HashMap<TenantId, usize>)>);

/// A body's share of the budget. Keep it for as long as the body.
pub(super) struct Share<'a> {
    budget: &'a Budget,
    tenant: &'a TenantId,
    bytes: usize,
}

pub(super) async fn read<'a>(
    node: &'a Node,
    tenant: &'a TenantId,
    mut body: Body,
    limit: usize,
) -> Result<(Vec<u8>, Share<'a>), Failure> {
    let refused = |status, problem: String| {
        let error = Error::new(ErrorKind::InvalidArguments, format!("the request's body {problem}"));
        Failure::from(error.with_field("", problem)).with_status(status)
    };
    let too_large = || {
        let problem = format!("is larger than the limit of {}. Send less at once.", size(limit as u64));
        refused(StatusCode::PAYLOAD_TOO_LARGE, problem)
    };
    let reading = async {
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let (mut bytes, mut share) = (Vec::new(), Share { budget: &node.budget, tenant, bytes: 0 });
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|_| refused(StatusCode::BAD_REQUEST, "was cut off. Send it again.".into()))?;
            let data = frame.into_data().unwrap_or_default();
            if bytes.len() + data.len() > limit {
                return Err(too_large());
            }
            share.grow_to((bytes.len() + data.len()).saturating_sub(FREE))?;
            bytes.extend_from_slice(&data);
        }
        Ok((bytes, share))
    };
    let patience = node.server.request_timeout;
    tokio::time::timeout(patience, reading).await.unwrap_or_else(|_| {
        let message =
            format!("the request's body did not arrive within {}. Send it again.", duration(patience));
        Err(Failure::new(ErrorKind::Timeout, message).with_status(StatusCode::REQUEST_TIMEOUT))
    })
}

impl Share<'_> {
    fn grow_to(&mut self, bytes: usize) -> Result<(), Error> {
        let more = bytes - self.bytes;
        if more == 0 {
            return Ok(());
        }
        let (total, tenants) = &mut *self.budget.0.lock();
        if *total + more > NODE_BUDGET
            || tenants.get(self.tenant).is_some_and(|own| own + more > TENANT_BUDGET)
        {
            let error =
                Error::new(ErrorKind::Busy, "too many large requests are in progress; try again shortly");
            return Err(error.with_retry_after(Duration::from_secs(1)));
        }
        *tenants.entry(self.tenant.clone()).or_default() += more;
        (*total, self.bytes) = (*total + more, bytes);
        Ok(())
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        if self.bytes > 0 {
            let (total, tenants) = &mut *self.budget.0.lock();
            *total -= self.bytes;
            let left = tenants.remove(self.tenant).unwrap_or_default().saturating_sub(self.bytes);
            tenants.extend((left > 0).then(|| (self.tenant.clone(), left)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenants_large_bodies_leave_room_for_others_and_give_it_back() {
        let (budget, acme, globex) = (Budget::default(), "acme".parse().unwrap(), "globex".parse().unwrap());
        let share = |tenant| Share { budget: &budget, tenant, bytes: 0 };
        let mut first = share(&acme);
        first.grow_to(TENANT_BUDGET).unwrap();
        assert_eq!(share(&acme).grow_to(1).unwrap_err().kind(), ErrorKind::Busy);
        share(&globex).grow_to(TENANT_BUDGET).unwrap();
        drop(first);
        assert_eq!(*budget.0.lock(), (0, HashMap::new()));
    }
}
