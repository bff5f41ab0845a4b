mod escaping;
mod language;
mod limits;

use toolcell_sdk::{Value, json};

use crate::{Error, Escaping, Template, Variables};

const NOW_MSEC: i64 = 1_700_000_000_000;

fn with_variables<T>(data: &Value, render: impl FnOnce(Variables) -> T) -> T {
    render(Variables { named: &[("event", data), ("now_msec", &json!(NOW_MSEC))], members_of: data })
}

fn render(escaping: Escaping, source: &str, data: &Value) -> Result<String, Error> {
    with_variables(data, |variables| Template::parse(source)?.render(escaping, variables))
}

/// Each case is a template and its output, or `!` and a part of its error.
#[track_caller]
fn check(escaping: Escaping, data: Value, cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        match (render(escaping, source, &data), expected.strip_prefix('!')) {
            (Ok(output), _) => assert_eq!(output, *expected, "{source:.200}"),
            (Err(error), Some(part)) => assert!(error.0.contains(part), "{source:.200}: {error}"),
            (Err(error), None) => panic!("{source:.200}: {error}"),
        }
    }
}

/// Joins up to `most` parts, chosen at random.
fn random_text(random: &mut fastrand::Rng, parts: &[&str], most: usize) -> String {
    (0..random.usize(..=most)).map(|_| parts[random.usize(..parts.len())]).collect()
}
