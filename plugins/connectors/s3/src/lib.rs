//! The connector for Amazon S3, and for stores that speak its protocol.

mod bucket;
mod list;
mod object;
#[cfg(test)]
mod tests;

use connector_kit::schema::{self, choice, count, matching, text};
use connector_kit::{Api, Definition, FieldErrors, Members, Prepared, Provider, ProviderAdapter, aws};
use toolcell_sdk::{Context, Result, Value, export_connector, json};

use crate::bucket::Bucket;

const API: Api = aws::api("S3");
const OPERATIONS: [&str; 4] = ["get", "put", "list", "delete"];
const READ_OPERATIONS: [&str; 2] = ["get", "list"];

struct S3;

type Exported = ProviderAdapter<S3>;
export_connector!(Exported);

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn initialize() {}

impl Provider for S3 {
    fn describe() -> Value {
        let operation = choice(&OPERATIONS, "An operation.");
        let properties = [
            ("bucket", matching("^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$", "The bucket's name.")),
            ("prefix", text("A folder that the tool cannot leave. The keys of calls are relative to it.")),
            ("operations", schema::list(operation, "What a call may do. The default is get and list.")),
        ];
        json!({"body_type": "s3", "intents": ["data_exchange"], "body": aws::body(properties, &["bucket"])})
    }

    fn check(definition: Definition, errors: &mut FieldErrors) {
        errors.note(bucket::folder(definition.body));
    }

    fn prepare(Definition { body, .. }: Definition) -> Result<Prepared> {
        let allowed = allowed(body);
        let prepared =
            Prepared::new(&Bucket::of(body)?.endpoint, aws::auth(body, "s3")?, parameters(&allowed));
        Ok(Prepared {
            read_only: allowed.iter().all(|operation| READ_OPERATIONS.contains(operation)),
            ..prepared
        })
    }

    fn call(context: &Context, Definition { body, .. }: Definition, arguments: &Value) -> Result<Value> {
        let bucket = Bucket::of(body)?;
        let arguments = Members::arguments(arguments);
        let allowed = allowed(body);
        // The operation is checked here too, since a record's own `parameters` may let anything through.
        match arguments.text("operation").filter(|operation| allowed.contains(operation)) {
            Some("get") => object::get(context, &bucket, arguments),
            Some("put") => object::put(context, &bucket, arguments),
            Some("delete") => object::delete(context, &bucket, arguments),
            Some("list") => list::page(context, &bucket, arguments),
            _ => Err(arguments.invalid("operation", format!("must be one of: {}", allowed.join(", ")))),
        }
    }
}

fn allowed<'a>(body: Members<'a>) -> Vec<&'a str> {
    body.texts("operations").unwrap_or_else(|| READ_OPERATIONS.to_vec())
}

/// The tool's schema, which has only the arguments of the allowed operations.
fn parameters(allowed: &[&str]) -> Value {
    let mut properties = vec![("operation", choice(allowed, "What to do in the bucket."))];
    if allowed != ["list"] {
        properties.push(("key", text("The object's key, such as reports/may.csv. Not for list.")));
    }
    if allowed.contains(&"put") {
        properties.extend([
            ("content", json!({"type": "string", "description": "For put, what to store."})),
            (
                "encoding",
                choice(&["text", "base64"], "For put, how content is written. The default is text."),
            ),
            ("content_type", text("For put, the media type, such as text/csv.")),
        ]);
    }
    if allowed.contains(&"list") {
        properties.extend([
            ("prefix", json!({"type": "string", "description": "For list, only keys that start so."})),
            ("delimiter", text("For list, groups the keys into folders at this text, usually /.")),
            ("limit", count(1000, "For list, the most keys to give. The default is 100.")),
            ("continuation_token", text("For list, the token that the last page gave.")),
        ]);
    }
    schema::object(properties, &["operation"])
}
