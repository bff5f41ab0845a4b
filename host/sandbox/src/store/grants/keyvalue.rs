//! One bucket for each scope and plugin, through `wasi:keyvalue`.

pub(super) mod batch;
mod draft;
mod view;

use toolcell_catalog::internal::text::size;
use toolcell_catalog::internal::{CallExt, RestrictionExt, USER_KEY_MARK, Write};
use toolcell_catalog::{Bucket, ErrorKind, StateOwner};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::wasi::keyvalue::atomics::{self, CasError};
use self::bindings::wasi::keyvalue::store::{self, Error, KeyResponse};
use self::view::BucketView;
use super::Grant;
use crate::store::{Remedy, State};

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        interfaces: "import wasi:keyvalue/store@0.2.0-draft2; import wasi:keyvalue/atomics@0.2.0-draft2;",
        imports: { default: async | trappable },
        with: { "wasi:keyvalue/atomics.cas": super::Cas },
    });
}

const MAX_KEY: usize = 512;
const MAX_VALUE: usize = 1 << 20;
const PAGE: usize = 1000;
/// Each open swap holds a value in the host's memory.
const MAX_OPEN_SWAPS: usize = 16;

#[derive(Default)]
pub(super) struct KeyValueGrant {
    open_swaps: usize,
    /// The latest numeric cursor that `list-keys` returned, and the key that it stands for.
    key_cursor: Option<(u64, String)>,
}

/// What a key held when a swap began.
pub struct Cas {
    key: String,
    seen: Option<Vec<u8>>,
}

/// The outer error is a trap, the inner one the guest's to handle.
type Answer<T, E = Error> = wasmtime::Result<Result<T, E>>;

impl Grant for KeyValueGrant {
    fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
        store::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
        atomics::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
        draft::link(linker)?;
        batch::link(linker)
    }

    fn weight(&self) -> u64 {
        (self.open_swaps * MAX_VALUE) as u64
    }
}

impl State {
    /// Returns what the call may use. A guest's handle carries nothing: the bucket follows from the current call.
    fn bucket(&self) -> Result<BucketView, Error> {
        let (binding, call) = (&self.binding, self.call.as_ref().ok_or(Error::AccessDenied)?);
        let Some(quota) = binding.settings.keyvalue else {
            binding.refuse(call, "the key-value store", Remedy::Setting("[allow] keyvalue = true"));
            return Err(Error::AccessDenied);
        };
        let storage = binding.services.keyvalue.clone().ok_or_else(|| {
            call.note_outage();
            Error::Other("this host has no key-value storage".to_owned())
        })?;
        if call.is_erased() {
            return Err(Error::Other("the data was erased during this call".to_owned()));
        }
        let user = call.user().filter(|_| binding.settings.state != StateOwner::Tenant);
        let name = binding.settings.bucket.as_deref().unwrap_or(&binding.name);
        Ok(BucketView::new(storage, Bucket::new(call.scope().clone(), name, quota), user))
    }

    fn bucket_for(&self, key: &str, value: &[u8]) -> Result<BucketView, Error> {
        if !(1..=MAX_KEY).contains(&key.len()) {
            return Err(Error::Other(format!("a key must have 1 to {MAX_KEY} bytes")));
        }
        if key.starts_with(USER_KEY_MARK) {
            return Err(Error::Other(
                "a key may not start with U+10FFFF, which the host reserves".to_owned(),
            ));
        }
        if value.len() > MAX_VALUE {
            return Err(Error::Other(format!("a value may have at most {}", size(MAX_VALUE as u64))));
        }
        self.bucket()
    }

    fn bucket_to_change(&self, key: &str, value: &[u8]) -> Result<BucketView, Error> {
        let bucket = self.bucket_for(key, value)?;
        let may_write = self.call.as_ref().is_some_and(|call| call.try_write(Write::Value));
        may_write.then_some(bucket).ok_or(Error::AccessDenied)
    }

    fn storage_failed(&self, error: &toolcell_catalog::Error) -> Error {
        if let Some(call) = &self.call {
            if error.kind() == ErrorKind::Denied {
                let twice = size(self.binding.settings.keyvalue.unwrap_or_default().saturating_mul(2));
                let line = format!("[allow] keyvalue = {twice:?}");
                self.binding.refuse(call, "more key-value storage", Remedy::Setting(&line));
            } else {
                call.note_outage();
            }
        }
        Error::Other(error.to_string())
    }

    /// Runs one access to the bucket, as a step of the call's trace.
    async fn access<T, F: Future<Output = toolcell_catalog::Result<T>>>(
        &mut self,
        (verb, key): (&str, &str),
        bucket: Result<BucketView, Error>,
        run: impl FnOnce(BucketView) -> F,
        describe: impl FnOnce(&T) -> String,
    ) -> Result<T, Error> {
        let what = || format!("keyvalue {verb} {key:?}");
        let span = self.call.as_ref().map(|call| self.binding.trace(call, what)).unwrap_or_default();
        let outcome = match bucket {
            Ok(bucket) => run(bucket).await.map_err(|error| self.storage_failed(&error)),
            Err(refusal) => Err(refusal),
        };
        span.end(|| match &outcome {
            Ok(value) => describe(value),
            Err(Error::Other(why)) => why.clone(),
            Err(_) => "denied".to_owned(),
        });
        outcome
    }

    async fn read(&mut self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        let describe =
            |found: &Option<Vec<u8>>| found.as_ref().map_or("none".to_owned(), |it| size(it.len() as u64));
        self.access(("get", key), self.bucket_for(key, &[]), async |it| it.get(key).await, describe).await
    }

