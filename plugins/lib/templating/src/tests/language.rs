use super::*;

fn data() -> Value {
    json!({
        "@timestamp": 1_700_000_000.25,
        "message": {"headers": {"message-id": "m1"}},
        "list": [3, 1, 2],
        "people": [{"name": "bo", "age": 30}, {"name": "Al"}, {"name": "Cy", "age": 30.0}],
        "null_count": 0,
        "now_msec": "hidden",
    })
}

#[test]
fn variables() {
    check(
        Escaping::Text,
        data(),
        &[
            (r#"{{ event["@timestamp"] }} {{ event.@timestamp }}"#, "1700000000.25 1700000000.25"),
            (r#"{{ event.message.headers["message-id"] }} {{ message.headers.message-id }}"#, "m1 m1"),
            ("{{ list[0] }}{{ list[-1] }}{{ list.first }}{{ list.size }}{{ list[list[1]] }}", "32331"),
            ("{{ gone }}{{ gone.a[gone] }}{{ list[9] }}{{ list[-9] }}{{ gone.size }}", ""),
            ("{{\tnull_count\n}} {{ now_msec }} {{ list }}", "0 1700000000000 312"),
            ("{{ '}}' }} {{ -1.50 }} {{ true }}", "}} -1.5 true"),
        ],
    );
}

#[test]
fn tags() {
    check(
        Escaping::Text,
        data(),
        &[
            ("{% if gone %}a{% elsif list contains 2 %}b{% else %}c{% endif %}", "b"),
            ("{% if gone contains 'a' or gone > 1 or gone == false or 'a' == true %}a{% endif %}", ""),
            ("{% if gone == nil and gone == blank and gone != empty and 1 == 1.0 %}a{% endif %}", "a"),
            ("{% if false and false or true %}a{% else %}b{% endif %}", "b"),
            ("{% unless null_count %}a{% else %}b{% endunless %}", "b"),
            ("{% case list[1] %} {% when 0 %}a{% when 2, 1 or 5 %}b{% else %}c{% endcase %}", "b"),
            ("{% case 1 %}{% when 1 %}{% case 2 %}{% when 2 %}a{% endcase %}{% when 2 %}b{% endcase %}", "a"),
            ("{% for n in list %}{{ n }}{% unless forloop.last %},{% endunless %}{% endfor %}", "3,1,2"),
            ("{% for n in (1..9) reversed limit: 3 offset: 1 %}{{ n }}{% endfor %}", "432"),
            (
                "{% for n in (1..list.size) %}{% if n == 2 %}{% continue %}{% endif %}{{ n }}{% endfor %}",
                "13",
            ),
            (
                "{% for a in list %}{% for b in list %}\
                 {{ forloop.parentloop.index }}{% break %}{% endfor %}{% endfor %}",
                "123",
            ),
            ("{% for pair in people[0] %}{{ pair[0] }}={{ pair[1] }};{% endfor %}", "name=bo;age=30;"),
            ("{% for n in gone %}a{% else %}b{% endfor %}{% for n in (2..1) %}c{% endfor %}", "b"),
            ("{% increment n %}{% increment n %}{% decrement m %}", "01-1"),
            ("a {{- 1 -}} \n b {%- assign c = 2 -%} {{ c }}", "a1b2"),
            ("{% raw %}{{ a' {% if %}{% endraw %}{% # it's %}", "{{ a' {% if %}"),
            ("{% comment %}{% if {% comment %}'{% endcomment %}{%- endcomment -%} a", "a"),
        ],
    );
}

#[test]
fn tags_act_as_in_liquid() {
    check(
        Escaping::Text,
        data(),
        &[
            (
                "{% for n in list limit: 1 %}{{ n }};{% endfor %}{% for n in list offset: continue %}{{ n }}{% endfor %}",
                "3;12",
            ),
            (
                "{% for n in list limit: 1 %}{% endfor %}{% for m in list offset: continue %}{{ m }}{% endfor %}",
                "312",
            ),
            (
                "{% for n in list limit: 1 %}{{ forloop.name }}{% endfor %}{% for n in 7 %}a{% endfor %}",
                "n-list",
            ),
            (
                "{% for a in (1..2) %}{% for b in (1..1) %}{% for c in (1..1) %}\
                 {{ forloop.parentloop.parentloop.index }}{% endfor %}{% endfor %}{% endfor %}",
                "12",
            ),
            ("{% case 1 %}{% when 1, 1.0 %}a{% else %}b{% when 1 %}c{% endcase %}", "aac"),
            ("<{% if list %} {% for n in list %}\n{% assign m = n %}{% endfor %} {% endif %}>{{ m }}", "<>2"),
            ("<{% if list %} {% else %}a{% endif %}{% if list %}{% raw %} {% endraw %}{% endif %}>", "<  >"),
            (
                "{% for n in list %}{% cycle 'x', 'y' %}{% endfor %}{% cycle 'x','y' %}{% cycle 1: 'x', 'y' %}",
                "xyxyx",
            ),
            (
                "{% liquid\r\n # it's\r\n for n in list\r\n echo n | plus: 1\r\n endfor %}{% doc %}{{{% enddoc %}",
                "423",
            ),
            ("{{ ['null_count'] }} {{ (1..3) | reverse | join }} {{ people[0].first[0] }}", "0 3 2 1 name"),
            ("{% if empty == blank or blank < 1 or list contains nil %}a{% endif %}", ""),
            ("{% if '404' > 299 %}a{% endif %}", "!a text and a number have no order"),
        ],
    );
}

#[test]
fn numbers_keep_their_digits() {
    let data = r#"{"id": 89014103211118510720, "ids": [89014103211118510721, 89014103211118510720, 1.5], "huge": 1.0000000000000001e999999}"#;
    check(
        Escaping::Json,
        toolcell_sdk::exact::parse(data).unwrap(),
        &[
            (
                r#"[{{ id }},"{{ id }}",{{ id | slice: -3, 3 }}]"#,
                r#"[89014103211118510720,"89014103211118510720","720"]"#,
            ),
            ("{{ ids | sort | json }}", "[1.5,89014103211118510720,89014103211118510721]"),
            ("{% if id == 89014103211118510720 and id < ids[0] and id != blank %}1{% endif %}", "1"),
            (
                "{{ id | plus: 1 }} {{ id | divided_by: -7 }} {{ id | modulo: 1000 }}",
                "89014103211118510721 -12716300458731215818 720",
            ),
            ("{{ id.size }} {{ id | first }}{% for part in id %}a{% endfor %}", "null null"),
            ("{{ 0.3 | minus: 0.1 }} {{ 19.99 | times: 100 }} {{ -5.5 | modulo: 2 }}", "0.2 1999.0 0.5"),
            (
                "{{ 1.005 | round: 2 }} {{ 1250 | round: -2 }} {{ -2.5 | round }} {{ -0.5 | ceil }}",
                "1.01 1300 -3 0",
            ),
            ("{{ '0.1,0.2' | split: ',' | sum }}", "0.3"),
            ("{{ '1,234' | plus: 0 }}", "!'1,234' is not a number"),
            ("{{ huge | plus: 1 }}", "!too large"),
            ("{% for i in (1..9) %}{% assign id = id | times: id %}{% endfor %}", "!too large"),
        ],
    );
}

#[test]
fn filters_act_as_in_liquid() {
    check(
        Escaping::Text,
        data(),
        &[
            (
                "{{ ' a \t b\nc' | truncatewords: 2 }}|{{ 'a  b' | truncatewords: 2 }}|{{ 'a b' | truncatewords: 0 }}",
                "a b...|a  b|a...",
            ),
            ("{{ 'éCOLE' | capitalize }} {{ 'a\r\nb' | newline_to_br }}", "École a<br />\nb"),
            ("{{ 'a-b-c' | replace_last: '-', '+' | remove_last: 'b' }}", "a-+c"),
            ("{{ '&lt; & <&#39;' | escape_once }} {{ 'a b+' | url_encode }}", "&lt; &amp; &lt;&#39; a+b%2B"),
            ("{{ 'é?>' | base64_encode }} {{ 'w6k_Pg' | base64_url_safe_decode }}", "w6k/Pg== é?>"),
            ("{{ people | where: 'age', gone | size }} {{ people | reject: 'age' | map: 'name' }}", "2 Al"),
            (
                "{{ people | find_index: 'name', 'Cy' }} {{ people | has: 'pet' }} {{ people | sum: 'age' }}",
                "2 false 60.0",
            ),
            ("{{ people | find: 'age' | first | join: '=' }} {{ list | sort: gone }}", "name=bo 123"),
            ("{{ people | map: 'age' | where: 'a' }}", "!has no members"),
            ("{{ people | concat: list | sort }}", "!only texts or only numbers"),
            ("{{ list | concat: gone }}", "!must be a list"),
            ("{{ 'abc' | truncate: gone }}", "!the value is nil"),
            ("{{ 'abc' | slice: 1.5 }}", "!not a whole number"),
        ],
    );
}

#[test]
fn filters() {
    check(
        Escaping::Text,
        data(),
        &[
            ("{{ ' éa ' | strip | upcase | append: 1 | prepend: gone | replace: 'A', 'b' }}", "Éb1"),
            ("{{ '<b>a</b> b c' | strip_html | truncatewords: 2 }}", "a b..."),
            ("{{ 'é<SCRIPT>x</script><!-- > -->1 < 2' | strip_html }}", "é1 < 2"),
            ("{{ 'ééé' | truncate: 3 }} {{ 'abcdef' | truncate: 4 }} {{ 'ééé' | size }}", "ééé a... 3"),
            ("{{ 'aéb' | slice: -2, 5 }} {{ list | slice: 1 }} {{ list | slice: -9 }}", "éb 1 "),
            ("{{ 'a,b,,' | split: ',' }} {{ 'ab' | split: '' | last }}", "ab b"),
            ("{{ people | where: 'age', 30 | map: 'name' | join: '+' }}", "bo+Cy"),
            ("{{ people | sort_natural: 'name' | map: 'name' | reverse | first }}", "Cy"),
            (
                "{{ people | map: 'age' | concat: list | concat: list | uniq | sort | json }}",
                "[1,2,3,30,30.0,null]",
            ),
            ("{{ gone | join }}{{ gone | first }}{{ gone | map: 'a' | compact | size }}", "0"),
            (
                "{{ '' | default: 1 }} {{ false | default: 1 }} \
                 {{ false | default: 1, allow_false: true }}",
                "1 1 false",
            ),
            (
                "{{ '2' | plus: gone | times: 1.5 | minus: 1 }} \
                 {{ -7 | divided_by: 2 }} {{ -7 | modulo: 2 }}",
                "2.0 -4 1",
            ),
            (
                "{{ 1.256 | round: 2 }} {{ 1.5 | round }} \
                 {{ -1.5 | abs | floor | at_least: 4 | at_most: 3 }}",
                "1.26 2 3",
            ),
            ("{{ 1 | modulo: 0 }}", "!divide by 0"),
            ("\n {{ 'x' | plus: 1 }}", "!line 2, column 2: the filter 'plus' failed: 'x' is not a number"),
            ("{{ '%ff' | url_decode }}", "!not UTF-8"),
        ],
    );
}

#[test]
fn times() {
    check(
        Escaping::Text,
        data(),
        &[
            ("{{ now_msec | minutes_ago: 30 }} {{ 30 | minutes_ago }}", "1699998200000 1699998200000"),
            (
                "{{ now_msec | rfc3339 }} {{ event['@timestamp'] | rfc3339 }}",
                "2023-11-14T22:13:20Z 2023-11-14T22:13:20.25Z",
            ),
            ("{{ 1700000000 | rfc2822 }}", "Tue, 14 Nov 2023 22:13:20 +0000"),
            ("{{ 'Tue, 14 Nov 2023 23:13:20 +0100' | epoch_seconds }}", "1700000000"),
            ("{{ '2023-11-14T23:13:20.5+01:00' | epoch_msec }}", "1700000000500"),
            (
                "{{ '2023-11-14' | date: '%-d %b %Y' }} {{ 'now' | date: '%T.%L %Z %s' }}",
                "14 Nov 2023 22:13:20.000 UTC 1700000000",
            ),
            ("{{ '2023-11-14T23:30:00-05:00' | date: '%d %H %z' }}", "14 23 -0500"),
            ("{{ 'Tue, 14 Nov 2023 23:13:20 +0100' | date: '%H %Z' }}", "23 +01:00"),
            ("{{ '2023-11-14T23:30:00-05:00' | rfc3339 | date: '%d %H %Z' }}", "15 04 UTC"),
            ("{{ 'July 4, 2021' | date: '%F' }} {{ 'soon' | date: gone }}", "2021-07-04 soon"),
            (
                "{{ '2024-07-04T05:06:07Z' | date: '%c, %x, %r, %%c' }}",
                "Thu Jul  4 05:06:07 2024, 07/04/24, 05:06:07 AM, %c",
            ),
            ("{{ gone | rfc3339 }}", ""),
            ("{{ 'soon' | rfc3339 }}", "!'soon' is not a time"),
            ("{{ 9223372036854775807 | rfc3339 }}", "!is not a time"),
            ("{{ 0 | date: '%é' }}", "!not a strftime format"),
        ],
    );
}

#[test]
fn mistakes_are_placed_and_explained() {
    for (source, message) in [
        ("é\né {{ a | shout }}", "line 2, column 3: there is no filter 'shout'; use one of abs,"),
        ("{% if false %}{% include 'a' %}{% endif %}", "line 1, column 15: there is no tag 'include'"),
        ("{% liquid\n  echo 1\n  tablerow %}", "line 3, column 3: there is no tag 'tablerow'"),
        ("{% if a %}{% liquid endif %}", "'endif' belongs to no open block"),
        ("{{ -a }}", "expected a value"),
        ("{{ [a] }}", "a variable's name in quotes"),
        ("{{ (1..2) }}", "add the filter join"),
        ("{{ a | append }}", "'append' takes 1 argument, not 0"),
        ("a {{ b", "column 3: this {{ is not closed"),
        ("{% if a %}", "add {% endif %}"),
        ("{% raw %}", "add {% endraw %}"),
        ("{% if a %}{% endfor %}", "expected 'endif', but found 'endfor'"),
        ("{% if a %}{% else if b %}{% endif %}", "expected the end of the tag, but found 'if b'"),
        ("{% else %}", "'else' belongs to no open block"),
        ("{{ }}", "expected a value"),
    ] {
        let error = Template::parse(source).err().unwrap();
        assert!(error.0.contains(message), "{source}: {error}");
    }
}

#[test]
fn an_input_is_required_unless_it_has_a_default_or_a_condition() {
    for (source, expected) in [
        ("{{ a.b[c].d }}{{ args['e f'] }}", "a.b c args.e f"),
        ("{{ a | append: b | default: c | append: d }}", "a? b? c d"),
        (
            "{% if a > b %}{{ c }}{% else %}{{ d }}{% endif %}{% case e %}{% when f %}{{ g }}{% endcase %}",
            "a? b? c? d? e? f? g?",
        ),
        ("{% assign a = a | strip %}{{ a }}{% capture b %}{{ c }}{% endcapture %}{{ b }}", "a c"),
        ("{% for a in b limit: c %}{{ a }}{{ forloop.last }}{{ d }}{% endfor %}{{ a }}", "b c d a"),
        ("{% for a in (1..b) %}{% assign sum = sum | plus: a %}{% endfor %}{{ sum }}", "b sum?"),
    ] {
        let template = Template::parse(source).unwrap();
        let shown = |input: &crate::Input| input.path.join(".") + if input.is_required { "" } else { "?" };
        assert_eq!(template.inputs().iter().map(shown).collect::<Vec<_>>().join(" "), expected, "{source}");
    }
}
