use serde_json::json;

use super::*;

const WHOLE: &str = r#"
isolation = "fresh"
prefix = false

[limits]
fuel = 10_000
timeout = "1m 30s"
memory = "16MiB"
output = 4096

[allow]
calls = ["crm__lookup"]

[config]
Units = "metric"
since = 2026-01-02
nested = { list = [1, 2.5, true, 0xff] }

[secrets.GitHub]
env = "GITHUB_TOKEN"
hosts = ["api.github.com"]
as = "bearer"
"#;

#[test]
fn every_key_is_read() {
    let config = json!({"Units": "metric", "since": "2026-01-02", "nested": {"list": [1, 2.5, true, 255]}});
    let secret = Secret {
        name: "GitHub".into(),
        source: Some(SecretSource::Env("GITHUB_TOKEN".into())),
        shared: None,
    };
    let expected = Sidecar {
        isolation: Some(Isolation::Fresh),
        prefix: Some(false),
        fuel: Some(10_000),
        timeout: Some(Duration::from_secs(90)),
        memory: Some(16 << 20),
        output: Some(4096),
        calls: Some(vec!["crm__lookup".into()]),
        config: config.as_object().unwrap().clone(),
        secrets: vec![secret],
        warnings: Vec::new(),
    };
    assert_eq!(parse(WHOLE).unwrap(), expected);
}

#[test]
fn letter_case_matters_only_in_the_plugins_own_names() {
    let words =
        ["isolation", "fresh", "[limits]", "fuel", "30s", "MiB", "[allow]", "calls", "[config]", "env ="];
    let shouted = words.iter().fold(WHOLE.to_owned(), |text, word| text.replace(word, &word.to_uppercase()));
    assert_eq!(parse(&shouted), parse(WHOLE));
}

#[test]
fn a_fault_names_its_line_and_its_fix() {
    for (text, expected) in [
        ("[limits]\n\nmemroy = 1", "line 3: `memroy` is an unknown key. Did you mean `memory`?"),
        ("[limit]", "line 1: `limit` is an unknown key. Did you mean `limits`?"),
        ("[allow]\ndirs = [\n{ hots = '/' }]", "line 3: `hots` is an unknown key. Did you mean `host`?"),
        ("[secrets.a]\nfiel = 'x'", "line 2: `fiel` is an unknown key. Did you mean `file`?"),
        ("[secrets.a]\nfile = 'x'\nenv = 'X'", "line 1: `a` must have `env` or `file`, but not both"),
        ("prefix = true\nPREFIX = false", "line 2: `PREFIX` is given twice"),
        ("timeout = '1s'", "line 1: `timeout` is an unknown key here. It belongs under [limits]"),
        ("allow.calls = ['crm__*']", "line 1: `calls` takes whole tool names"),
        ("prefix = 'no'", "line 1: `prefix` must be true or false"),
        ("isolation = 'cold'", r#"line 1: `isolation` must be "warm" or "fresh""#),
        ("limits = 3", "line 1: `limits` must be a table"),
        ("limits.fuel = -1", "line 1: `fuel` must be a whole number above 0"),
        ("limits.fuel = 0", "line 1: `fuel` must be a whole number above 0"),
        ("limits.timeout = 30", "line 1: `timeout` must be a time above 0 with its unit"),
        ("limits.timeout = '9 years'", "line 1: `timeout` must be at most 7days"),
        ("limits.memory = 'lots'", "line 1: `memory` must be a size above 0"),
        ("limits.memory = '5GiB'", "line 1: `memory` must be at most 4 GiB"),
        ("allow.calls = 'a__b'", "line 1: `calls` must be a list"),
        ("allow.hosts = [1]", "line 1: `hosts` takes text in quotes"),
        ("config.ratio = nan", "line 1: `ratio` is a number that JSON cannot hold"),
        ("\nprefix = ", "line 2: it is not valid TOML"),
        (&format!("config.a = {}", "[".repeat(100_000)), "line 1: it is not valid TOML"),
        (&format!("config{} = 1", ".a".repeat(100_000)), "line 1: it is not valid TOML"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn what_cannot_be_granted_is_a_warning() {
    let text = "isolation = 'session'\n[allow]\nhosts = ['a.example']\ndirs = [{host = '/a', guest = '/b'}]\nenv = []";
    let sidecar = parse(text).unwrap();
    assert_eq!(sidecar.isolation, Some(Isolation::Fresh));
    let starts: Vec<_> = sidecar.warnings.iter().map(|warning| &warning[..13]).collect();
    assert_eq!(starts, ["line 1: `isol", "line 3: `host", "line 4: `dirs"]);
}
