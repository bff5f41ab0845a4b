//! The rules of the formats that the vectors leave out.

use serde_json::json;
use toolcell::StreamEvent;

use super::scope;
use super::wire::{FORMATS, call, end_of_reasoning, write};
use crate::support::assert_has;
use crate::support::guard::{Guarded, cut, hermes, options};

#[tokio::test]
async fn what_models_get_slightly_wrong_is_read() {
    let scope = scope().await;
    for (format, text) in [
        ("hermes", r#"<tool_call>{"name": "tide", "arguments": "{\"harbour\": \"Oban\"}"}</tool_call>"#),
        (
            "hermes",
            "<tool_call>\r\n{\"name\": \"tide\",\r\n\"arguments\": {\"harbour\": \"Oban\"}}\r\n</tool_ca",
        ),
        (
            "qwen3-xml",
            "<tool_call>\r\n<function=tide>\r\n<parameter=harbour>\r\nOban\r\n</parameter>\r\n</function>",
        ),
        ("qwen3-xml", "<function=tide><parameter=harbour>Oban</parameter></tool_call>"),
        ("qwen3-xml", "<tool_call>\n<function=tide>\n<parameter=harbour>\nOban\n</parameter>"),
        ("harmony", r#"<|channel|>commentary json to=functions.tide<|message|>{"harbour": "Oban"}"#),
        ("hermes", r#"<tool_call>{"harbour": "Oban", "name": "tide", "note": 1}</tool_call>"#),
        ("hermes", r#"<tool_call>{"name": "functions.tide<|channel|>x", "arguments": {"harbour": "Oban"}}"#),
        ("llama3-json", r#"{"type": "function", "name": "tide", "harbour": "Oban"}"#),
        ("glm", "<tool_call>tide\n<arg_key>harbour</arg_key>\n<arg_value>Oban\n</tool_call>"),
        ("invoke-xml", "<invoke name='tide'>\n<parameter name=harbour>Oban\n</invoke>"),
        ("kimi-k2", r#"<|tool_call_begin|>functions.tide:0<|tool_call_argument_begin|>{"harbour":"Oban"}"#),
        (
            "deepseek-dsml",
            r#"<｜DSML｜tool><｜DSML｜invoke name="tide">{"harbour": "Oban"}</｜DSML｜invoke></｜DSML｜tool><｜end▁of▁sentence｜>"#,
        ),
        (
            "deepseek-dsml",
            r#"<｜DSML｜invoke name="tide"><｜DSML｜parameter name="harbour">Oban</｜DSML｜parameter></｜DSML｜invoke>"#,
        ),
        (
            "gemma4",
            "<|tool_call>call:tide{ <|\"|>harbour<|\"|> : <|\"|>Oban<|\"|> }<tool_call|><|tool_response>",
        ),
        (
            "hunyuan",
            "<tool_call:x>tide\n<arg_key:x>harbour</arg_key:x><arg_value:x>Oban</arg_value:x></tool_call:x>",
        ),
        ("minimax-m3", "]<]minimax[>[<invoke name=tide>]<]minimax[>[<harbour>Oban]<]minimax[>[</invoke>[e~["),
        (
            "kimi-k3",
            r#"<|open|>call tool="tide" index="7"<|sep|><|open|>json type="object"<|sep|>{"harbour": "Oban"}<|close|>json<|sep|><|close|>call<|sep|><|close|>tools<|sep|><|close|>message<|sep|><|end_of_msg|>"#,
        ),
        (
            "muse",
            r#" to=developer<|message|>Hm<|eom|><|start|>assistant to=tide.tide<|message|><atem:invoke name="tide.tide"><atem:parameter name="harbour">Oban</atem:parameter></atem:invoke><|eot|>"#,
        ),
        ("lfm2", "[tide(harbour='Oban')]<|tool_call_end|><|im_end|>"),
        ("llama3-json", r#" {"parameters": {"harbour": "Oban"}, "name": "tide"};"#),
        ("pythonic", "[ tide( harbour = '''Ob\\141n''' , ) , ]"),
        ("mistral", r#"[TOOL_CALLS] tide {"harbour": "Oban"}"#),
        ("deepseek", r#"<｜tool calls begin｜>tide<｜tool▁sep｜>{"harbour": "Oban"}<｜tool▁calls▁end｜>"#),
        (
            "kimi-k2",
            r#"<|tool_call_section_begin|><|tool_call_begin|>tide:3<|tool_call_argument_begin|>{"harbour":"Oban"}"#,
        ),
        (
            "harmony",
            r#"<|start|>assistant to=functions.tide<|channel|>analysis<|message|>{"harbour": "Oban"}"#,
        ),
    ] {
        let got = Guarded::of(&scope, &options(format), text).await;
        assert_eq!((got.arguments(), &*got.content), (r#"{"harbour":"Oban"}"#, ""), "{text}");
    }
}

#[tokio::test]
async fn python_literals_become_json() {
    let scope = scope().await;
    for (literal, json) in [
        ("(1,)", "[1]"),
        ("(1)", "1"),
        ("()", "[]"),
        ("[+1, .5, 2., 1_000, -1e3, null]", "[1,0.5,2.0,1000,-1e3,null]"),
        ("{1: (True, None), 'a': {},}", r#"{"1":[true,null],"a":{}}"#),
        (r"'\d\x41\U0001F980\ud83e\udd80'", r#""\\dA🦀🦀""#),
        ("\"\"\"a \"b\"\nc\"\"\"", r#""a \"b\"\nc""#),
    ] {
        let got = Guarded::of(&scope, &options("pythonic"), &format!("[any(x={literal})]")).await;
        assert_eq!(got.arguments(), format!(r#"{{"x":{json}}}"#));
    }
    for call in
        ["any(1)", "any(x=open('a'))", "any(x=1 + 2)", "any(x=[1 2])", "any(x=[1,,])", "any(x={1, 2})"]
    {
        Guarded::of(&scope, &options("pythonic"), &format!("[{call}]")).await.assert_rejects("");
    }
}

#[tokio::test]
async fn orphaned_markup_is_dropped_and_a_mention_is_kept() {
    let scope = scope().await;
    for (format, text, content) in [
        ("hermes", "Done.</tool_call>", "Done."),
        ("hermes", "Done.\n</tool_call>\nMore.", "Done.\n\nMore."),
        ("qwen3-xml", "A\n<parameter=days>\n3\n</parameter>\n</function>\nB", "A\n\n\nB"),
        ("glm", "A<arg_key>days</arg_key><arg_value>3</arg_value>B", "AB"),
        ("kimi-k2", "A<|tool_calls_section_end|>", "A"),
        ("harmony", "<|channel|>final<|message|>A<|end|><|start|>", "A"),
        ("invoke-xml", "A</invoke></minimax:tool_call>", "A"),
    ] {
        let got = Guarded::of(&scope, &options(format), text).await;
        assert_eq!(got, Guarded { content: content.into(), ..Guarded::default() });
    }
    for (format, text) in [
        ("hermes", "Put it between <tool_call> and </tool_call>."),
        ("hermes", "It ends with `</tool_call>`"),
        ("hermes", "The tag </tool_call> ends it."),
        ("qwen3-xml", "Write <function=tide> to call it."),
        ("qwen3-xml", "```\n<parameter=days>3</parameter>\n```"),
        ("qwen3-xml", "A <parameter=days> that nothing closes"),
        ("glm", "Put it between <tool_call> and </tool_call>."),
        ("mistral", "After [TOOL_CALLS] comes a name."),
        ("kimi-k2", "<|tool_calls_section_begin|> opens a section."),
        ("qwen3-xml", "Use <parameter=x> first.\n\nThen `</parameter>` ends it."),
        ("qwen3-xml", r#"Write "<parameter=a>1</parameter>" there."#),
        ("glm", "A key is between <arg_key> and </arg_key>, as in `<tool_call>...</tool_call>`."),
        ("kimi-k2", "It uses <|tool_call_begin|> to open and <|tool_call_end|> to close."),
        (
            "invoke-xml",
            r#"Use <invoke name="tide"> first, then </invoke>! `<minimax:tool_call></minimax:tool_call>`"#,
        ),
        ("mistral", "Both [TOOL_CALLS] and [ARGS] are special: [TOOL_CALLS], [ARGS]\nusage: cmd [ARGS]"),
        ("mistral", "`[TOOL_CALLS][]` is empty."),
        ("deepseek", "It has <｜tool▁calls▁begin｜> and <｜tool▁sep｜> as tokens."),
        ("hermes", "Write `<tool_call>{...}</tool_call>`, with **</tool_call>** last."),
        ("pythonic", "[other(x=1)] and [tide] (1) and [tide (beta)](a.html)"),
        ("qwen3-xml", "<function=tide> opens a call."),
        ("qwen3-xml", "Write <function=tide><parameter=harbour>Oban</parameter></function> for that."),
        ("lfm2", "I could write [tide(harbour='Oban')] here."),
        ("hunyuan", "Both <tool_calls> and <tool_call> and </tool_call> are tags."),
        (
            "muse",
            r#"Set to=tide in <atem:function_calls><atem:invoke name="tide"></atem:invoke></atem:function_calls>"#,
        ),
        ("gemma4", "A turn ends with `<turn|>`, and <|tool_call> opens a call."),
        ("harmony", "A message ends with `<|end|>`, or so."),
    ] {
        let got = Guarded::of(&scope, &options(format), text).await;
        assert_eq!(got, Guarded { content: text.into(), ..Guarded::default() });
    }
}

#[tokio::test]
async fn content_is_held_only_while_it_may_become_a_marker() {
    let mut stream = scope().await.guard(options("hermes")).await.unwrap();
    for (chunk, released) in [
        ("a <", "a "),
        ("tool", ""),
        ("s> b\n", "<tools> b\n"),
        ("<tool_call> ", ""),
        ("is", "<tool_call> is"),
    ] {
        assert_eq!(Guarded::from_iter(stream.feed_text(chunk).await.unwrap()).content, released);
    }
}

#[tokio::test]
async fn the_prose_after_a_mentioned_tag_is_not_held() {
    let (mut stream, text) =
        (scope().await.guard(options("qwen3-xml")).await.unwrap(), "Use <parameter=x> here.");
    assert_eq!(Guarded::from_iter(stream.feed_text(text).await.unwrap()).content, text);
}

#[tokio::test]
async fn a_call_comes_out_with_the_chunk_that_ends_it() {
    let scope = scope().await;
    for format in FORMATS {
        let text = write(format, false, &[("any".into(), json!({"a": "b"}).as_object().unwrap().clone())]);
        let (mut stream, mut events) = (scope.guard(options(format)).await.unwrap(), Vec::new());
        for chunk in cut(&text, || 1) {
            events.extend(stream.feed_text(chunk).await.unwrap());
        }
        assert_eq!(Guarded::from_iter(events).arguments(), r#"{"a":"b"}"#, "{format}");
    }
}

#[tokio::test]
async fn the_chunks_of_a_held_call_are_joined_for_the_guard() {
    let (scope, text) = (scope().await, hermes("any", json!({"a": "b".repeat(4000)})));
    let fuel = async |size| {
        let mut stream = scope.guard(options("hermes")).await.unwrap();
        for chunk in cut(&text, || size) {
            stream.feed_text(chunk).await.unwrap();
        }
        stream.usage().fuel
    };
    assert!(fuel(1).await < 2 * fuel(text.len()).await);
}

#[tokio::test]
async fn plain_chunks_come_out_at_once_without_entering_the_guard() {
    let (scope, long) = (scope().await, "sea and sky ".repeat(400));
    for format in FORMATS {
        let call = write(format, false, &[call("any", json!({"a": "@"}))]);
        for before in ["", call.split_once('@').unwrap().0] {
            let mut stream = scope.guard(options(format).set("mode", "stream")).await.unwrap();
            stream.feed_text(&format!("{before}Some ")).await.unwrap();
            let mut entered = 0;
            for chunk in cut(&long, || 4) {
                let fuel = stream.usage().fuel;
                let events = stream.feed_text(chunk).await.unwrap();
                let [StreamEvent::Content(text) | StreamEvent::CallArgs { fragment: text, .. }] = &events[..]
                else {
                    panic!("{format}: {events:?}")
                };
                assert_eq!(text, chunk);
                entered += usize::from(stream.usage().fuel > fuel);
            }
            assert!((1..25).contains(&entered), "{format}: {entered}");
        }
    }
}

#[tokio::test]
async fn every_deepseek_call_may_lack_its_opener() {
    let call = |name| format!("{name}<｜tool▁sep｜>{{}}<｜tool▁call▁end｜>");
    let text = format!("<｜tool▁calls▁begin｜>{}{}<｜tool▁calls▁end｜>Done", call("any"), call("tide"));
    let got = Guarded::of(&scope().await, &options("deepseek"), &text).await;
    assert_eq!((got.calls.len(), &*got.content), (2, "Done"));
}

#[tokio::test]
async fn reasoning_ends_with_its_own_closer() {
    let scope = scope().await;
    for (format, text, reasoning) in [
        ("pythonic", "<think>a[any()]</think>c", "a"),
        ("mistral", "[THINK]a</think>b[/THINK]c", "a</think>b"),
        ("harmony", "<|channel|>analysis code<|message|>a<|end|><|channel|>final json<|message|>c", "a"),
    ] {
        let got = Guarded::of(&scope, &options(format), text).await;
        assert_eq!((&*got.reasoning, &*got.content), (reasoning, "c"));
    }
}

#[tokio::test]
async fn the_caller_says_whether_the_output_starts_in_reasoning() {
    let scope = scope().await;
    for format in FORMATS {
        let Some(closer) = end_of_reasoning(format) else { continue };
        let call = write(format, false, &[("any".into(), Default::default())]);
        let got = Guarded::of(
            &scope,
            &options(format).set("in_reasoning", true),
            &format!("Hm.{closer}\n\n{call}"),
        )
        .await;
        assert_eq!((&*got.reasoning, &*got.content, got.arguments()), ("Hm.", "", "{}"), "{format}");
    }
}

#[tokio::test]
async fn an_id_is_kept_or_made_in_its_templates_shape() {
    let scope = scope().await;
    let ids = async |format, text: &str| {
        Vec::from_iter(Guarded::of(&scope, &options(format), text).await.calls.into_iter().map(|it| it.id))
    };
    let made = ids(
        "mistral",
        r#"[TOOL_CALLS]any[CALL_ID]abcDEF123[ARGS]{}[TOOL_CALLS]any[CALL_ID]abcDEF123[ARGS]{"a":1}"#,
    )
    .await;
    assert!(made[0] == "abcDEF123" && made[1] != made[0], "{made:?}");
    assert!(made[1].len() == 9 && made[1].chars().all(|it| it.is_ascii_alphanumeric()), "{made:?}");
    assert_eq!(
        ids("mistral", r#"[TOOL_CALLS][{"name": "any", "arguments": {}, "id": "123456789"}]"#).await,
        ["123456789"]
    );
    assert_eq!(
        ids("kimi-k2", &write("kimi-k2", false, &[("any".into(), Default::default())])).await,
        ["functions.any:0"]
    );

    let (call, unseeded) =
        (hermes("any", "{}"), toolcell::GuardOptions::new().format("Hermes").tools(json!([{"name": "any"}])));
    let id = async || Guarded::run(&scope, &unseeded, &[&call]).await.calls.remove(0).id;
    assert!(id().await.starts_with("call_") && id().await != id().await);
}

#[tokio::test]
async fn a_call_that_is_cut_off_or_malformed_stops_the_response() {
    let scope = scope().await;
    for format in FORMATS {
        let text =
            write(format, false, &[("tide".into(), json!({"harbour": "Oban"}).as_object().unwrap().clone())]);
        let got = Guarded::of(&scope, &options(format), &text[..text.find("Oban").unwrap() + 2]).await;
        assert_eq!((got.calls.len(), got.stop.as_deref()), (0, Some("truncated")), "{format}");
        assert_has(&got.content, "Tool call dropped: the output ended inside ");
    }
    let optional =
        options("qwen3-xml").tools(json!([{"name": "clean", "parameters": {"properties": {"only": {}}}}]));
    let got = Guarded::of(&scope, &optional, "<tool_call>\n<function=clean>\n").await;
    assert_eq!((got.calls.len(), got.stop.as_deref()), (0, Some("truncated")));
    for (text, words) in [
        (hermes("tide", "{'harbour': 'Oban'}"), "not valid JSON"),
        (hermes("tide", r#"{"harbour": "Oban""#), "malformed"),
        (hermes("tide", "[1]"), "not a JSON object"),
        (r#"<tool_call>{"name": "tide", "args": {"days": 1}}</tool_call>"#.to_owned(), "malformed"),
        (r#"<tool_call>{"arguments": {}}</tool_call>"#.to_owned(), "malformed. Write it as <tool_call>{"),
    ] {
        Guarded::of(&scope, &options("hermes"), &text).await.assert_rejects(words);
    }
}

#[tokio::test]
async fn a_value_that_runs_into_the_next_call_releases_neither() {
    let (scope, calls) = (scope().await, ["Oban", "Leith"].map(|it| call("tide", json!({"harbour": it}))));
    for format in ["qwen3-xml", "glm", "invoke-xml", "deepseek-dsml", "mimo", "hunyuan", "kimi-k3", "gemma4"]
    {
        let [first, second] = calls.each_ref().map(|it| write(format, false, std::slice::from_ref(it)));
        let text = format!("{}\n{second}", &first[..first.find("Oban").unwrap() + 4]);
        Guarded::of(&scope, &options(format), &text).await.assert_rejects("malformed");
    }
}

#[tokio::test]
async fn a_call_without_its_closing_tags_is_not_released_from_an_output_that_was_cut_off() {
    let (scope, text) =
        (scope().await, "<tool_call>\n<function=tide>\n<parameter=harbour>\nOban\n</parameter>");
    let got = Guarded::cut_off(&scope, &options("qwen3-xml"), text).await;
    assert_eq!((got.calls.len(), got.stop.as_deref()), (0, Some("truncated")));
}

#[tokio::test]
async fn nested_elements_are_typed_by_the_schema_at_every_depth() {
    let row =
        json!({"type": "object", "properties": {"item": {"type": "integer"}, "tags": {"type": "array"}}});
    let properties = json!({"row": row, "rows": {"type": "array", "items": row}, "none": {"type": "object"}});
    let options =
        options("minimax-m3").tools(json!([{"name": "t", "parameters": {"properties": properties}}]));
    let arguments =
        json!({"row": {"item": 1}, "rows": [{"item": 2, "tags": []}], "none": {}, "free": ["a", ""]});
    let text = write("minimax-m3", false, &[call("t", arguments.clone())]);
    assert_eq!(Guarded::of(&scope().await, &options, &text).await.arguments(), arguments.to_string());
}

#[tokio::test]
async fn a_value_takes_nothing_from_a_later_call_to_any_tool() {
    let (scope, first) =
        (scope().await, "<tool_call><function=any><parameter=path>1</parameter><parameter=text>ONE");
    for second in [
        "</function></tool_call>\nNext:\n<tool_call><function=Any><parameter=text>TWO",
        "<tool_call><function=Any><parameter=text>TWO</parameter><parameter=mode>2",
        "<tool_call><function=any><parameter=path>a </parameter> b</parameter><parameter=text>TWO",
    ] {
        let text = format!("{first}{second}</parameter></function></tool_call>");
        let got = Guarded::of(&scope, &options("qwen3-xml"), &text).await;
        assert_eq!((got.calls.len(), got.stop.as_deref()), (0, Some("rejected")), "{second}");
    }
}

#[tokio::test]
async fn a_value_is_kept_whole_where_its_end_is_plain_to_see() {
    let (scope, closers) = (scope().await, "End with\n</invoke>\n</minimax:tool_call>\nand stop");
    for (format, text, value) in [
        ("invoke-xml", write("invoke-xml", false, &[call("any", json!({"a": closers}))]), closers),
        ("lfm2", "<|tool_call_start|>[any(a='it's Ann's')]<|tool_call_end|>".to_owned(), "it's Ann's"),
        ("gemma4", r#"<|tool_call>call:any{"a":<|"|>b<|"|>}<tool_call|>"#.to_owned(), "b"),
    ] {
        let got = Guarded::of(&scope, &options(format), &text).await;
        assert_eq!(got.calls[0].arguments, json!({"a": value}).to_string());
    }
}

#[tokio::test]
async fn a_swallowed_parameter_gets_a_hint_in_each_raw_format() {
    let scope = scope().await;
    for (format, closer) in [
        ("muse", "</atem:parameter>"),
        ("deepseek-dsml", "</｜DSML｜ parameter>"),
        ("kimi-k3", "<|close|>argument<|sep|>"),
        ("hunyuan", "</arg_value"),
    ] {
        let text = write(format, false, &[call("tide", json!({"harbour": "Oban", "days": 2}))]);
        let got = Guarded::of(&scope, &options(format), &text.replacen(closer, "", 1)).await;
        assert_has(&got.hints.concat(), "`harbour` seems to run into");
    }
}
