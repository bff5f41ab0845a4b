//! A provider for testing, which accepts every message and sends none.

use connector_kit::{Email, Members, Prepared, Sent};
use toolcell_sdk::{Context, Result};

use crate::Backend;

pub const BACKEND: Backend = Backend { required: &[], check: |_| Ok(()), prepare, send };

fn prepare(_body: Members) -> Result<Prepared> {
    Ok(Prepared { parameters: Some(Email::schema()), ..Prepared::default() })
}

fn send(_context: &Context, _body: Members, _email: &Email) -> Result<Sent> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|error| format!("no id could be made for the message: {error}"))?;
    let note = Some("nothing was sent, as the provider is mock".to_owned());
    Ok(Sent { note, ..Sent::new(&format!("mock-{:032x}", u128::from_le_bytes(random)), None) })
}
