//! The files that are uploaded to a data source, which a `manual_upload` tool lists and reads.

use encoding_rs::Encoding;
use serde::Serialize;
use serde_json::{Value, json};
use toolcell::{Digest, Error, ErrorKind, Result};
use toolcell_catalog::internal::text::{clip, one_line, parse_size, size};
use toolcell_store::internal::{UploadOutcome, UploadRow, UploadUsage, UploadsExt};
use unicode_normalization::UnicodeNormalization;

use crate::errors::{FieldErrors, not_found};
use crate::native::files::{self, token_of};
use crate::record::KindExt;
use crate::{Kind, Page, Query, Scoped, time};

const MAX_NAME: usize = 255;
const MAX_TENANT_FILES: u64 = 10_000;

/// What is known of an uploaded file, beside its content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UploadedFile {
    /// The name, which is unique in the data source.
    pub name: String,
    /// The content's length in bytes.
    pub size: u64,
    /// The media type.
    pub content_type: String,
    /// The content's hash, in hexadecimal.
    pub sha256: String,
    /// When the file was uploaded, in RFC 3339.
    pub updated_at: String,
}

impl UploadedFile {
    /// The most bytes that one file may have.
    pub const MAX_SIZE: usize = 16 << 20;

    pub(crate) fn of(UploadRow { name, size, content_type, sha256, updated_ms, .. }: UploadRow) -> Self {
        Self {
            name,
            size,
            content_type,
            sha256,
            updated_at: time::to_rfc3339(updated_ms).unwrap_or_default(),
        }
    }
}

/// The bytes that a data source's files may take, and those that all of its tenant's may.
struct Quotas {
    source: u64,
    tenant: u64,
}

impl Scoped {
    /// Stores a file in a data source, in place of any that has its name. Without a `content_type`, the name decides
    /// it. Returns the file, and whether it is new. A file that does not fit a quota fails as `denied`.
    pub async fn upload(
        &self,
        source_id: &str,
        name: &str,
        content_type: Option<&str>,
        content: Vec<u8>,
    ) -> Result<(UploadedFile, bool)> {
        let (source, quotas) = self.data_source(source_id).await?;
        let name = normalize_name(name);
        let mut errors = FieldErrors::default();
        errors.note("/name", check_name(&name));
        errors.note("/content_type", content_type.map(check_content_type).transpose());
        if content.len() > UploadedFile::MAX_SIZE {
            errors.add("", format!("it is larger than the limit of {}", size(UploadedFile::MAX_SIZE as u64)));
        }
        errors.into_result("file")?;
        let content_type = content_type.map(str::to_owned);
        let described =
            tokio::task::spawn_blocking(move || (describe(name, content_type, &content), content));
        let (file, content) =
            described.await.map_err(|it| Error::new(ErrorKind::Internal, it.to_string()))?;
        let put = self.store().put_upload(self.scope.id(), &source, &file, content, |it| quotas.check(it));
        let is_new = match put.await? {
            UploadOutcome::Created => true,
            UploadOutcome::Replaced => false,
            UploadOutcome::NoSource => return Err(not_found(Kind::DataSource.noun(), source_id)),
            UploadOutcome::Refused(why) => return Err(Error::new(ErrorKind::Denied, why)),
        };
        self.audit_file(if is_new { "create" } else { "update" }, &source, &file.name).await;
        Ok((UploadedFile::of(file), is_new))
    }

    /// Lists a data source's files by name. The query may filter on `prefix`.
    pub async fn files(&self, source_id: &str, query: &Query) -> Result<Page> {
        let (after, limit) = query.bounds_with(&["prefix"], files::read_token)?;
        let (source, _) = self.data_source(source_id).await?;
        let (prefix, after) =
            (normalize_name(query.get("prefix").unwrap_or_default()), after.unwrap_or_default());
        let rows = self.store().uploads(self.scope.id(), &source, &prefix, &after, limit + 1).await?;
        Ok(Page::of(
            rows.into_iter().map(|it| (token_of(&it.name), json!(UploadedFile::of(it)))).collect(),
            limit,
        ))
    }

    /// Returns what is known of a file, without reading its content.
    pub async fn file(&self, source_id: &str, name: &str) -> Result<UploadedFile> {
        Ok(self.read_file(source_id, name, 0).await?.0)
    }

    /// Returns a file with its content, exactly as it was uploaded.
    pub async fn download(&self, source_id: &str, name: &str) -> Result<(UploadedFile, Vec<u8>)> {
        self.read_file(source_id, name, u64::MAX).await
    }

