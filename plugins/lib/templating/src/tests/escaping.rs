use toolcell_sdk::serde_json;

use super::*;

#[test]
fn json_keeps_values_apart_from_syntax() {
    let data = json!({"s": "a\"\\\n\0{{ n }}", "n": 1.5, "big": u64::MAX, "o": {"z": 1, "a": [null]}});
    let text = r#""a\"\\\n\u0000{{ n }}""#;
    check(
        Escaping::Json,
        data,
        &[
            ("{{ s }}", text),
            (r#""{{ s }}""#, text),
            (r#""{{ s | json_escape }}""#, text),
            ("{{ s | json }}", text),
            (r#"{% assign e = s | json_escape %}"{{ e }}""#, text),
            (r#"{% capture e %}{{ s | json_escape }}{% endcapture %}"{{ e }}""#, text),
            (r#"{% capture e %}"{{ n }}"{% endcapture %}{{ e }}"#, r#""\"1.5\"""#),
            (r#"[{{ n }},"{{ n }}",{{ gone.deeper }},"{{ gone }}"]"#, r#"[1.5,"1.5",null,""]"#),
            (r#"["\"{{ n }}\\",{{ n }}]"#, r#"["\"1.5\\",1.5]"#),
            ("{% assign b = big | plus: 0 %}{{ b }}", "18446744073709551615"),
            (r#"{"o":{{ o | default: 1 }}}"#, r#"{"o":{"z":1,"a":[null]}}"#),
            (r#""{{ o | json }}""#, r#""{\"z\":1,\"a\":[null]}""#),
            (r#"{{% if n %}"n":1{% endif %}}"#, r#"{"n":1}"#),
            ("{{ 'a b' | url_encode }}", r#""a+b""#),
            (r#""\{{ s }}""#, "!line 1, column 3: a backslash"),
        ],
    );
}

#[test]
fn a_value_cannot_reshape_a_url() {
    check(
        Escaping::Url,
        json!({"s": "a/b?c=d&e#f +%", "dot": ".", "dots": "..", "hex": "2E"}),
        &[
            ("/x/{{ s }}", "/x/a%2Fb%3Fc%3Dd%26e%23f%20%2B%25"),
            ("/x?q={{ s | url_encode }}", "/x?q=a%2Fb%3Fc%3Dd%26e%23f%20%2B%25"),
            ("/x/v{{ dots }}?a=/{{ dots }}&b={{ gone }}", "/x/v..?a=/..&b="),
            ("/x/{{ dots }}/y", "!may not be '.' or '..'"),
            ("/x/{{ dot }}{{ dot }}", "!may not be '.' or '..'"),
            ("/x/.%{{ hex }}?y", "!may not be '.' or '..'"),
            ("/x/{{ gone }}", "!missing or empty"),
            ("https://h/x/{% if gone %}{{ gone }}{% endif %}", "https://h/x/"),
        ],
    );
}

#[test]
fn other_places_have_their_own_escapes() {
    let data = || json!({"s": "<a&b>\"", "line": "a\r\nB: c", "nul": "\0"});
    check(Escaping::Form, data(), &[("a={{ s }}&b={{ '+' | url_escape }}", "a=%3Ca%26b%3E%22&b=%2B")]);
    check(Escaping::Parameter, json!({"ids": [1, 2]}), &[("{{ ids }}", "%5B1%2C2%5D")]);
    check(Escaping::Parameter, data(), &[("x & {{ '&' | url_encode }}", "x%20%26%20%26")]);
    check(Escaping::Markup, data(), &[("<p>{{ s }}{{ '&' | escape }}", "<p>&lt;a&amp;b&gt;&quot;&amp;")]);
    check(Escaping::Markup, data(), &[("{{ '& &amp; <&lt;' | escape_once }}", "&amp; &amp; &lt;&lt;")]);
    check(Escaping::Text, data(), &[("{{ s }} {{ s | json_escape }}", r#"<a&b>" <a&b>\""#)]);
    check(
        Escaping::Header,
        data(),
        &[("Is {{ s }}", "Is <a&b>\""), ("{{ line }}", "!line break"), ("{{ nul }}", "!control character")],
    );
}

#[test]
fn prose_is_told_from_json_by_the_template_alone() {
    let data = json!({"name": "{\"", "major": 1, "minor": 10});
    for (source, expected) in [
        ("Hello {{ name }}", Some(json!("Hello {\""))),
        ("{{ major }}.{{ minor }}", Some(json!("1.10"))),
        ("\"{{ name }}\" it is", Some(json!("\"{\"\" it is"))),
        ("done", Some(json!("done"))),
        (" {{ minor }}\n", Some(json!(10))),
        ("\"v{{ major }}\"", Some(json!("v1"))),
        (" ", Some(Value::Null)),
        ("{\"a\": {{ major }},}", None),
    ] {
        let template = Template::parse(source).unwrap();
        assert_eq!(with_variables(&data, |it| template.render_json_or_text(it)).ok(), expected, "{source}");
    }
}

#[test]
fn any_text_survives_each_place() {
    let parts = [
        "\"", "\\", "\0", "\r\n", "{{", "}}", "{%", "%}", "/", ".", "?", "#", "&", "=", "+", "%", "%2e", " ",
        "a", "é", "😀", "\u{2028}", "\u{7f}", "'", "<",
    ];
    let decode = |text: &str| render(Escaping::Text, "{{ event | url_decode }}", &text.into()).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let text = random_text(&mut random, &parts, 6);
        let render = |escaping, source| render(escaping, source, &text.as_str().into());

        let source = r#"[{{ event }}, "{{ event }}", "{{ event | json_escape }}", {{ event | json }}]"#;
        let json: Value = serde_json::from_str(&render(Escaping::Json, source).unwrap()).unwrap();
        assert_eq!(json, json!([text, text, text, text]));

        for escaping in [Escaping::Url, Escaping::Form] {
            let Ok(url) = render(escaping, "/{{ event }}?q={{ event | url_encode }}") else {
                assert!(matches!(&*text, "" | "." | ".."), "{text:?}");
                continue;
            };
            let parts: Vec<_> = url.split(['/', '?', '=', '&', '#']).map(decode).collect();
            assert_eq!(parts, ["", &text, "q", &text]);
        }

        let header = render(Escaping::Header, "{{ event }}").ok();
        assert_eq!(header.as_ref(), Some(&text).filter(|text| !text.contains(char::is_control)));
        assert_eq!(render(Escaping::Text, "{{ event }}").unwrap(), text);
    }
}
