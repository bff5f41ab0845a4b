//! The connector for AWS Lambda. A call's arguments are the function's payload.

#[cfg(test)]
mod tests;

use connector_kit::content::Content;
use connector_kit::schema::{choice, matching};
use connector_kit::{Api, Definition, Effect, ErrorDetail, Prepared, Provider, ProviderAdapter, aws};
use toolcell_sdk::http::{Response, escape};
use toolcell_sdk::{Context, Error, Result, Value, exact, export_connector, json};

const API: Api = aws::api("AWS Lambda");
const WAIT_FOR_RESULT: &str = "RequestResponse";

struct Lambda;

type Exported = ProviderAdapter<Lambda>;
export_connector!(Exported);

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn initialize() {}

impl Provider for Lambda {
    fn describe() -> Value {
        let invocation_type = choice(
            &[WAIT_FOR_RESULT, "Event", "DryRun"],
            "RequestResponse, the default, waits for the result. Event queues the call. DryRun runs nothing.",
        );
        let properties = [
            (
                "function_name",
                matching("^[0-9A-Za-z_-][0-9A-Za-z_.:$-]{0,255}$", "The function's name or ARN."),
            ),
            ("qualifier", matching("^[0-9A-Za-z_.$-]{1,128}$", "A version or an alias.")),
            ("invocation_type", invocation_type),
        ];
        let body = aws::body(properties, &["function_name"]);
        json!({"body_type": "aws_lambda", "intents": ["data_exchange"], "body": body})
    }

    fn prepare(Definition { body, .. }: Definition) -> Result<Prepared> {
        let parameters = json!({"type": "object", "description": "The function's payload."});
        Ok(Prepared::new(&aws::endpoint(body, "lambda")?, aws::auth(body, "lambda")?, parameters))
    }

    fn call(
        context: &Context,
        Definition { body, extractor, .. }: Definition,
        arguments: &Value,
    ) -> Result<Value> {
        let path = format!("/2015-03-31/functions/{}/invocations", escape(body.required("function_name")?));
        let invocation_type = body.text("invocation_type").unwrap_or(WAIT_FOR_RESULT);
        let mut request = API
            .request(context, "POST", &aws::endpoint(body, "lambda")?.url(&path))
            .header("x-amz-invocation-type", invocation_type)
            .header("content-type", "application/json")
            .body(exact::to_string(arguments));
        if let Some(qualifier) = body.text("qualifier") {
            request = request.query("Qualifier", qualifier);
        }
        let response = API.exchange(Effect::Write, request)?;
        // Lambda returns status 200 even if the function fails.
        if response.header("x-amz-function-error").is_some() {
            return Err(function_error(&response));
        }
        Ok(match invocation_type {
            WAIT_FOR_RESULT if response.bytes().is_empty() => Value::Null,
            WAIT_FOR_RESULT => {
                let content = Content::of(&response);
                if extractor.is_some()
                    && let Some(problem) = content.problem(Effect::Write)
                {
                    return Err(problem.error(API, Effect::Write, &response));
                }
                content.into_result(context)
            }
            _ => json!({"accepted": true, "request_id": response.header("x-amzn-requestid")}),
        })
    }
}

/// The error for a function that failed. The stack trace is left out, since it only reveals the function's internals.
fn function_error(response: &Response) -> Error {
    let failure = response.json().unwrap_or_else(|_| json!({"errorMessage": response.text()}));
    let text = |name| failure[name].as_str().unwrap_or_default().to_owned();
    let detail = ErrorDetail { code: text("errorType"), message: text("errorMessage") };
    Error::new(format!("the function ran and failed{detail}"))
}
