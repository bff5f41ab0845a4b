//! Queries JSON with jq filters, on jaq.

mod filter;
mod json;

use serde::Serialize;
use serde_json::value::RawValue;
use toolcell_sdk::{JsonSchema, Result, plugin};

#[derive(Serialize, JsonSchema)]
struct Answer {
    /// Every value that the filter gave, in order.
    results: Vec<Box<RawValue>>,
}

#[plugin]
mod jq {
    /// Runs a jq filter on a JSON value, to select, reshape, count or sum its parts.
    #[tool(read_only, idempotent)]
    fn query(
        /// A jq filter, such as `.items[] | select(.price > 10) | .name`.
        filter: &str,
        /// The JSON value to query. If it is JSON inside a string, start the filter with `fromjson |`.
        input: Box<RawValue>,
    ) -> Result<Answer> {
        Ok(Answer { results: filter::run(filter, input.get())? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(filter: &str, input: &str) -> Result<String> {
        let answer = jq::query(filter, RawValue::from_string(input.to_owned())?)?;
        Ok(serde_json::to_string(&answer.results)?)
    }

    #[test]
    fn filters_give_what_jq_gives() {
        for (filter, input, expected) in [
            (".[] | select(.n > 1) | .n", r#"[{"n": 1}, {"n": 2}, {"n": 3}]"#, "[2,3]"),
            ("empty", "null", "[]"),
            (".", r#"{"z": 1, "a": "é\n"}"#, r#"[{"z":1,"a":"é\n"}]"#),
            (".", "[12345678901234567890123, 1.10]", "[[12345678901234567890123,1.10]]"),
            ("group_by(.k) | map(length)", r#"[{"k": 1}, {"k": 2}, {"k": 1}]"#, "[[2,1]]"),
            (r#"fromjson | .a | test("^x+$")"#, r#""{\"a\": \"xx\"}""#, "[true]"),
            ("todate", "0", r#"["1970-01-01T00:00:00Z"]"#),
            ("nan, infinite", "null", "[null,1.7976931348623157e+308]"),
            ("1, halt, 2", "null", "[1]"),
            ("@csv, @tsv", r#"[1, "a\"b\t", null]"#, r#"["1,\"a\"\"b\t\",","1\ta\"b\\t\t"]"#),
        ] {
            assert_eq!(query(filter, input).unwrap(), expected, "{filter}");
        }
    }

    #[test]
    fn faults_are_explained() {
        for (filter, expected) in [
            (".a | [", "expected closing bracket"),
            ("lenght", "undefined filter"),
            (".a.b", "cannot index 1"),
            (r#"error("no")"#, "no"),
            ("{(1): 2}", "key that is not a string"),
            ("reduce range(200) as $_ (0; [.])", "nested too deep"),
        ] {
            let error = query(filter, r#"{"a": 1}"#).unwrap_err();
            assert!(error.message().contains(expected), "{filter}: {error}");
        }
    }
}
