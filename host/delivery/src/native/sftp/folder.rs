//! The folder that a tool cannot leave. No key has `..`, and no symbolic link below the folder is followed.

use russh::ChannelMsg;
use russh_sftp::client::RawSftpSession;
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::protocol::{FileAttributes, FileType, StatusCode};
use toolcell::{Error, Result};

use super::connection::{Connection, broken, quoted};
use crate::errors::invalid_argument;

pub(super) const MAX_KEY: usize = 1024;
const MAX_DEPTH: usize = 32;
/// The bytes of one read or write, which every server must take.
pub(super) const CHUNK: usize = 32 << 10;
/// How many reads or writes are under way at once, so that a distant server is not waited for each time.
pub(super) const IN_FLIGHT: usize = 16;
pub(super) const POSIX_RENAME: &str = "posix-rename@openssh.com";
/// Longer than any tool's own timeout, which is what ends a call.
const REQUEST_TIMEOUT_SECONDS: u64 = 600;

/// A path below the folder.
#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    pub whole: &'a str,
    /// The folders that lead to the name. It is empty, or ends in `/`.
    pub parent: &'a str,
    pub name: &'a str,
}

pub(super) struct Folder {
    pub sftp: RawSftpSession,
    /// Whether the server can rename a file over another.
    pub has_posix_rename: bool,
    /// The folder's path, which ends in `/`.
    root: String,
    _connection: Connection,
}

impl<'a> Key<'a> {
    pub fn of_file(key: &'a str) -> Result<Self> {
        let key = Self::parse(key).filter(|key| is_name(key.name));
        key.ok_or_else(|| invalid_path("key"))
    }

    /// Reads the start of some keys, whose last part need not be a whole name.
    pub fn of_prefix(prefix: &'a str) -> Result<Self> {
        let prefix = Self::parse(prefix).filter(|it| matches!(it.name, "" | ".") || is_name(it.name));
        prefix.ok_or_else(|| invalid_path("prefix"))
    }

    fn parse(whole: &'a str) -> Option<Self> {
        let (parent, name) = whole.split_at(whole.rfind('/').map_or(0, |slash| slash + 1));
        let is_short = whole.len() <= MAX_KEY && parent.matches('/').count() <= MAX_DEPTH;
        (is_short && parent.split_terminator('/').all(is_name)).then_some(Self { whole, parent, name })
    }
}

/// Whether every server takes this for the name of one entry. Windows splits at `\`, and drops final dots and spaces.
pub(super) fn is_name(name: &str) -> bool {
    !name.trim_matches(['.', ' ']).is_empty()
        && !name.contains(|it: char| it.is_control() || it == '/' || it == '\\')
}

fn invalid_path(argument: &str) -> Error {
    invalid_argument(
        argument,
        format!(
            "it must be a path inside the tool's folder, such as reports/may.csv: without a leading '/', a backslash \
             or '..', and of at most {MAX_KEY} bytes and {MAX_DEPTH} folders"
        ),
    )
}

impl Folder {
    pub async fn open(connection: Connection, path: &str) -> Result<Self> {
        let mut channel = connection.ssh.channel_open_session().await.map_err(broken)?;
        channel.request_subsystem(true, "sftp").await.map_err(broken)?;
        loop {
            match channel.wait().await {
                Some(ChannelMsg::Success) => break,
                Some(ChannelMsg::Failure) | None => {
                    return Err(Error::tool(
                        "the server took the login, but does not offer SFTP to this user",
                    ));
                }
                Some(_) => {}
            }
        }
        let sftp = RawSftpSession::new(channel.into_stream());
        sftp.set_timeout(REQUEST_TIMEOUT_SECONDS);
        let has_posix_rename = sftp
            .init()
            .await
            .map_err(|it| failed("start", "SFTP", it))?
            .extensions
            .contains_key(POSIX_RENAME);
        // The folder itself may be a link, since the tool's owner chose it.
        let found = sftp.stat(path).await.map_err(|it| failed("open the tool's folder", path, it))?;
        if file_type(&found.attrs) != FileType::Dir {
            return Err(Error::tool(format!("the tool's folder '{path}' is no folder on the server")));
        }
        let root = format!("{}/", path.trim_end_matches('/'));
        Ok(Self { sftp, has_posix_rename, root, _connection: connection })
    }

    pub fn path(&self, key: &str) -> String {
        format!("{}{key}", self.root)
    }

    /// Checks each folder on the way to a key, and makes those that are missing if `create`. Returns whether all exist.
    pub async fn enter(&self, key: Key<'_>, create: bool) -> Result<bool> {
        for (end, _) in key.parent.match_indices('/') {
            let folder = &key.parent[..end];
            let mut found = self.entry(folder).await?;
            if found.is_none() && create {
                // Another call may make the folder first.
                let made = self.sftp.mkdir(self.path(folder), FileAttributes::empty()).await;
                found = self.entry(folder).await?;
                if found.is_none() {
                    made.map_err(|it| failed("make the folder", folder, it))?;
                }
            }
            match found.as_ref().map(file_type) {
                Some(FileType::Dir) => {}
                Some(_) => return Err(Error::tool(format!("'{folder}' is not a folder"))),
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    /// The attributes of the plain file at a key, or `None` if nothing is there.
    pub async fn file(&self, key: Key<'_>, create_folders: bool) -> Result<Option<FileAttributes>> {
        if !self.enter(key, create_folders).await? {
            return Ok(None);
        }
        let (found, key) = (self.entry(key.whole).await?, key.whole);
        match found.as_ref().map(file_type) {
            None | Some(FileType::File) => Ok(found),
            Some(FileType::Dir) => {
                Err(Error::tool(format!("'{key}' is a folder. List it with the prefix '{key}/'.")))
            }
            Some(_) => Err(Error::tool(format!("'{key}' is not a plain file"))),
        }
    }

    async fn entry(&self, key: &str) -> Result<Option<FileAttributes>> {
        match self.sftp.lstat(self.path(key)).await {
            Ok(found) if file_type(&found.attrs) == FileType::Symlink => {
                Err(Error::tool(format!("'{key}' is a symbolic link, which this tool does not follow")))
            }
            Ok(found) => Ok(Some(found.attrs)),
            Err(error) if has_status(&error, StatusCode::NoSuchFile) => Ok(None),
            Err(error) => Err(failed("look at", key, error)),
        }
    }
}

/// The library's own tests of the type look at single bits, by which a link is a plain file too.
pub(super) fn file_type(attributes: &FileAttributes) -> FileType {
    (attributes.permissions.unwrap_or(0) & 0o170_000).into()
}

pub(super) fn has_status(error: &SftpError, code: StatusCode) -> bool {
    matches!(error, SftpError::Status(status) if status.status_code == code)
}

/// The error for a request that was to `verb` a key.
pub(super) fn failed(verb: &str, key: &str, error: SftpError) -> Error {
    match error {
        SftpError::Status(status) => {
            let why = if status.error_message.is_empty() {
                quoted(status.status_code)
            } else {
                quoted(status.error_message)
            };
            Error::tool(format!("the SFTP server could not {verb} '{key}': {why}"))
        }
        SftpError::UnexpectedBehavior(_) => broken(format!(
            "it closed the connection, or sent what is not SFTP, when asked to {verb} '{key}'"
        )),
        other => broken(other),
    }
}
