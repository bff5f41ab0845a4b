//! A component that knows nothing of Toolcell, and imports the drafts of WASI's key-value and logging interfaces.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

use self::wasi::keyvalue0_2_0_draft as first;
use self::wasi::keyvalue0_2_0_draft2 as second;
use self::wasi::logging::logging::{Level, log};

wit_bindgen::generate!({ path: "wasi_drafts.wit", generate_all });
export!(Drafts);

type Sizes = Vec<Option<u32>>;

struct Drafts;

fn text(error: impl std::fmt::Debug) -> String {
    format!("{error:?}")
}

fn bucket() -> Result<first::store::Bucket, String> {
    first::store::open("").map_err(text)
}

impl Guest for Drafts {
    fn fill(count: u32, size: u32) -> Result<(), String> {
        let entries = Vec::from_iter((0..count).map(|key| (key.to_string(), vec![0; size as usize])));
        second::batch::set_many(&second::store::open("default").map_err(text)?, &entries).map_err(text)
    }

    fn sizes(keys: Vec<String>) -> Result<(Sizes, Sizes), String> {
        let pairs = first::batch::get_many(&bucket()?, &keys).map_err(text)?;
        let values = second::batch::get_many(&second::store::open("").map_err(text)?, &keys).map_err(text)?;
        Ok((
            pairs.into_iter().map(|pair| pair.map(|(_, value)| value.len() as u32)).collect(),
            values.into_iter().map(|(_, value)| value.map(|value| value.len() as u32)).collect(),
        ))
    }

    fn page(cursor: Option<u64>) -> Result<(Vec<String>, Option<u64>), String> {
        bucket()?.list_keys(cursor).map(|page| (page.keys, page.cursor)).map_err(text)
    }

    fn drain() -> Result<u32, String> {
        let bucket = bucket()?;
        let mut cursor = None;
        let mut count = 0;
        loop {
            let page = bucket.list_keys(cursor).map_err(text)?;
            first::batch::delete_many(&bucket, &page.keys).map_err(text)?;
            cursor = page.cursor;
            count += page.keys.len() as u32;
            if cursor.is_none() {
                return Ok(count);
            }
        }
    }

    fn increment(key: String, delta: u64) -> Result<u64, String> {
        first::atomics::increment(&bucket()?, &key, delta).map_err(text)
    }

    fn round_trip(value: String) -> Result<(Option<String>, bool), String> {
        let bucket = bucket()?;
        bucket.set("key", value.as_bytes()).map_err(text)?;
        let found = bucket.get("key").map_err(text)?.map(String::from_utf8).transpose().map_err(text)?;
        bucket.delete("key").map_err(text)?;
        Ok((found, bucket.exists("key").map_err(text)?))
    }

    fn log(message: String) {
        for level in [Level::Trace, Level::Debug, Level::Info, Level::Warn, Level::Error, Level::Critical] {
            log(level, "shop", &message);
        }
    }
}
