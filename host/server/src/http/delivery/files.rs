//! The routes of a data source's uploaded files.

use axum::Json;
use axum::body::{Body, Bytes};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{Method, StatusCode};
use axum::response::IntoResponse;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use toolcell::ErrorKind;
use toolcell_catalog::internal::Share;
use toolcell_delivery::UploadedFile;

use super::routes::{Answer, Route, Routes};
use super::{Reply, Request, ok};
use crate::failure::Failure;
use crate::http::body;

/// The types that clients send when they were given none.
const UNSPECIFIC_TYPES: [&str; 3] = ["", "application/octet-stream", "application/x-www-form-urlencoded"];
const ESCAPED_IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// A file on its way to a client, which counts against its tenant until it is written.
struct Download {
    content: Vec<u8>,
    _share: Share,
}

pub(super) fn add_routes(routes: Routes) -> Routes {
    let route = |method, rest: &str, summary: &str, answer| {
        Route::new(method, &format!("data-sources/{{id}}/{rest}"), summary, answer)
    };
    routes
        .add(
            route(Method::GET, "files", "Lists a data source's files", Answer::Page("File"))
                .paged(&["prefix"]),
            async |it: Request| ok(it.scoped.files(&it.id, &it.query()).await?),
        )
        .add(
            route(Method::PUT, "files/{name}", "Uploads the body as a file", Answer::Stored("File"))
                .taking_bytes(),
            upload,
        )
        .add(route(Method::GET, "files/{name}", "Downloads a file", Answer::Bytes), download)
        .add(route(Method::DELETE, "files/{name}", "Deletes a file", Answer::Deleted), delete)
        .add(
            route(
                Method::GET,
                "quota",
                "Tells how much room a data source has for files",
                Answer::One("UploadQuota"),
            ),
            async |it: Request| ok(it.scoped.upload_quota(&it.id).await?),
        )
}

async fn upload(request: Request, body: Body) -> Reply {
    if request.headers.get(CONTENT_ENCODING).is_some_and(|it| it != "identity") {
        return Err(body::refused("has a Content-Encoding. Send the file as it is.").into());
    }
    let tenant = request.view.scope.id().tenant();
    let (content, _share) =
        body::read_tenants_component(&request.node, tenant, body, UploadedFile::MAX_SIZE).await?;
    let content_type = request.headers.get(CONTENT_TYPE).map(|it| String::from_utf8_lossy(it.as_bytes()));
    let content_type = content_type.as_deref().filter(|it| !UNSPECIFIC_TYPES.contains(it));
    match request.scoped.upload(&request.id, &request.name, content_type, content).await {
        Ok((file, true)) => Ok((StatusCode::CREATED, Json(file)).into_response()),
        Ok((file, false)) => ok(file),
        Err(error) if error.kind() == ErrorKind::Denied => {
            Err(Failure::from(error).with_status(StatusCode::PAYLOAD_TOO_LARGE).into())
        }
        Err(error) => Err(error.into()),
    }
}

/// A browser must save the file and not show it, since a page among the uploads would have the console's origin.
async fn download(request: Request) -> Reply {
    let mut share = request.node.budgets.replies.share(request.view.scope.id().tenant());
    if !share.grow_to(request.scoped.file(&request.id, &request.name).await?.size as usize) {
        return Err(Failure::busy("too many large answers are being sent").into());
    }
    let (file, content) = request.scoped.download(&request.id, &request.name).await?;
    share.set(content.len());
    let plain = file.name.replace(|it: char| !it.is_ascii_alphanumeric() && !" .-".contains(it), "_");
    let exact = utf8_percent_encode(&file.name, ESCAPED_IN_NAME);
    let headers = [
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}")),
        (CONTENT_TYPE, file.content_type),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".to_owned()),
        (CACHE_CONTROL, "no-store".to_owned()),
    ];
    Ok((headers, Bytes::from_owner(Download { content, _share: share })).into_response())
}

async fn delete(request: Request) -> Reply {
    request.scoped.delete_file(&request.id, &request.name).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

impl AsRef<[u8]> for Download {
    fn as_ref(&self) -> &[u8] {
        &self.content
    }
}
