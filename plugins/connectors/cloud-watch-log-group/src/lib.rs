//! The connector for Amazon CloudWatch Logs, where SNS and SES log the delivery status of messages.

mod event;
mod poll;
#[cfg(test)]
mod tests;

use connector_kit::schema::{self, count, list, matching, text};
use connector_kit::{
    Api, Definition, Effect, Members, Page, Poll, Prepared, Provider, ProviderAdapter, aws, reachable,
};
use toolcell_sdk::http::Response;
use toolcell_sdk::{Context, Result, Value, export_connector, json};

const API: Api = aws::api("CloudWatch Logs");
const MINUTES_IN_A_WEEK: u64 = 7 * 24 * 60;

struct CloudWatch;

type Exported = ProviderAdapter<CloudWatch>;
export_connector!(Exported);

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn initialize() {}

impl Provider for CloudWatch {
    fn describe() -> Value {
        let group = matching("^[0-9A-Za-z._/#-]{1,512}$", "The name of a log group.");
        let updater_properties = [
            ("log_group_names", list(group.clone(), "The groups to read, in place of the poller's.")),
            ("filter_pattern", text("Only events that match this CloudWatch filter pattern.")),
            ("log_stream_name_prefix", matching("^[^:*]{1,512}$", "Only streams whose names start so.")),
            ("limit", count(10_000, "The most events on one page. The default is 1000.")),
            (
                "lookback_minutes",
                count(MINUTES_IN_A_WEEK, "Starts the window earlier, for logs that come late."),
            ),
        ];
        json!({
            "body_type": "cloud_watch_log_group",
            "intents": ["status_poller"],
            "body": aws::body([("log_group_name", group)], &["log_group_name"]),
            "updater": {
                "body_type": "cloud_watch_request",
                "body": schema::object(updater_properties, &[]),
                "by_message": false,
                "templates": {"sns": include_str!("sns.liquid"), "ses": include_str!("ses.liquid")},
            },
        })
    }

    fn prepare(Definition { body, .. }: Definition) -> Result<Prepared> {
        Ok(Prepared::poller(&aws::endpoint(body, "logs")?, aws::auth(body, "logs")?))
    }

    fn call(context: &Context, Definition { body, .. }: Definition, _arguments: &Value) -> Result<Value> {
        // This test query needs the same permission as a poll, and its time window is too short to cost a search.
        let group = body.required("log_group_name")?;
        let query = json!({"logGroupName": group, "startTime": 0, "endTime": 1, "limit": 1});
        API.accept(Effect::Read, filter_log_events(context, body, &query)?)?;
        Ok(reachable())
    }

    fn poll(context: &Context, definition: Definition, request: Poll) -> Result<Page> {
        poll::page(context, definition, &request)
    }
}

fn filter_log_events(context: &Context, body: Members, query: &Value) -> Result<Response> {
    let request = API
        .request(context, "POST", &aws::endpoint(body, "logs")?.url("/"))
        .header("content-type", "application/x-amz-json-1.1")
        .header("x-amz-target", "Logs_20140328.FilterLogEvents")
        .json(query);
    API.send(Effect::Read, request)
}
