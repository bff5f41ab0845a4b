use super::*;

/// Returns the results with commas between them, or the error's message.
fn query(filter: &str, input: &str) -> std::result::Result<String, String> {
    let input = RawValue::from_string(input.to_owned()).unwrap();
    let answer = jq::query(filter, input).map_err(|error| error.message().to_owned())?;
    Ok(answer.results.iter().map(|result| result.get()).collect::<Vec<_>>().join(","))
}

#[test]
fn filters_give_what_jq_gives() {
    let mut lines =
        include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut input = "";
    while let Some(line) = lines.next() {
        if let Some(next_input) = line.strip_prefix("<< ") {
            input = next_input;
            continue;
        }
        let expected = match lines.next().unwrap().split_at(3) {
            ("=> ", results) => Ok(results.to_owned()),
            ("!! ", error) => Err(format!("the filter failed: {error}")),
            _ => panic!("{line} is not followed by its result"),
        };
        assert_eq!(query(line, input), expected, "{line}");
    }
}

#[test]
fn a_filter_is_read_as_editors_save_it() {
    for filter in ["\u{feff}.a", "# the field\r\n.a\r\n", "# one \\\n comment\n.a # another", "\t.a |\n."] {
        assert_eq!(query(filter, r#"{"a": 1}"#).unwrap(), "1", "{filter}");
    }
    assert_eq!(query(" ", "1").unwrap(), "1");
}

#[test]
fn faults_are_explained() {
    for (filter, expected) in [
        (".a | [1", "at its end: expected `]`"),
        (".a |\n lenght", "at line 2, column 2 (`lenght`): lenght/0 is not defined"),
        ("$name", "$name is not defined"),
        ("'a'", "unexpected character"),
        (r#"test("\d")"#, "a backslash in a string is doubled"),
        ("1 < 2 < 3", "cannot be chained"),
        (r#"import "a" as a; ."#, "no modules"),
        ("error", r#"the filter failed: {"a":1}"#),
        ("[range(9000)] | error", "8999]"),
        (r#""stop" | halt_error"#, "halted with an error: stop"),
        ("1e1000", "1E+1000 is too large"),
        ("reduce range(200) as $_ (0; [.])", "nested too deep"),
    ] {
        let error = query(filter, r#"{"a": 1}"#).unwrap_err();
        assert!(error.contains(expected) && error.len() < 700, "{filter}: {error}");
    }
}

#[test]
fn try_does_not_hide_what_jq_would_have_answered() {
    for (filter, expected) in [
        ("$ENV.NOT_GRANTED", "is not granted"),
        ("env.NOT_GRANTED", "is not granted"),
        ("first(. as [$a] ?// $a | $a)", "cannot be stopped early"),
        ("input_line_number", "no file name or line number"),
        (r#"0 | strftime("%10Y")"#, "no width"),
        (r#""20" | strptime("%C")"#, "cannot read %C"),
        (r#""éa" | [scan("^|.")]"#, "part of a character"),
    ] {
        let error = query(&format!("try ({filter}) catch 0"), "null").unwrap_err();
        assert!(error.contains(expected), "{filter}: {error}");
    }
}

#[test]
fn every_builtin_can_be_called() {
    let signatures: Vec<String> = serde_json::from_str(&query("builtins", "null").unwrap()).unwrap();
    assert!(signatures.len() > 200);
    for signature in signatures {
        let (name, arity) = signature.split_once('/').unwrap();
        let arguments = vec!["."; arity.parse().unwrap()].join(";");
        let call = if arguments.is_empty() { name.to_owned() } else { format!("{name}({arguments})") };
        assert!(syntax::parse(&call).is_ok(), "{signature}");
    }
}
