//! Puts and deletes a file.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::try_join_all;
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::extensions::HardlinkExtension;
use russh_sftp::protocol::{FileAttributes, OpenFlags, Packet, StatusCode};
use serde_json::{Value, json};
use toolcell::Result;
use uuid::Uuid;

use super::folder::{CHUNK, Folder, IN_FLIGHT, Key, POSIX_RENAME, failed, has_status};
use crate::errors::invalid_argument;
use crate::native::files::FileArguments;

/// The bytes that a call puts.
pub(super) fn content(arguments: FileArguments<'_>) -> Result<Cow<'_, [u8]>> {
    let text = arguments.required("content")?;
    match arguments.text("encoding")? {
        None | Some("text") => Ok(text.as_bytes().into()),
        Some("base64") => {
            let not_base64 =
                |error| invalid_argument("content", format!("it must be padded base64: {error}"));
            Ok(STANDARD.decode(text).map_err(not_base64)?.into())
        }
        Some(_) => Err(invalid_argument("encoding", "it must be text or base64")),
    }
}

impl Folder {
    pub async fn put(&self, key: Key<'_>, content: &[u8]) -> Result<Value> {
        let old = self.file(key, true).await?;
        let failure = |error| failed("write", key.whole, error);
        let is_atomic = self.put_atomically(key, content, old.as_ref()).await.map_err(failure)?;
        if !is_atomic {
            // An exclusive creation follows no link that has appeared meanwhile.
            let mode = if old.is_some() { OpenFlags::TRUNCATE } else { OpenFlags::EXCLUDE };
            let flags = OpenFlags::WRITE | OpenFlags::CREATE | mode;
            let opened = self.sftp.open(self.path(key.whole), flags, FileAttributes::empty()).await;
            self.write(&opened.map_err(failure)?.handle, content).await.map_err(failure)?;
        }
        Ok(json!({"key": key.whole, "size": content.len(), "atomic": is_atomic}))
    }

    /// As with `s3`, deleting a file that is not there succeeds.
    pub async fn delete(&self, key: Key<'_>) -> Result<Value> {
        if self.file(key, false).await?.is_some() {
            self.sftp.remove(self.path(key.whole)).await.map_err(|it| failed("delete", key.whole, it))?;
        }
        Ok(json!({"key": key.whole, "deleted": true}))
    }

    /// Writes a temporary file and renames it. Returns false if the server does not allow that.
    async fn put_atomically(
        &self,
        key: Key<'_>,
        content: &[u8],
        old: Option<&FileAttributes>,
    ) -> Result<bool, SftpError> {
        if old.is_some() && !self.has_posix_rename {
            return Ok(false);
        }
        let temporary = self.path(&format!("{}.toolcell-{}.tmp", key.parent, Uuid::new_v4().simple()));
        let permissions = old.and_then(|old| old.permissions).map(|mode| mode & 0o777);
        let attributes = FileAttributes { permissions, ..FileAttributes::empty() };
        let flags = OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::EXCLUDE;
        let handle = match self.sftp.open(&temporary, flags, attributes.clone()).await {
            Err(error) if is_not_allowed(&error) => return Ok(false),
            opened => opened?.handle,
        };
        if permissions.is_some() {
            // The server's umask may have taken some of the old permissions away. Not every server lets them be set.
            let _ = self.sftp.fsetstat(&handle, attributes).await;
        }
        let outcome = match self.write(&handle, content).await {
            Ok(()) => match self.rename(&temporary, &self.path(key.whole)).await {
                Ok(()) => return Ok(true),
                Err(error) if is_not_allowed(&error) => Ok(false),
                Err(error) => Err(error),
            },
            Err(error) => Err(error),
        };
        let _ = self.sftp.remove(temporary).await;
        outcome
    }

    /// Writes a file and closes it, which is when some servers report a full disk.
    async fn write(&self, handle: &str, content: &[u8]) -> Result<(), SftpError> {
        for first in (0..content.len()).step_by(CHUNK * IN_FLIGHT) {
            let mut writes = Vec::new();
            for (index, chunk) in content[first..].chunks(CHUNK).take(IN_FLIGHT).enumerate() {
                writes.push(self.sftp.write(handle, (first + index * CHUNK) as u64, chunk.to_vec()));
            }
            try_join_all(writes).await?;
        }
        self.sftp.close(handle).await.map(drop)
    }

    async fn rename(&self, from: &str, to: &str) -> Result<(), SftpError> {
        if !self.has_posix_rename {
            return self.sftp.rename(from, to).await.map(drop);
        }
        // The library lacks this extension, whose request has the same two paths as that for a hard link.
        let paths = HardlinkExtension { oldpath: from.to_owned(), newpath: to.to_owned() };
        match self.sftp.extended(POSIX_RENAME, paths.try_into()?).await? {
            Packet::Status(status) if status.status_code == StatusCode::Ok => Ok(()),
            Packet::Status(status) => Err(status.into()),
            _ => Err(SftpError::UnexpectedPacket),
        }
    }
}

fn is_not_allowed(error: &SftpError) -> bool {
    has_status(error, StatusCode::PermissionDenied) || has_status(error, StatusCode::OpUnsupported)
}
