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
    ///
    /// This is jaq, which differs from jq in a few ways. Assignment makes no missing parents, so use
    /// `setpath`. `/` always gives a float, so `floor` it for an index. In a regular expression, `\w` and
    /// the flag `i` know ASCII only, and there is no look-around. There is no `tostream` or `$ENV`.
    #[tool(read_only, idempotent)]
    #[expect(clippy::boxed_local, reason = "a `RawValue` can only be owned in a box")]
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
            ("del(.[0,2])", r#"["a","b","c","d"]"#, r#"[["b","d"]]"#),
            ("del(.[-1],.[0],.[9])", "[1,2,3]", "[[2]]"),
            ("del(.[1:3],.[0])", "[1,2,3,4]", "[[4]]"),
            ("del(.a)", r#"{"a":1,"b":2,"c":3}"#, r#"[{"b":2,"c":3}]"#),
            ("del(.x.y,.a[0].k,.a[1])", r#"{"a":[{"k":1,"l":2},7]}"#, r#"[{"a":[{"l":2}]}]"#),
            ("del(.[]|select(.>1))", "[1,2,3,0]", "[[1,0]]"),
            ("del(..|nulls)", r#"{"a":null,"b":[null,1,null]}"#, r#"[{"b":[1]}]"#),
            ("del(.),del(empty)", "[1]", "[null,[1]]"),
            ("del(.a)", "null", "[null]"),
            (r#"setpath(["a",2,"b"];1)"#, "null", r#"[{"a":[null,null,{"b":1}]}]"#),
            ("setpath([-1];0)", "[1,2]", "[[1,0]]"),
            ("[leaf_paths]", r#"{"a":[1,{"b":2}]}"#, r#"[[["a",0],["a",1,"b"]]]"#),
            (
                "from_entries",
                r#"[{"name":"a","value":false},{"Key":"b","Value":2}]"#,
                r#"[{"a":false,"b":2}]"#,
            ),
            ("with_entries(.value+=1)", r#"{"b":1,"a":2}"#, r#"[{"b":2,"a":3}]"#),
            (r#"join("-"),([]|join("-"))"#, r#"[1,null,"a"]"#, r#"["1--a",""]"#),
            (r#"map(ltrimstr("é")|rtrimstr("z"))"#, r#"["éaz",null,1,"z"]"#, r#"[["a",null,1,""]]"#),
            ("map(IN(1,3)),IN(.[];2,9)", "[1,2]", "[[true,false],true]"),
            ("INDEX(.id)", r#"[{"id":1},{"id":"b"}]"#, r#"[{"1":{"id":1},"b":{"id":"b"}}]"#),
            ("pick(.a[1])", r#"{"a":[1,2],"b":3}"#, r#"[{"a":[null,2]}]"#),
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
            (".b.c = 1", "use setpath"),
            ("[range(9000)] | .name", r#"8999] with "name""#),
            ("{(1): 2}", "key that is not a string"),
            ("reduce range(200) as $_ (0; [.])", "nested too deep"),
        ] {
            let error = query(filter, r#"{"a": 1}"#).unwrap_err();
            assert!(error.message().contains(expected) && error.message().len() < 700, "{filter}: {error}");
        }
    }
}