    /// Deletes a file.
    pub async fn delete_file(&self, source_id: &str, name: &str) -> Result<()> {
        let (source, _) = self.data_source(source_id).await?;
        let name = normalize_name(name);
        if !self.store().delete_upload(self.scope.id(), &source, &name).await? {
            return Err(no_file(ErrorKind::UnknownTool, &name));
        }
        self.audit_file("delete", &source, &name).await;
        Ok(())
    }

    /// Returns `{"used", "available", "max_file_size"}` for a data source, in bytes.
    pub async fn upload_quota(&self, source_id: &str) -> Result<Value> {
        let (source, quotas) = self.data_source(source_id).await?;
        let used = self.store().upload_usage(self.scope.id(), &source).await?;
        let available = quotas
            .source
            .saturating_sub(used.source_bytes)
            .min(quotas.tenant.saturating_sub(used.tenant_bytes));
        Ok(
            json!({"used": used.source_bytes, "available": available, "max_file_size": UploadedFile::MAX_SIZE}),
        )
    }

    async fn read_file(&self, source_id: &str, name: &str, length: u64) -> Result<(UploadedFile, Vec<u8>)> {
        let (source, _) = self.data_source(source_id).await?;
        let found = self.store().upload(self.scope.id(), &source, &normalize_name(name), 0..length).await?;
        let (file, content) = found.ok_or_else(|| no_file(ErrorKind::UnknownTool, name))?;
        Ok((UploadedFile::of(file), content))
    }

    /// A data source's id as it is stored, and its quotas.
    async fn data_source(&self, id: &str) -> Result<(String, Quotas)> {
        let snapshot = self.snapshot().await?;
        let record = snapshot.get(Kind::DataSource, id)?;
        let source = own_quota(&record.definition).unwrap_or_default();
        Ok((record.id.clone(), Quotas { source, tenant: self.delivery.policy().upload_quota }))
    }

    async fn audit_file(&self, action: &str, source: &str, name: &str) {
        self.audit(vec![toolcell_store::Change::new(action, "file", name, Some(source))]).await;
    }
}

impl Quotas {
    fn check(&self, wanted: UploadUsage) -> Result<(), String> {
        if wanted.source_bytes > self.source {
            let most = size(self.source);
            return Err(format!(
                "this data source's files may take {most}. Delete some, or raise its `upload_quota`."
            ));
        }
        if wanted.tenant_bytes > self.tenant || wanted.tenant_files > MAX_TENANT_FILES {
            let most = size(self.tenant);
            return Err(format!(
                "this tenant's quota is {MAX_TENANT_FILES} files, of {most} in all. Delete some first."
            ));
        }
        Ok(())
    }
}

/// The bytes that a data source's definition lets its files take.
pub(crate) fn own_quota(source: &Value) -> Result<u64, String> {
    source["upload_quota"].as_str().map_or(Ok(u64::MAX), |it| parse_size(it, 1 << 40))
}

/// macOS writes an accent as a character of its own, which no model would.
pub(crate) fn normalize_name(name: &str) -> String {
    clip(name, 4 * MAX_NAME).nfc().collect()
}

pub(crate) fn no_file(kind: ErrorKind, name: &str) -> Error {
    let name = one_line(&clip(name, MAX_NAME));
    Error::new(kind, format!("the data source has no file '{name}'. List its files to see their names."))
}

fn describe(name: String, content_type: Option<String>, content: &[u8]) -> UploadRow {
    let encoding =
        files::encoding_of(content, content_type.as_deref().unwrap_or(files::media_type(&name, true)));
    UploadRow {
        size: content.len() as u64,
        content_type: content_type.unwrap_or_else(|| files::media_type(&name, encoding.is_some()).to_owned()),
        charset: encoding.map(Encoding::name).unwrap_or_default().to_owned(),
        sha256: Digest::of(content).to_string(),
        updated_ms: time::now(),
        name,
    }
}

fn check_name(name: &str) -> Result<(), String> {
    let is_bad = |it: char| it.is_control() || it == '/' || it == '\\';
    if matches!(name.trim(), "" | "." | "..") || name.len() > MAX_NAME || name.contains(is_bad) {
        return Err(format!(
            "it must be a file's name of at most {MAX_NAME} bytes, on one line and without a folder"
        ));
    }
    Ok(())
}

fn check_content_type(content_type: &str) -> Result<(), &'static str> {
    let is_plain =
        content_type.len() <= MAX_NAME && content_type.bytes().all(|it| (b' '..=b'~').contains(&it));
    match content_type.parse::<mime_guess::Mime>() {
        Ok(parsed) if parsed.essence_str() == "multipart/form-data" => {
            Err("a form is not taken. Send the file itself as the body, as `curl -T FILE` does.")
        }
        Ok(parsed) if is_plain && !parsed.subtype().as_str().is_empty() => Ok(()),
        _ => Err("it must be a media type, such as text/csv"),
    }
}
