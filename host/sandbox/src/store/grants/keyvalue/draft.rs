//! `wasi:keyvalue@0.2.0-draft`, on the same bucket as its successor. Its cursors are numbers, its counters have no
//! sign, and it has no swaps.

use wasmtime::component::{ComponentType, Linker, Lower, ResourceType};

use super::store::{Bucket, Host, HostBucket};
use super::{Error, Handle};
use crate::store::State;

#[derive(ComponentType, Lower)]
#[component(record)]
struct NumberedPage {
    keys: Vec<String>,
    /// How many keys have been listed, if there may be more.
    cursor: Option<u64>,
}

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut interface = linker.instance("wasi:keyvalue/store@0.2.0-draft")?;
    interface.resource("bucket", ResourceType::host::<Bucket>(), |_, _| Ok(()))?;
    interface.func_wrap_async("open", |mut store, (name,): (String,)| {
        Box::new(async move { Ok((Host::open(store.data_mut(), name).await?,)) })
    })?;
    interface.func_wrap_async("[method]bucket.get", |mut store, (_, key): (Handle, String)| {
        Box::new(async move { Ok((store.data_mut().read(&key).await,)) })
    })?;
    interface.func_wrap_async(
        "[method]bucket.set",
        |mut store, (_, key, value): (Handle, String, Vec<u8>)| {
            Box::new(async move { Ok((store.data_mut().write(&key, &value).await,)) })
        },
    )?;
    interface.func_wrap_async("[method]bucket.delete", |mut store, (_, key): (Handle, String)| {
        Box::new(async move { Ok((store.data_mut().remove(&key).await,)) })
    })?;
    interface.func_wrap_async("[method]bucket.exists", |mut store, (bucket, key): (Handle, String)| {
        Box::new(async move { Ok((HostBucket::exists(store.data_mut(), bucket, key).await?,)) })
    })?;
    interface.func_wrap_async(
        "[method]bucket.list-keys",
        |mut store, (_, cursor): (Handle, Option<u64>)| {
            Box::new(async move { Ok((store.data_mut().numbered_page(cursor.unwrap_or(0)).await,)) })
        },
    )?;
    linker.instance("wasi:keyvalue/atomics@0.2.0-draft")?.func_wrap_async(
        "increment",
        |mut store, (_, key, delta): (Handle, String, u64)| {
            Box::new(async move { Ok((store.data_mut().add(&key, delta).await,)) })
        },
    )
}

impl State {
    /// Lists the keys from a numeric cursor. The latest cursor continues after its key, so a guest that deletes what it
    /// has listed misses nothing. Any other cursor is counted from the first key.
    async fn numbered_page(&mut self, cursor: u64) -> Result<NumberedPage, Error> {
        let (mut listed, mut after) =
            self.grants.keyvalue.key_cursor.take().filter(|(at, _)| *at == cursor).unwrap_or_default();
        loop {
            let mut page = self.page(&after).await?;
            let skipped = usize::try_from(cursor - listed).unwrap_or(usize::MAX);
            listed += page.keys.len() as u64;
            match page.cursor {
                Some(last) if listed <= cursor => after = last,
                last => {
                    let keys = page.keys.split_off(skipped.min(page.keys.len()));
                    self.grants.keyvalue.key_cursor = last.map(|last| (listed, last));
                    return Ok(NumberedPage {
                        keys,
                        cursor: self.grants.keyvalue.key_cursor.as_ref().map(|_| listed),
                    });
                }
            }
        }
    }
}
