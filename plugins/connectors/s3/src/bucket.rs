//! Where a bucket's objects are, and which of them a tool may name.

use connector_kit::{Endpoint, Members, aws};
use toolcell_sdk::Result;
use toolcell_sdk::http::escape;

pub struct Bucket {
    pub endpoint: Endpoint,
    /// The bucket's path, `/name`. It is empty if the bucket's name is part of the host name.
    path: String,
    /// The prefix of every key. It is empty, or ends in `/`.
    pub folder: String,
}

impl Bucket {
    pub fn of(body: Members) -> Result<Self> {
        let name = body.required("bucket")?;
        // Amazon's wildcard certificate covers one label, so a bucket name with a dot cannot be part of the host name.
        let is_label = name.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-');
        let (subdomain, path) = if is_label && body.text("endpoint").is_none() {
            (format!("{name}.s3"), String::new())
        } else {
            ("s3".to_owned(), format!("/{}", escape(name)))
        };
        Ok(Self { endpoint: aws::endpoint(body, &subdomain)?, path, folder: folder(body)? })
    }

    pub fn url(&self) -> String {
        self.endpoint.url(if self.path.is_empty() { "/" } else { &self.path })
    }

    /// The URL of the object that a call's `key` names. An empty key is refused, as it would name the bucket.
    pub fn object_url(&self, arguments: Members) -> Result<String> {
        arguments.required("key")?;
        let key = self.full_key(arguments, "key")?;
        let segments: Vec<_> = key.split('/').map(escape).collect();
        Ok(self.endpoint.url(&format!("{}/{}", self.path, segments.join("/"))))
    }

    /// The full key or key prefix for an argument that is relative to the tool's folder.
    pub fn full_key(&self, arguments: Members, name: &str) -> Result<String> {
        Ok(format!("{}{}", self.folder, relative_path(arguments, name)?))
    }
}

/// The body's `prefix` with a trailing slash, without which `reports` would also allow `reports-private`.
pub fn folder(body: Members) -> Result<String> {
    let prefix = relative_path(body, "prefix")?;
    Ok(if prefix.is_empty() || prefix.ends_with('/') { prefix.to_owned() } else { format!("{prefix}/") })
}

/// Reads a path that cannot leave its folder. A proxy or a file-backed store may resolve `..`, or treat `\` as `/`.
fn relative_path<'a>(members: Members<'a>, name: &str) -> Result<&'a str> {
    let path = members.text(name).unwrap_or_default();
    if path.starts_with('/') || path.split(['/', '\\']).any(|segment| matches!(segment, "." | "..")) {
        return Err(
            members.invalid(name, "must be a path without a leading '/', and without '.' or '..' as a part")
        );
    }
    Ok(path)
}
