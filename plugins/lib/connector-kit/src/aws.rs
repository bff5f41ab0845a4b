//! What every AWS service has in common. The host signs the requests.

use toolcell_sdk::http::Response;
use toolcell_sdk::{Result, Value, json};

use crate::schema::{self, Property, credential, matching};
use crate::{Api, Endpoint, ErrorDetail, Members, xml};

/// The members that every body for AWS must have.
pub const REQUIRED: [&str; 3] = ["region", "access_key_id", "secret_access_key"];

/// The schema of a body with these members, a region, credentials and an endpoint.
pub fn body(properties: impl IntoIterator<Item = Property>, required: &[&str]) -> Value {
    let region = ("region", matching("^[a-z]+(-[a-z]+)+-[0-9]+$", "The AWS region, such as eu-west-1."));
    let properties = properties.into_iter().chain([region]).chain(credentials());
    schema::body(properties, &[required, &REQUIRED].concat())
}

/// The schemas of the credentials.
pub fn credentials() -> [Property; 3] {
    [
        ("access_key_id", credential("The id of the AWS access key.")),
        ("secret_access_key", credential("The secret of the AWS access key.")),
        ("session_token", credential("The token of a temporary AWS access key.")),
    ]
}

/// The body's region. Its format is checked strictly, since it becomes part of a host name.
pub fn region<'a>(body: Members<'a>) -> Result<&'a str> {
    let region = body.required("region")?;
    let made_of = |part: &str, class: fn(&u8) -> bool| !part.is_empty() && part.as_bytes().iter().all(class);
    let is_region = region.rsplit_once('-').is_some_and(|(words, number)| {
        words.contains('-')
            && words.split('-').all(|word| made_of(word, u8::is_ascii_lowercase))
            && made_of(number, u8::is_ascii_digit)
    });
    if is_region {
        Ok(region)
    } else {
        Err(body.invalid("region", "must be an AWS region, such as eu-west-1"))
    }
}

/// The body's `endpoint`, or else the region's host that starts with `subdomain`, such as `sns`.
pub fn endpoint(body: Members, subdomain: &str) -> Result<Endpoint> {
    let region = region(body)?;
    let domain = match region.split('-').next() {
        Some("cn") => "amazonaws.com.cn",
        Some("eusc") => "amazonaws.eu",
        _ => "amazonaws.com",
    };
    Endpoint::given_or(body, &format!("{subdomain}.{region}.{domain}"))
}

/// The `auth` value that tells the host to sign requests for a service.
pub fn auth(body: Members, service: &str) -> Result<Value> {
    let mut auth = json!({
        "as": "aws-sigv4",
        "region": region(body)?,
        "service": service,
        "access_key_id": "/access_key_id",
        "secret_access_key": "/secret_access_key",
    });
    if body.text("session_token").is_some() {
        auth["session_token"] = "/session_token".into();
    }
    Ok(auth)
}

/// An AWS service, whose errors are XML or JSON.
pub const fn api(name: &str) -> Api<'_> {
    Api { name, read_error_detail }
}

fn read_error_detail(response: &Response) -> ErrorDetail {
    if let Some(document) = xml::parse(response) {
        let text = |name| xml::text(document.root(), name).unwrap_or_default().to_owned();
        return ErrorDetail { code: text("Code"), message: text("Message") };
    }
    let detail = ErrorDetail::read(response);
    // A code may come as `namespace#Code` or `Code:url`.
    let code = response.header("x-amzn-errortype").unwrap_or(&detail.code);
    let code = code.split(':').next().and_then(|code| code.rsplit('#').next()).unwrap_or_default().to_owned();
    ErrorDetail { code, ..detail }
}
