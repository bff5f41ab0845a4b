//! `wasi:keyvalue/batch`. As in the standard, a batch is not atomic: one that fails may be partly done.

use tokio::task::coop::consume_budget;
use toolcell_catalog::internal::text::size;
use wasmtime::component::{ComponentType, Linker, LinkerInstance, Lower};

use super::{Error, Handle};
use crate::store::State;

const DRAFT: &str = "wasi:keyvalue/batch@0.2.0-draft";
const DRAFT_2: &str = "wasi:keyvalue/batch@0.2.0-draft2";
/// The host holds all values of a `get-many` at once, and a guest may name one large value many times.
const MAX_READ: usize = 16 << 20;

type Entry = (String, Vec<u8>);

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    for name in [DRAFT, DRAFT_2] {
        let mut batch = linker.instance(name)?;
        link_get_many(&mut batch, |key, value| value.map(|value| (key, value)))?;
        batch.func_wrap_async("set-many", |mut store, (_, entries): (Handle, Vec<Entry>)| {
            Box::new(async move { Ok((store.data_mut().write_many(&entries).await,)) })
        })?;
        batch.func_wrap_async("delete-many", |mut store, (_, keys): (Handle, Vec<String>)| {
            Box::new(async move { Ok((store.data_mut().remove_many(&keys).await,)) })
        })?;
    }
    Ok(())
}

/// The result of `get-many` was changed without a new version, and components exist for both forms. This replaces the
/// first form, a list of optional pairs, with the later one, a list of keys with optional values.
pub(crate) fn link_revised(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    link_get_many(&mut linker.allow_shadowing(true).instance(DRAFT_2)?, |key, value| (key, value))
}

fn link_get_many<T: ComponentType + Lower + 'static>(
    batch: &mut LinkerInstance<'_, State>,
    element: fn(String, Option<Vec<u8>>) -> T,
) -> wasmtime::Result<()> {
    batch.func_wrap_async("get-many", move |mut store, (_, keys): (Handle, Vec<String>)| {
        Box::new(async move { Ok((store.data_mut().read_many(keys, element).await,)) })
    })
}

// An embedder's storage may never yield, so each loop yields to the executor, which lets the deadline end the call.
impl State {
    async fn read_many<T>(
        &mut self,
        keys: Vec<String>,
        element: fn(String, Option<Vec<u8>>) -> T,
    ) -> Result<Vec<T>, Error> {
        let (mut found, mut total) = (Vec::new(), 0);
        for key in keys {
            let value = self.read(&key).await?;
            total += value.as_ref().map_or(0, Vec::len);
            if total > MAX_READ {
                let limit = size(MAX_READ as u64);
                return Err(Error::Other(format!("a batch may read at most {limit}; ask for fewer keys")));
            }
            found.push(element(key, value));
            consume_budget().await;
        }
        Ok(found)
    }

    async fn write_many(&mut self, entries: &[Entry]) -> Result<(), Error> {
        // A bad key or value is refused before anything is written.
        entries.iter().try_for_each(|(key, value)| self.bucket_for(key, value).map(drop))?;
        for (key, value) in entries {
            self.write(key, value).await?;
            consume_budget().await;
        }
        Ok(())
    }

    async fn remove_many(&mut self, keys: &[String]) -> Result<(), Error> {
        for key in keys {
            self.remove(key).await?;
            consume_budget().await;
        }
        Ok(())
    }
}
