use super::*;

#[test]
fn runaway_templates_stop() {
    let repeat = |body: &str| format!("{{% assign s = big %}}{{% for i in (1..9999) %}}{body}{{% endfor %}}");
    check(
        Escaping::Text,
        json!({"big": "x".repeat(100_000)}),
        &[
            ("{% for i in (1..9999999999) %}{% endfor %}", "!more than 1000000 steps"),
            ("{% for i in (-9223372036854775808..18446744073709551615) %}{% endfor %}", "!steps"),
            ("{% for i in (1..9999999999) limit: 2 %}{{ i }}{% endfor %}", "12"),
            (&repeat("{% for j in (1..9999) %}{% endfor %}"), "!steps"),
            (&repeat("{{ big }}"), "!larger than 16 MiB"),
            (&repeat("{% assign s = s | append: s %}"), "!MiB"),
            (&repeat("{% capture s %}{{ s }}{{ s }}{% endcapture %}"), "!MiB"),
            (&repeat("{% assign t = s | append: 1 %}"), "!handles more than 64 MiB"),
            (
                &["{% capture s %}{% for i in (1..99) %}{{ big }}{% endfor %}", "{% endcapture %}"]
                    .map(|it| it.repeat(2))
                    .concat(),
                "!16 MiB",
            ),
            ("{{ big | replace: 'x', big }}", "!larger than 16 MiB"),
            ("{{ big | split: '' | join: big }}", "!larger than 16 MiB"),
            ("{{ (1..9999999999) | join }}", "!larger than 16 MiB"),
            (&format!("{{% {} %}}", "liquid ".repeat(5000)), "!nest more than 32"),
            (&format!("{{{{ {} }}}}", "(".repeat(5000)), "!nest more than 32"),
            (&"{% if a %}".repeat(5000), "!nest more than 32"),
            (&format!("{{{{ {} }}}}", "a[".repeat(5000)), "!nest more than 32"),
            (&format!("{{% if a {} %}}{{% endif %}}", "or a ".repeat(10_000)), ""),
            (&" ".repeat(70_000), "!larger than 64 KiB"),
        ],
    );
}

#[test]
fn errors_quote_little_data() {
    let data = json!({"big": "é".repeat(10_000)});
    for source in
        ["{{ big | abs }}", "{{ event | rfc3339 }}", "[{{ big }} {{ big }}]", "{{ 1 | truncatewords: big }}"]
    {
        let error = with_variables(&data, |it| Template::parse(source)?.render_json(it)).unwrap_err();
        assert!(error.0.chars().count() < 250, "{error}");
    }
}

#[test]
fn jumbled_templates_do_not_panic() {
    let parts = [
        "{{",
        "}}",
        "{%",
        "%}",
        "{{ ",
        " }}",
        "{% if ",
        "{% endif %}",
        "{% for a in ",
        "{% endfor %}",
        "{% raw %}",
        "{%- endraw",
        "{% comment %}",
        "{% else %}",
        "{% liquid ",
        "{% cycle ",
        " %}",
        "-",
        "'",
        "\"",
        "é",
        "\u{a0}",
        "a",
        "1",
        ".",
        "..",
        "(",
        ")",
        "[",
        "]",
        "|",
        ":",
        "#",
        "\n",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..30_000 {
        let _ = render(Escaping::Url, &random_text(&mut random, &parts, 8), &json!({"a": [1]}));
    }
}

#[test]
fn no_filter_panics_on_odd_values() {
    let data = json!([
        null, true, 0, -1, i64::MIN, u64::MAX, 1e308, -0.5, "", "é😀 %", "%999999999999Y", "-9999-01-01",
        [], {}, [1, "a", null, [2], {"a": 1}, 0.5],
    ]);
    let count = data.as_array().unwrap().len();
    for name in crate::filters::names() {
        for arguments in ["", ": b", ": b, a", ": b, b"] {
            let Ok(template) = Template::parse(&format!("{{{{ a | {name}{arguments} }}}}")) else { continue };
            for (a, b) in (0..count * count).map(|pair| (&data[pair / count], &data[pair % count])) {
                let _ = with_variables(&json!({"a": a, "b": b}), |it| template.render(Escaping::Text, it));
            }
        }
    }
}
