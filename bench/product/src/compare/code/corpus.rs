//! 10,000 generated tools, shaped like those of web APIs: 100 services, each with 100 operations.

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Map, Value, json};
use toolcell::Tool;

const OPERATIONS_PER_SERVICE: usize = 100;

/// For each line of business: ten services, twenty things that they keep, and ten fields of those things.
const DOMAINS: [[&str; 3]; 10] = [
    [
        "github gitlab bitbucket gitea jenkins circleci buildkite sentry sonarqube gerrit",
        "commit tag release issue milestone pipeline runner artifact snippet deployment webhook review label fork \
         package secret workflow collaborator comment project",
        "owner repository ref sha path assignee draft visibility language license",
    ],
    [
        "stripe paypal adyen square braintree mollie chargebee recurly xero quickbooks",
        "invoice payment refund charge customer subscription coupon payout dispute transfer mandate quote receipt \
         card plan price account budget expense webhook",
        "amount currency due_date tax_rate iban statement_descriptor interval discount billing_address ledger",
    ],
    [
        "salesforce hubspot pipedrive zoho attio copper freshsales insightly keap apollo",
        "contact lead deal account campaign note task meeting forecast segment sequence quote product goal call \
         partner contract stage form report",
        "email phone company industry revenue probability source owner close_date territory",
    ],
    [
        "slack discord mattermost telegram twilio zulip webex zoom mailgun sendgrid",
        "message channel thread reaction member invitation recording transcript template reminder bookmark poll \
         attachment group emoji meeting sender bounce room bot",
        "recipient subject body timestamp mention topic locale pinned signature reply_to",
    ],
    [
        "aws azure gcloud hetzner linode vultr cloudflare fastly heroku scaleway",
        "instance volume snapshot bucket network firewall balancer certificate domain cluster function queue image \
         role secret database zone route container backup",
        "region size cidr port protocol replicas cpu memory encryption ttl",
    ],
    [
        "jira asana trello linear clickup monday basecamp wrike todoist shortcut",
        "task project board sprint epic comment checklist milestone label team worklog roadmap goal column ticket \
         portfolio attachment watcher template view",
        "assignee priority due_date estimate resolution reporter parent rank start_date progress",
    ],
    [
        "shopify magento etsy ebay woocommerce bigcommerce prestashop shippo faire ecwid",
        "order product variant cart shipment customer discount collection review warehouse supplier parcel voucher \
         brand bundle refund location carrier storefront wishlist",
        "sku quantity weight barcode currency tracking_number shipping_address stock colour vendor",
    ],
    [
        "workday bamboohr gusto rippling greenhouse lever personio deel hibob ashby",
        "employee candidate interview offer department payslip timesheet absence benefit position contract shift \
         appraisal course survey referral document expense holiday team",
        "first_name last_name salary manager hire_date office seniority skills nationality hours",
    ],
    [
        "datadog grafana splunk pagerduty newrelic honeycomb dynatrace opsgenie elastic zabbix",
        "alert dashboard monitor incident metric trace log schedule escalation service host panel annotation \
         silence probe runbook objective notebook integration event",
        "severity threshold window aggregation environment hostname latency percentile responder retention",
    ],
    [
        "notion confluence dropbox box airtable coda figma miro contentful wordpress",
        "page document folder file table record block comment revision link asset post space frame template \
         permission export draft theme widget",
        "title author content mime_type slug parent excerpt width height published_at",
    ],
];

/// Each verb, with the start of a description.
const VERBS: [(&str, &str); 10] = [
    ("list", "Lists a short summary of each"),
    ("get", "Gets the full details of one"),
    ("create", "Creates a new"),
    ("update", "Updates the given fields of an existing"),
    ("delete", "Permanently deletes one"),
    ("search", "Searches by keyword for a matching"),
    ("archive", "Archives an unused"),
    ("restore", "Restores a previously removed"),
    ("count", "Counts every visible"),
    ("copy", "Makes an independent copy of one"),
];

/// `THING` and `FIELD` stand for words of the tool's domain.
const REMARKS: [&str; 12] = [
    "The caller needs access to the THING that it belongs to.",
    "Results are sorted by FIELD, the newest first.",
    "Fails with a conflict if another THING has the same FIELD.",
    "Use the cursor of the last response to continue.",
    "Only administrators may see or change the FIELD.",
    "Any affected THING is notified within a few minutes.",
    "This counts against the hourly rate limit of the organisation.",
    "Leave out the FIELD to use the default from the settings.",
    "Dates are in ISO 8601, and in UTC unless an offset is given.",
    "Prefer this to fetching each THING by itself.",
    "A retry with the same idempotency key has no further effect.",
    "The response includes the FIELD and the related THING, if there is one.",
];

pub fn tools() -> Result<Vec<Tool>> {
    let (mut dice, mut tools) = (Rng::with_seed(1), Vec::new());
    for domain in DOMAINS {
        let [services, things, fields] = domain.map(|words| Vec::from_iter(words.split(' ')));
        let mut operations = Vec::from_iter(things.iter().flat_map(|thing| VERBS.map(|verb| (verb, thing))));
        for service in services {
            dice.shuffle(&mut operations);
            for ((verb, start), thing) in &operations[..OPERATIONS_PER_SERVICE] {
                let mut description = format!("{start} {thing} in {service}.");
                for _ in 0..dice.usize(..5) {
                    let remark = pick(&mut dice, &REMARKS).replace("THING", pick(&mut dice, &things));
                    description += &format!("\n{}", remark.replace("FIELD", pick(&mut dice, &fields)));
                }
                let tool = Tool::builder(service, &format!("{verb}_{thing}")).description(description);
                tools.push(
                    tool.parameters(parameters(&mut dice, thing, &fields)).run(async |_| Ok(Value::Null))?,
                );
            }
        }
    }
    Ok(tools)
}

fn parameters(dice: &mut Rng, thing: &str, fields: &[&str]) -> Value {
    let mut properties = Map::new();
    for _ in 0..dice.usize(1..8) {
        let field = pick(dice, fields);
        let description = format!("The {} of the {thing}", field.replace('_', " "));
        let kind = pick(dice, &["string", "string", "string", "integer", "boolean"]);
        properties.insert(field.to_owned(), json!({"type": kind, "description": description}));
    }
    let required = Value::from_iter(properties.keys().take(1).cloned());
    json!({"type": "object", "properties": properties, "required": required})
}

fn pick<'a>(dice: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[dice.usize(..choices.len())]
}
