//! The ready-made requests and event mapping for Mailgun.

use connector_kit::{FieldErrors, Members};
use toolcell_sdk::{Value, json};

use crate::payload::JSON;

/// The event mapping for the Events API and the Logs API, whose events differ only in how they write the time.
pub const MAPPING: &str = include_str!("mailgun_event.liquid");

const LOGS_REQUEST: &str = r#"{
  "start": "{{ from_msec | rfc2822 }}",
  "end": "{{ now_msec | rfc2822 }}",
  {%- if domain %}
  "filter": {"AND": [
    {"attribute": "domain", "comparator": "=", "values": [{"label": {{ domain }}, "value": {{ domain }} }]}
  ]},
  {%- endif %}
  "pagination": {"sort": "timestamp:asc", "limit": 100{% if cursor %}, "token": {{ cursor }}{% endif %}}
}"#;

/// Whether an updater's body has one of Mailgun's requests.
pub fn is_requested(updater_body: Members) -> bool {
    matches!(updater_body.get("request")["type"].as_str(), Some("mailgun_logs" | "mailgun_events"))
}

/// Expands a Mailgun request type into a full updater body. Members that the operator has set take precedence.
pub fn expand(updater_body: Members, errors: &mut FieldErrors) -> Value {
    let request = updater_body.get("request");
    let mut expanded = match (request["type"].as_str(), request["domain"].is_string()) {
        (Some("mailgun_logs"), _) => json!({
            "url": "/v1/analytics/logs",
            "request": LOGS_REQUEST,
            "content_type": JSON,
            "next_token": "/pagination/next",
        }),
        (Some("mailgun_events"), has_domain) => {
            if !has_domain {
                errors
                    .push(updater_body.invalid("request/domain", "is required for the type mailgun_events"));
            }
            json!({
                "url": "/v3/{{ domain }}/events",
                "query": {
                    "begin": "{{ from_msec | divided_by: 1000 }}",
                    "end": "{{ now_msec | divided_by: 1000 }}",
                    "ascending": "yes",
                    "limit": 300,
                },
                "next_link": "/paging/next",
            })
        }
        (_, has_domain) => {
            if has_domain {
                errors
                    .push(updater_body.invalid("request/domain", "is only for Mailgun's types; take it out"));
            }
            return updater_body.value().clone();
        }
    };
    if request["body"].is_string() {
        errors.push(updater_body.invalid("request/body", "is only for the type custom"));
    }
    expanded["events"] = "/items".into();
    // Mailgun always links to a next page, so an empty page marks the end.
    expanded["max_empty_pages"] = 1.into();
    for (name, value) in updater_body.value().as_object().into_iter().flatten() {
        match (&mut expanded[name], value) {
            _ if name == "request" => {}
            (Value::Object(ready), Value::Object(own)) => ready.extend(own.clone()),
            (ready, own) => *ready = own.clone(),
        }
    }
    expanded
}