    async fn write(&mut self, key: &str, value: &[u8]) -> Result<(), Error> {
        let (bucket, describe) = (self.bucket_to_change(key, value), |(): &()| size(value.len() as u64));
        self.access(("set", key), bucket, async |it| it.set(key, value).await, describe).await
    }

    async fn replace(&mut self, key: &str, old: Option<&[u8]>, new: &[u8]) -> Result<bool, Error> {
        let describe =
            |is_done: &bool| if *is_done { size(new.len() as u64) } else { "changed meanwhile".to_owned() };
        self.access(
            ("swap", key),
            self.bucket_to_change(key, new),
            async |it| it.swap(key, old, new).await,
            describe,
        )
        .await
    }

    async fn remove(&mut self, key: &str) -> Result<(), Error> {
        let bucket = self.bucket_to_change(key, &[]);
        self.access(("delete", key), bucket, async |it| it.delete(key).await, |()| "ok".to_owned()).await
    }

    async fn page(&mut self, after: &str) -> Result<KeyResponse, Error> {
        let bucket = if after.is_empty() { self.bucket() } else { self.bucket_for(after, &[]) };
        let describe = |keys: &Vec<String>| format!("{} keys", keys.len());
        let keys = self
            .access(("list after", after), bucket, async |it| it.keys(after, PAGE).await, describe)
            .await?;
        Ok(KeyResponse { cursor: keys.get(PAGE - 1).cloned(), keys })
    }

    /// Adds to a counter with compare-and-swap. The call's deadline bounds the retries.
    async fn add<N>(&mut self, key: &str, delta: N) -> Result<N, Error>
    where
        N: Copy + Into<i128> + TryFrom<i128> + ToString,
    {
        loop {
            let seen = self.read(key).await?;
            let number =
                seen.as_deref().map_or(Some(0), |text| str::from_utf8(text).ok()?.parse::<i128>().ok());
            let sum = number.and_then(|number| N::try_from(number.checked_add(delta.into())?).ok());
            let sum =
                sum.ok_or_else(|| Error::Other("the value or the sum is no 64-bit whole number".into()))?;
            if self.replace(key, seen.as_deref(), sum.to_string().as_bytes()).await? {
                return Ok(sum);
            }
            tokio::task::yield_now().await;
        }
    }

    async fn begin_swap(&mut self, key: String) -> Answer<Resource<Cas>> {
        if self.grants.keyvalue.open_swaps >= MAX_OPEN_SWAPS {
            return Ok(Err(Error::Other(format!("at most {MAX_OPEN_SWAPS} swaps may be open at once"))));
        }
        match self.read(&key).await {
            Ok(seen) => {
                self.grants.keyvalue.open_swaps += 1;
                Ok(Ok(self.table().push(Cas { key, seen })?))
            }
            Err(error) => Ok(Err(error)),
        }
    }

    fn end_swap(&mut self, cas: Resource<Cas>) -> wasmtime::Result<Cas> {
        let cas = self.table().delete(cas)?;
        self.grants.keyvalue.open_swaps -= 1;
        Ok(cas)
    }
}

type Handle = Resource<store::Bucket>;

impl store::Host for State {
    async fn open(&mut self, name: String) -> Answer<Handle> {
        let is_its_own = matches!(name.as_str(), "" | "default");
        Ok(self.bucket().and_then(|_| is_its_own.then(|| Resource::new_own(0)).ok_or(Error::NoSuchStore)))
    }
}

impl store::HostBucket for State {
    async fn get(&mut self, _: Handle, key: String) -> Answer<Option<Vec<u8>>> {
        Ok(self.read(&key).await)
    }

    async fn set(&mut self, _: Handle, key: String, value: Vec<u8>) -> Answer<()> {
        Ok(self.write(&key, &value).await)
    }

    async fn delete(&mut self, _: Handle, key: String) -> Answer<()> {
        Ok(self.remove(&key).await)
    }

    async fn exists(&mut self, _: Handle, key: String) -> Answer<bool> {
        Ok(self.read(&key).await.map(|value| value.is_some()))
    }

    async fn list_keys(&mut self, _: Handle, cursor: Option<String>) -> Answer<KeyResponse> {
        Ok(self.page(&cursor.unwrap_or_default()).await)
    }

    async fn drop(&mut self, _: Handle) -> wasmtime::Result<()> {
        Ok(())
    }
}

impl atomics::Host for State {
    async fn increment(&mut self, _: Handle, key: String, delta: i64) -> Answer<i64> {
        Ok(self.add(&key, delta).await)
    }

    async fn swap(&mut self, cas: Resource<Cas>, value: Vec<u8>) -> Answer<(), CasError> {
        let Cas { key, seen } = self.end_swap(cas)?;
        Ok(match self.replace(&key, seen.as_deref(), &value).await {
            Ok(true) => Ok(()),
            Ok(false) => {
                Err(self.begin_swap(key).await?.map_or_else(CasError::StoreError, CasError::CasFailed))
            }
            Err(error) => Err(CasError::StoreError(error)),
        })
    }
}

impl atomics::HostCas for State {
    async fn new(&mut self, _: Handle, key: String) -> Answer<Resource<Cas>> {
        self.begin_swap(key).await
    }

    async fn current(&mut self, cas: Resource<Cas>) -> Answer<Option<Vec<u8>>> {
        Ok(Ok(self.table().get(&cas)?.seen.clone()))
    }

    async fn drop(&mut self, cas: Resource<Cas>) -> wasmtime::Result<()> {
        self.end_swap(cas).map(drop)
    }
}
