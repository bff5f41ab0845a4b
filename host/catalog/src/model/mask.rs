//! Masks credentials in text that is kept or shown: an error's message, or a step of a trace.
//!
//! The host's own secrets never reach such text. These rules are for the secrets that a caller, a plugin or a service
//! puts there.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::text::{clip, one_line};

const MAX_MESSAGE: usize = 1000;
/// What stands in place of a credential.
pub const MASK: &str = "***";
/// The shortest argument that is masked. A shorter one would match parts of ordinary words.
const MIN_SECRET: usize = 4;
/// A pattern for how the names of credentials end.
const SECRET_NAME: &str = "(?i-u:password|passwd|passphrase|secret|token|authorization|cookie|credentials?|signature\
                           |(?:api|access|private|secret)[_-]?key)";

static IS_SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{SECRET_NAME}$")));

static QUERY_VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([?&][A-Za-z0-9_.%-]+=)[^&\s'"]+"#));

/// In each pattern, the first group stays and the rest is masked.
static CREDENTIALS: LazyLock<[Regex; 8]> = LazyLock::new(|| {
    [
        // The user and password of a URL.
        r"(://)[^/\s]+(?<after>@)",
        // A link by which anyone could connect an account to a user.
        r"(/oauth/consent/)[A-Za-z0-9_-]+",
        // An Authorization header's value. Words such as "Bearer token" and "basic authentication" stay.
        r"((?i-u:authorization): *[A-Za-z]+ )[A-Za-z0-9._~+/=-]{8,}",
        r"((?:Bearer|bearer|Basic) )[A-Za-z._~-]*[A-Z0-9+/=_][A-Za-z0-9._~+/=-]{5,}",
        // A member of JSON or a setting, by its name.
        &format!(r#"({SECRET_NAME}\\*["']?\s*:\s*\\*["'])[^"']+"#),
        // A header or a line of YAML. A plain word after it is taken for prose, as in "unexpected token: comma".
        &format!(r#"({SECRET_NAME}: *)[^\s"',;0-9]*[0-9][^\s"',;]*"#),
        &format!(r#"({SECRET_NAME} ?= ?["']?)[^\s"',;&]+"#),
        // The tokens of Toolcell, OpenAI, Anthropic, Stripe, GitHub, GitLab, Slack, AWS and Google, and JWTs.
        r"(?-u:\b)(tc_|sk-|[rs]k_live_|[rs]k_test_|gh[oprsu]_|github_pat_|glpat-|xox[abprs]-|A[KS]IA|AIza|eyJ)[A-Za-z0-9._-]{16,}",
    ]
    .map(pattern)
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constant, and tested")
}

/// Makes a failed call's `message` fit to keep: short, on one line, and with no credential or value of a query.
pub fn masked(message: &str, arguments: &str) -> String {
    let message = clip(message, 8 * MAX_MESSAGE);
    let message = QUERY_VALUE
        .replace_all(&without_credentials(&message, arguments), format!("${{1}}{MASK}"))
        .into_owned();
    one_line(&clip(&message, MAX_MESSAGE))
}

/// Masks what looks like a credential in `text`, and the values of a call's `arguments` that are named like one.
pub fn without_credentials(text: &str, arguments: &str) -> String {
    let mut text = text.to_owned();
    if arguments.len() <= MAX_ARGUMENTS {
        mask_arguments(&mut text, &serde_json::from_str(arguments).unwrap_or_default());
    }
    for credential in &*CREDENTIALS {
        text = credential.replace_all(&text, format!("${{1}}{MASK}${{after}}")).into_owned();
    }
    text
}

/// Larger arguments are not parsed, since that would hold up the entries of every tenant.
const MAX_ARGUMENTS: usize = 64 << 10;

fn mask_arguments(message: &mut String, value: &Value) {
    for (name, member) in value.as_object().into_iter().flatten() {
        match member {
            Value::String(secret) if secret.len() >= MIN_SECRET && IS_SECRET_NAME.is_match(name) => {
                // A message that quotes JSON has it escaped.
                let quoted = member.to_string();
                *message = message.replace(&quoted[1..quoted.len() - 1], MASK).replace(secret, MASK);
            }
            other => mask_arguments(message, other),
        }
    }
    for item in value.as_array().into_iter().flatten() {
        mask_arguments(message, item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked_and_the_cause_stays() {
        let arguments = r#"{"login": [{"db_password": "open sesame"}], "path": "/data/a.txt"}"#;
        for (message, kept) in [
            ("'open sesame' does not open /data/a.txt", "'***' does not open /data/a.txt"),
            ("postgres://ada:p@ss@db/app is down", "postgres://***@db/app is down"),
            ("GET https://a.test/v1?key=abc&to=%2B1555: 401", "GET https://a.test/v1?key=***&to=*** 401"),
            ("sent Bearer abc123def456, which was refused", "sent Bearer ***, which was refused"),
            (r#"{"access_token": "a b", "n": 1}"#, r#"{"access_token": "***", "n": 1}"#),
            ("open https://a.test/oauth/consent/Ab-f9 and", "open https://a.test/oauth/consent/*** and"),
            ("API_KEY=hunter2; retry", "API_KEY=***; retry"),
            ("password: hunter2 is wrong", "password: *** is wrong"),
            ("X-Api-Key: 9f8e7d6c5b4a", "X-Api-Key: ***"),
            ("{ token: 'abc' }", "{ token: '***' }"),
            ("Authorization: Token abcdefghij", "Authorization: Token ***"),
            ("sent bearer abc123def456", "sent bearer ***"),
            (r#""{\"password\":\"hunter\"}""#, r#""{\"password\":\"***"}""#),
            ("Incorrect API key: sk-proj-abcdefghijklmnop", "Incorrect API key: sk-***"),
            ("line one\nline\0two", "line one line\u{fffd}two"),
        ] {
            assert_eq!(masked(message, arguments), kept);
        }
        for plain in
            ["Basic authentication failed", "a Bearer token is missing", "unexpected token: task-list"]
        {
            assert_eq!(masked(plain, "{}"), plain);
        }
        assert_eq!(masked(r#"bad a\"bcd"#, r#"{"password": "a\"bcd"}"#), "bad ***");
        assert_eq!(masked(&"é".repeat(9000), "{}"), "é".repeat(500) + "…");
    }
}
