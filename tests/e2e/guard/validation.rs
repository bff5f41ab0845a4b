//! Repairs, findings, loop breakers and the two modes.

use serde_json::{Value, json};
use toolcell::{GuardOptions, StreamEvent};

use super::scope;
use super::wire::{FORMATS, call, write};
use crate::support::assert_has;
use crate::support::guard::{Guarded, cut, hermes, options};

fn taking(schema: Value) -> GuardOptions {
    options("hermes").tools(json!([{"name": "t", "inputSchema": schema}]))
}

#[tokio::test]
async fn only_a_required_parameter_takes_its_default() {
    let properties = json!({"a": {"default": 3}, "b": {"default": 4}, "z": {}, "c": {"$ref": "#/$defs/c"}});
    let schema =
        json!({"properties": properties, "required": ["a", "c"], "$defs": {"c": {"default": [true]}}});
    let got = Guarded::of(&scope().await, &taking(schema), &hermes("t", r#"{"z": 1}"#)).await;
    assert_eq!((got.arguments(), got.hints.len()), (r#"{"z":1,"a":3,"c":[true]}"#, 0));
}

#[tokio::test]
async fn a_default_is_repaired_too_and_left_out_if_it_cannot_be() {
    let properties = json!({
        "path": {"type": "string", "default": "."},
        "n": {"type": "integer", "default": "3"},
        "s": {"type": "string", "default": null},
        "again": {"$ref": "#", "default": {}},
    });
    let options =
        taking(json!({"properties": properties, "required": ["path", "n", "s", "again"]})).set("cwd", "/w");
    let got = Guarded::of(&scope().await, &options, &hermes("t", "{}")).await;
    assert_eq!(got.arguments(), r#"{"path":"/w","n":3}"#);
    assert_has(&got.hints[0], "`s` is missing");
}

#[tokio::test]
async fn values_are_coerced_by_their_schema() {
    let scope = scope().await;
    let with =
        |schema: &Value| taking(json!({"properties": {"x": schema}, "$defs": {"n": {"type": "integer"}}}));
    let form = |tag, kind| json!({"properties": {"k": {"const": tag}, "v": {"type": kind}}});
    let tagged = json!({"anyOf": [form("a", "integer"), form("b", "string")]});
    for (schema, given, expected) in [
        (tagged.clone(), r#"{"v": "5", "k": "a"}"#, r#"{"v":5,"k":"a"}"#),
        (tagged, r#"{"v": "5", "k": "b"}"#, r#"{"v":"5","k":"b"}"#),
        (json!({"anyOf": [{}, {"type": "null"}]}), r#""None""#, r#""None""#),
        (json!({"patternProperties": {"^n": {"type": "integer"}}}), r#"{"n1": "5"}"#, r#"{"n1":5}"#),
        (json!({"pattern": r"^\<a\>$"}), r#""<a>""#, r#""<a>""#),
        (json!({"type": "integer"}), r#""5""#, "5"),
        (json!({"type": "number"}), r#"" 1.50 ""#, "1.50"),
        (json!({"type": "boolean"}), r#""True""#, "true"),
        (json!({"type": ["integer", "null"]}), r#""null""#, "null"),
        (json!({"anyOf": [{"type": "null"}, {"$ref": "#/$defs/n"}]}), r#""5""#, "5"),
        (json!({"oneOf": [{"type": "array", "items": {"$ref": "#/$defs/n"}}]}), r#""[1, \"2\"]""#, "[1,2]"),
        (
            json!({"type": "object", "properties": {"y": {"type": "boolean"}}}),
            r#""{\"y\": \"false\"}""#,
            r#"{"y":false}"#,
        ),
        (json!({"enum": [1, 2]}), r#""2""#, "2"),
        (json!({"type": "string"}), r#""007""#, r#""007""#),
        (json!({"type": ["string", "integer"]}), r#""5""#, r#""5""#),
        (json!({}), r#""5""#, r#""5""#),
        (json!({"type": "integer"}), "123456789012345678901234567890", "123456789012345678901234567890"),
        (json!({"type": "number"}), "-0.10E+2", "-0.10E+2"),
    ] {
        let got = Guarded::of(&scope, &with(&schema), &hermes("t", format!(r#"{{"x": {given}}}"#))).await;
        assert_eq!(got.arguments(), format!(r#"{{"x":{expected}}}"#), "{schema}");
    }
    let (integer, refusal) = (with(&json!({"type": "integer"})), "`x` must be of type integer, not string");
    Guarded::of(&scope, &integer, &hermes("t", r#"{"x": "007"}"#)).await.assert_rejects(refusal);
    Guarded::of(&scope, &integer.set("coerce", false), &hermes("t", r#"{"x": "5"}"#))
        .await
        .assert_rejects(refusal);
}

#[tokio::test]
async fn raw_text_takes_the_first_type_under_which_the_call_passes() {
    let scope = scope().await;
    let form =
        |tag, kind| json!({"properties": {"k": {"const": tag}, "x": {"type": kind}}, "required": ["k"]});
    let of_x = |schema: Value| json!({"properties": {"x": schema}});
    for (schema, text, expected) in [
        (of_x(json!({"type": ["integer", "string"], "maximum": 9})), "12", r#""12""#),
        (of_x(json!({"type": ["integer", "string"], "maximum": 9})), "7", "7"),
        (json!({"oneOf": [form("a", "integer"), form("b", "string")]}), "5", r#""5""#),
        (of_x(json!({"type": "dict"})), "{'a': (True, None),}", r#"{"a":[true,null]}"#),
        (of_x(json!({"type": "float"})), "'1.5'", "1.5"),
        (of_x(json!({"type": ["str", "int"]})), r#""1""#, r#""\"1\"""#),
    ] {
        let options = taking(schema).format("mimo");
        let got =
            Guarded::of(&scope, &options, &write("mimo", false, &[call("t", json!({"x": text, "k": "b"}))]))
                .await;
        assert_eq!(got.arguments(), format!(r#"{{"x":{expected},"k":"b"}}"#));
    }
}

#[tokio::test]
async fn an_optional_parameter_that_says_nothing_is_left_out_if_its_schema_refuses_that() {
    let (scope, number) = (scope().await, json!({"type": "integer"}));
    let properties = json!({"a": number, "b": number, "c": {"enum": ["x"]}, "d": {"minLength": 1}, "e": {}, "f": {}, "g": number});
    let options = taking(json!({"properties": properties, "required": ["g"]}));
    let given =
        |g| hermes("t", json!({"a": null, "b": "None", "c": "", "d": "", "e": "", "f": null, "g": g}));
    assert_eq!(
        Guarded::of(&scope, &options, &given(json!(1))).await.arguments(),
        r#"{"e":"","f":null,"g":1}"#
    );
    Guarded::of(&scope, &options, &given(json!(null))).await.assert_rejects("`g` must be of type integer");
}

#[tokio::test]
async fn slips_in_a_json_string_stand_for_themselves() {
    let got = Guarded::of(
        &scope().await,
        &options("hermes"),
        &hermes("any", "{\"x\": \"C:\\users\\d \\u00e9\t\n\\é\\u12\"}"),
    )
    .await;
    assert_eq!(got.values()[0]["arguments"]["x"], "C:\\users\\d é\t\n\\é\\u12");
}

#[tokio::test]
async fn what_is_no_path_of_a_file_is_not_made_absolute() {
    let scope = scope().await;
    let described = |text| json!({"path": {"description": text}});
    for (tool, properties, path, expected) in [
        ("t", json!({}), "$HOME/src", "$HOME/src"),
        ("t", json!({}), "%TEMP%/a", "%TEMP%/a"),
        ("t", json!({}), "search?q=a/../b", "search?q=a/../b"),
        ("t", json!({"method": {}}), "/v1/users/", "/v1/users/"),
        ("t", described("The URL's path"), "v1/users", "v1/users"),
        ("http_get", json!({}), "v1/users", "v1/users"),
        ("http_get", described("Where to save the file"), "a", "/w/a"),
        ("t", json!({"url": {}}), "a", "/w/a"),
    ] {
        let tools = json!([{"name": tool, "parameters": {"properties": properties}}]);
        let options = options("hermes").tools(tools).set("cwd", "/w");
        let got = Guarded::of(&scope, &options, &hermes(tool, json!({"path": path}))).await;
        assert_eq!(got.values()[0]["arguments"]["path"], expected);
    }
}

#[tokio::test]
async fn paths_become_absolute_once_there_is_a_working_directory() {
    let (scope, options) = (scope().await, options("hermes"));
    let given = json!({"path": "./a/../b//c/", "filePath": "/x/../../y", "paths": [".."], "dir": "", "json_path": "a", "text": "a"});
    let run = async |options| {
        Guarded::of(&scope, &options, &hermes("any", &given)).await.values()[0]["arguments"].take()
    };
    assert_eq!(run(options.clone()).await, given);
    let clean = json!({"path": "/w/d/b/c", "filePath": "/y", "paths": ["/w"], "dir": "", "json_path": "a", "text": "a"});
    assert_eq!(run(options.clone().set("cwd", "/w/d")).await, clean);
    let named = run(options.set("cwd", "/w").set("path_parameters", json!(["text"]))).await;
    assert_eq!((&named["text"], &named["path"]), (&json!("/w/a"), &given["path"]));
}

#[tokio::test]
async fn a_path_is_told_by_its_name_and_its_schema() {
    let properties = json!({"files": {"items": {"enum": ["a"]}}, "file": {"const": "a"}, "x": {"items": {"format": "path"}}});
    let given =
        json!({"files": ["a"], "file": "a", "x": ["a"], "OUTPUT_DIR": "a", "key_file": "a", "sort_dir": "a"});
    let options = taking(json!({"properties": properties})).set("cwd", "/w");
    assert_eq!(
        Guarded::of(&scope().await, &options, &hermes("t", given)).await.values()[0]["arguments"],
        json!({"files": ["a"], "file": "a", "x": ["/w/a"], "OUTPUT_DIR": "/w/a", "key_file": "/w/a", "sort_dir": "a"})
    );
}

#[tokio::test]
async fn soft_findings_release_the_call_with_one_hint() {
    let scope = scope().await;
    let got = Guarded::of(
        &scope,
        &options("hermes"),
        &(hermes("tide", "{}") + &hermes("tide", r#"{"harbour": " "}"#)),
    )
    .await;
    assert_eq!((got.calls.len(), got.hints.len(), &*got.content, got.stop), (2, 1, "", None));
    assert_has(&got.hints[0], "`harbour` is missing");
    assert!(
        Guarded::of(&scope, &options("hermes"), &hermes("tide", r#"{"harbour": ""}"#)).await.hints.is_empty()
    );

    let garbled = "<function=tide><parameter=harbour>Oban</parameter<parameter=days>3</parameter></function>";
    let got = Guarded::of(&scope, &options("qwen3-xml"), garbled).await;
    assert_eq!(got.arguments(), r#"{"harbour":"Oban</parameter<parameter=days>3"}"#);
    assert_has(&got.hints[0], "`harbour` seems to run into the next parameter");
}

#[tokio::test]
async fn hard_findings_release_nothing_more() {
    let (scope, options) = (scope().await, options("hermes"));
    let (tide, only) =
        (hermes("tide", r#"{"harbour": "Oban"}"#), json!({"type": "function", "function": {"name": "any"}}));
    for (options, text, words) in [
        (options.clone(), hermes("tyde", "{}"), "unknown tool 'tyde'. The tools are tide, any"),
        (
            options.clone(),
            hermes("tide", r#"{"harbour": "Oban", "days": 1.5}"#),
            "`days` must be of type integer",
        ),
        (options.clone().set("tool_choice", "none"), tide.clone(), "tool_choice allows no call"),
        (options.clone().set("tool_choice", only), tide.clone(), "tool_choice allows only any"),
    ] {
        let got = Guarded::of(&scope, &options, &format!("Well. {text} after {}", hermes("any", "{}"))).await;
        got.assert_rejects(words);
        assert!(got.content.starts_with("Well. \n\nTool call") && !got.content.contains("after"), "{got:?}");
    }
    let got =
        Guarded::of(&scope, &options.set("parallel_tool_calls", false), &(tide + &hermes("any", "{}"))).await;
    assert_eq!((got.calls.len(), got.stop.as_deref()), (1, Some("rejected")));
}

#[tokio::test]
async fn loops_are_broken() {
    let (scope, options) = (scope().await, options("hermes"));
    let outcome = async |options: &GuardOptions, text: String| {
        let got = Guarded::of(&scope, options, &text).await;
        assert_eq!(got.content.contains("dropped"), got.stop.is_some(), "{got:?}");
        (got.calls.len(), got.stop.unwrap_or_default())
    };
    let numbered = |names: &str| {
        String::from_iter(
            names
                .chars()
                .zip(0..)
                .map(|(it, n)| hermes(if it == 't' { "tide" } else { "any" }, json!({"days": n}))),
        )
    };
    let twice = hermes("any", r#"{"a": 1, "b": [1.0]}"#) + &hermes("any", r#"{ "b":[1],"a":1 }"#);
    assert_eq!(outcome(&options, twice).await, (1, "duplicate".into()));
    let lettered =
        |letters: &str| String::from_iter(letters.chars().map(|it| hermes("any", json!({"x": it}))));
    for (letters, released) in [("abac", 4), ("abab", 3), ("xabcabc", 6), ("abcab", 5), ("abaa", 3)] {
        let stop = if released < letters.len() { "duplicate" } else { "" };
        assert_eq!(outcome(&options, lettered(letters)).await, (released, stop.into()), "{letters}");
    }
    assert_eq!(outcome(&options, numbered(&"t".repeat(33))).await, (32, "same_name".into()));
    assert_eq!(outcome(&options, numbered(&"ta".repeat(32))).await, (64, "".into()));
    assert_eq!(outcome(&options, numbered(&"ta".repeat(33))).await, (64, "call_cap".into()));
    assert_eq!(
        outcome(&options.clone().set("same_name", 2), numbered("attt")).await,
        (3, "same_name".into())
    );
    assert_eq!(
        outcome(&options.clone().set("max_calls", 0).set("same_name", 0), numbered(&"t".repeat(70))).await,
        (70, "".into())
    );

    let same = json!([{"name": "tide", "arguments": "{\"days\": 0}"}]);
    let after = options.set("earlier_calls", json!([[], same, same]));
    for (turns, expected) in [(0, (1, "")), (2, (0, "duplicate")), (3, (1, "")), (4, (1, ""))] {
        let got = outcome(&after.clone().set("repeat_turns", turns), numbered("t")).await;
        assert_eq!((got.0, &*got.1), expected, "{turns}");
    }
}

#[tokio::test]
async fn stream_mode_passes_strings_on_and_withholds_the_last_brace() {
    let scope = scope().await;
    for format in FORMATS {
        let call = |days: &str| {
            write(
                format,
                false,
                &[("tide".into(), json!({"harbour": "Oban", "days": days}).as_object().unwrap().clone())],
            )
        };
        let (options, good) = (options(format).set("mode", "stream"), call("3"));
        let mut stream = scope.guard(options.clone()).await.unwrap();
        let early =
            Guarded::from_iter(stream.feed_text(&good[..good.find("Oban").unwrap() + 2]).await.unwrap());
        assert_eq!(early.unfinished[&0].arguments, r#"{"harbour":"Ob"#, "{format}");

        let got = Guarded::run(&scope, &options, &cut(&call("many"), || 2)).await;
        got.assert_rejects("`days`");
        assert!(got.unfinished[&0].arguments.starts_with(r#"{"harbour":"Oban""#), "{got:?}");
    }
    let mut stream = scope.guard(options("hermes")).await.unwrap();
    assert_eq!(
        stream.feed_text(r#"<tool_call>{"name": "tide", "arguments": {"harbour": "Ob"#).await.unwrap(),
        []
    );
}

/// JSON parsers differ in which value of a repeated key they take, so the unchecked one must not reach them.
#[tokio::test]
async fn a_repeated_key_cannot_carry_a_value_past_the_check() {
    let (scope, text) = (scope().await, hermes("t", r#"{"x": "bad", "x": "good"}"#));
    let options = taking(json!({"properties": {"x": {"type": "string", "pattern": "^good$"}}}));
    for mode in ["hold", "stream"] {
        let got = Guarded::run(&scope, &options.clone().set("mode", mode), &[&text]).await;
        got.assert_rejects("`x` is given twice");
    }
}

#[tokio::test]
async fn a_call_may_have_8_mib_and_no_more() {
    let scope = scope().await;
    for format in ["hermes", "qwen3-xml", "pythonic"] {
        let text = |size| {
            write(
                format,
                false,
                &[("any".into(), json!({"x": "a".repeat(size)}).as_object().unwrap().clone())],
            )
        };
        let got = Guarded::run(&scope, &options(format), &[&text((8 << 20) - 8)]).await;
        assert_eq!(got.arguments().len(), 8 << 20);
        // The refusal comes with the chunk that passes the limit, and does not wait for the call to end.
        let mut stream = scope.guard(options(format)).await.unwrap();
        let deltas = stream.feed_text(&text(9 << 20)[..(8 << 20) + 100]).await.unwrap();
        assert_eq!(deltas.last(), Some(&StreamEvent::Stop("rejected".into())));
        Guarded::from_iter(deltas).assert_rejects("larger than the size limit of 8 MiB");
    }
}

#[tokio::test]
async fn a_call_that_is_nested_too_deep_is_rejected() {
    let scope = scope().await;
    let tools = json!([{"name": "t", "parameters": {"properties": {"x": {"type": "array"}}}}]);
    for format in FORMATS {
        let text = write(format, false, &[("t".into(), json!({"x": [7]}).as_object().unwrap().clone())]);
        let (open, close) =
            if text.contains("[7]") { ("[", "]") } else { ("]<]minimax[>[<item>", "]<]minimax[>[</item>") };
        let nested = |depth| {
            text.replace(
                &format!("{open}7{close}"),
                &format!("{}7{}", open.repeat(depth), close.repeat(depth)),
            )
        };
        let options = options(format).tools(tools.clone());
        assert_eq!(Guarded::run(&scope, &options, &[&nested(63)]).await.calls.len(), 1);
        for depth in [64, 100_000] {
            Guarded::run(&scope, &options, &[&nested(depth)])
                .await
                .assert_rejects("nested too deep: the limit is 64");
        }
    }
}
