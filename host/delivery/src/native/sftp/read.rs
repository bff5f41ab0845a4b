//! Lists a folder and gets a file, within bounds that hold whatever the server claims.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::try_join_all;
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::protocol::{FileAttributes, FileType, OpenFlags, StatusCode};
use serde_json::{Value, json};
use toolcell::{Error, Result};
use toolcell_catalog::internal::text::size;

use super::folder::{CHUNK, Folder, IN_FLIGHT, Key, MAX_KEY, failed, file_type, has_status, is_name};
use crate::native::files;
use crate::time;

/// A server lists in no order, so each page reads the whole folder.
const MAX_ENTRIES: usize = 100_000;
/// The room in a result for all but the content.
const RESULT_OVERHEAD: u64 = 8 << 10;

impl Folder {
    /// Lists the files and folders that start with `prefix` and sort after `after`. Links and devices are left out.
    pub async fn list(&self, prefix: Key<'_>, after: &str, limit: usize) -> Result<Value> {
        let mut entries = BTreeMap::new();
        if self.enter(prefix, false).await? {
            entries = self.first_entries(prefix, after, limit + 1).await?;
        }
        let token =
            (entries.len() > limit).then(|| entries.keys().nth(limit - 1).map(|it| files::token_of(it)));
        let (mut objects, mut prefixes) = (Vec::new(), Vec::new());
        for (key, attributes) in entries.into_iter().take(limit) {
            match key.ends_with('/') {
                true => prefixes.push(key),
                false => objects.push(object(&key, &attributes)),
            }
        }
        Ok(json!({"objects": objects, "prefixes": prefixes, "continuation_token": token}))
    }

    async fn first_entries(
        &self,
        prefix: Key<'_>,
        after: &str,
        count: usize,
    ) -> Result<BTreeMap<String, FileAttributes>> {
        let failure =
            |error| failed("list", if prefix.parent.is_empty() { "." } else { prefix.parent }, error);
        let handle = self.sftp.opendir(self.path(prefix.parent)).await.map_err(failure)?.handle;
        let mut entries = BTreeMap::new();
        let mut seen = 0;
        // The entries `.` and `..` come on top.
        while seen <= MAX_ENTRIES + 2 {
            let batch = match self.sftp.readdir(&handle).await {
                Err(error) if has_status(&error, StatusCode::Eof) => return Ok(entries),
                batch => batch.map_err(failure)?.files,
            };
            seen += batch.len().max(1);
            for entry in
                batch.into_iter().filter(|it| it.filename.starts_with(prefix.name) && is_name(&it.filename))
            {
                let key = match file_type(&entry.attrs) {
                    FileType::File => format!("{}{}", prefix.parent, entry.filename),
                    FileType::Dir => format!("{}{}/", prefix.parent, entry.filename),
                    _ => continue,
                };
                if key.as_str() > after && key.len() <= MAX_KEY {
                    entries.insert(key, entry.attrs);
                }
                if entries.len() > count {
                    entries.pop_last();
                }
            }
        }
        Err(Error::tool(format!(
            "the folder has more than {MAX_ENTRIES} entries, too many to list. Get a file by its key."
        )))
    }

    /// Gets a page of a file, by its offset and length, or else all of it if that fits a result of `max_output` bytes.
    pub async fn get(&self, key: Key<'_>, page: Option<(u64, u64)>, max_output: u64) -> Result<Value> {
        let missing = || Error::tool(format!("there is no file '{}' in the tool's folder", key.whole));
        let attributes = self.file(key, false).await?.ok_or_else(missing)?;
        let (offset, length) = page.unwrap_or((0, max_output.saturating_sub(RESULT_OVERHEAD) / 4 * 3));
        let too_large = || {
            let message =
                format!("'{}' is larger than the {} that one result holds", key.whole, size(length));
            Error::tool(format!(
                "{message}. Get it in pages: give the offset 0, and then each page's next_offset."
            ))
        };
        if page.is_none() && attributes.len() > length {
            return Err(too_large());
        }
        let failure = |error| failed("read", key.whole, error);
        let opened = self.sftp.open(self.path(key.whole), OpenFlags::READ, FileAttributes::empty()).await;
        let handle = opened.map_err(failure)?.handle;
        // One more byte tells whether the file goes on, which its size may not.
        let expected = attributes.len().saturating_sub(offset);
        let mut bytes = self.read(&handle, offset, length as usize + 1, expected).await.map_err(failure)?;
        let is_last = bytes.len() as u64 <= length;
        if page.is_none() && !is_last {
            return Err(too_large());
        }
        bytes.truncate(length as usize);
        let encoding = match offset {
            0 => files::marked_encoding(&bytes),
            _ => files::marked_encoding(&self.read_chunk(&handle, 0, 3).await.map_err(failure)?),
        };
        // Some servers count a download only once the file is closed. The content is whole either way.
        let _ = self.sftp.close(handle).await;

        let text = files::decode(&bytes, encoding, offset == 0, is_last);
        let mut result = object(key.whole, &attributes);
        result["content_type"] = files::media_type(key.name, text.is_some()).into();
        result["encoding"] = if text.is_some() { "text" } else { "base64" }.into();
        let (content, used) = text.unwrap_or_else(|| (STANDARD.encode(&bytes), bytes.len()));
        result["next_offset"] = json!((!is_last).then_some(offset + used as u64));
        result["content"] = content.into();
        // Escapes can make text longer than base64 would.
        if page.is_none() && result.to_string().len() as u64 > max_output {
            return Err(too_large());
        }
        Ok(result)
    }

    /// Reads `length` bytes, or up to the file's end. `expected` only says how many requests are worth sending at once.
    async fn read(
        &self,
        handle: &str,
        offset: u64,
        length: usize,
        expected: u64,
    ) -> Result<Vec<u8>, SftpError> {
        let mut bytes = Vec::new();
        let at_once = expected.div_ceil(CHUNK as u64).clamp(1, IN_FLIGHT as u64) as usize;
        while bytes.len() < length {
            let starts = (bytes.len()..length).step_by(CHUNK).take(at_once);
            let reads =
                starts.map(|start| self.read_chunk(handle, offset + start as u64, CHUNK.min(length - start)));
            for chunk in try_join_all(Vec::from_iter(reads)).await? {
                bytes.extend_from_slice(&chunk);
                if chunk.len() < CHUNK {
                    return Ok(bytes);
                }
            }
        }
        Ok(bytes)
    }

    /// Reads `length` bytes, or up to the file's end. A server may answer a request with fewer than it has.
    async fn read_chunk(&self, handle: &str, offset: u64, length: usize) -> Result<Vec<u8>, SftpError> {
        let mut chunk = Vec::new();
        while chunk.len() < length {
            let wanted = length - chunk.len();
            match self.sftp.read(handle, offset + chunk.len() as u64, wanted as u32).await {
                Ok(read) if (1..=wanted).contains(&read.data.len()) => chunk.extend(read.data),
                Ok(_) => return Err(SftpError::UnexpectedPacket),
                Err(error) if has_status(&error, StatusCode::Eof) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(chunk)
    }
}

fn object(key: &str, attributes: &FileAttributes) -> Value {
    let modified = attributes.mtime.and_then(|seconds| time::to_rfc3339(i64::from(seconds) * 1000));
    json!({"key": key, "size": attributes.size, "last_modified": modified})
}
