//! The body type `manual_upload`, which lists and reads the files of the tool's data source.

use encoding_rs::Encoding;
use serde_json::{Value, json};
use toolcell::{Error, ErrorKind, Output, Result, async_trait};
use toolcell_catalog::internal::text::size;
use toolcell_store::Store;
use toolcell_store::internal::{UploadRow, UploadsExt};

use super::files::{self, DEFAULT_PAGE, FileArguments, READ_OPERATIONS};
use super::{BodyType, Tool};
use crate::errors::{FieldErrors, invalid_argument};
use crate::record::Prepared;
use crate::time;
use crate::uploads::{no_file, normalize_name};

pub(super) struct ManualUpload {
    store: Store,
}

#[async_trait]
impl BodyType for ManualUpload {
    const NAME: &'static str = "manual_upload";

    fn schema() -> Value {
        json!({"type": "object", "properties": {}, "additionalProperties": false})
    }

    async fn check(&self, tool: Tool<'_>, errors: &mut FieldErrors) {
        if source_of(tool).is_empty() {
            errors
                .add("/data_source_id", "a `manual_upload` tool needs the data source whose files it reads");
        }
    }

    fn prepare(&self, _: Tool<'_>) -> Result<Prepared> {
        Ok(Prepared {
            parameters: FileArguments::schema(&READ_OPERATIONS),
            read_only: true,
            ..Prepared::default()
        })
    }

    async fn call(&self, tool: Tool<'_>, arguments: &Value) -> Result<Output> {
        let arguments = FileArguments(arguments);
        match arguments.operation(&READ_OPERATIONS)? {
            "get" => self.get(tool, arguments).await,
            _ => self.list(tool, arguments).await,
        }
    }
}

impl ManualUpload {
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone() }
    }

    async fn list(&self, tool: Tool<'_>, arguments: FileArguments<'_>) -> Result<Output> {
        let prefix = normalize_name(arguments.text("prefix")?.unwrap_or_default());
        let (after, limit) = arguments.list_bounds()?;
        let mut rows =
            self.store.uploads(tool.call.scope(), source_of(tool), &prefix, &after, limit as u16 + 1).await?;
        let token = (rows.len() > limit).then(|| files::token_of(&rows[limit - 1].name));
        rows.truncate(limit);
        let objects = Value::from_iter(rows.iter().map(object));
        Ok(json!({"objects": objects, "prefixes": [], "continuation_token": token}).into())
    }

    async fn get(&self, tool: Tool<'_>, arguments: FileArguments<'_>) -> Result<Output> {
        let name = normalize_name(arguments.required("key")?);
        let read = async |range| {
            let found = self.store.upload(tool.call.scope(), source_of(tool), &name, range).await?;
            found.ok_or_else(|| no_file(ErrorKind::Tool, &name))
        };
        let (offset, length) = arguments.page()?.unwrap_or((0, DEFAULT_PAGE));
        let (mut file, mut bytes) = read(offset..offset + length).await?;
        let Some(encoding) = Encoding::for_label(file.charset.as_bytes()) else {
            let most = tool.call.limits().output;
            if bytes.len() as u64 != file.size && file.size < most {
                (file, bytes) = read(0..most).await?;
            }
            return attached(&file, bytes, most);
        };
        let is_last = offset + length >= file.size;
        let is_aligned = offset % 2 == 0 || !file.charset.starts_with("UTF-16");
        let page = files::decode(&bytes, encoding, offset == 0, is_last)
            .filter(|_| offset <= file.size && is_aligned);
        let (text, used) = page.ok_or_else(|| {
            invalid_argument(
                "offset",
                "no character of the file starts there. Give 0, or a page's next_offset.",
            )
        })?;
        let mut result = object(&file);
        result["encoding"] = "text".into();
        result["next_offset"] = json!((!is_last).then_some(offset + used as u64));
        result["content"] = text.into();
        Ok(result.into())
    }
}

fn attached(file: &UploadRow, content: Vec<u8>, most: u64) -> Result<Output> {
    if content.len() as u64 != file.size || file.size >= most {
        let (has, most) = (size(file.size), size(most));
        return Err(Error::tool(format!(
            "the file is no text and has {has}, but a result holds {most}. Download it from its data source."
        )));
    }
    let mut result = object(file);
    result["encoding"] = "attachment".into();
    let media_type = file.content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    Ok(Output::from(result).with_attachment(media_type, content))
}

fn object(file: &UploadRow) -> Value {
    json!({
        "key": file.name, "size": file.size, "last_modified": time::to_rfc3339(file.updated_ms),
        "content_type": file.content_type, "etag": file.sha256,
    })
}

fn source_of(tool: Tool<'_>) -> &str {
    tool.definition["data_source_id"].as_str().unwrap_or_default()
}
