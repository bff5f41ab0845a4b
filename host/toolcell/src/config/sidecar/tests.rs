//! What the reader of sidecars accepts, and how it refuses the rest.

use std::time::Duration;

use serde_json::json;
use toolcell_catalog::{SecretScheme, SecretSource};

use super::*;

const WHOLE: &str = r#"
isolation = "fresh"
prefix = false

[limits]
fuel = 10_000
timeout = "1m 30s"
memory = "16MiB"
output = 4096
reply = "1MiB"

[allow]
calls = ["crm__lookup"]
hosts = ["*.example.com"]
dirs = [{ host = "/srv/{tenant}", guest = "/data", write = true }]
env = ["LANG"]
keyvalue = true

[config]
Units = "metric"
since = 2026-01-02
nested = { list = [1, 2.5, true, 0xff] }

[secrets.GitHub]
env = "GITHUB_TOKEN"
hosts = ["api.github.com"]
as = "bearer"

[descriptions]
query = "Ours."
"#;

#[test]
fn every_key_is_read() {
    let config = json!({"Units": "metric", "since": "2026-01-02", "nested": {"list": [1, 2.5, true, 255]}});
    let secret = Secret {
        source: Some(SecretSource::Env("GITHUB_TOKEN".into())),
        hosts: Some(vec!["api.github.com".parse().unwrap()]),
        scheme: Some(SecretScheme::Bearer),
        shared: None,
    };
    let expected = Sidecar {
        record: None,
        operations: None,
        exclusive: None,
        state: None,
        approve: None,
        read_only: None,
        isolation: Some(Isolation::Fresh),
        prefix: Some(false),
        limits: LimitsTable {
            fuel: Some(Integer(10_000)),
            timeout: Some(Time(Duration::from_secs(90))),
            memory: Some(Size(16 << 20)),
            output: Some(Size(4096)),
            reply: Some(Size(1 << 20)),
        },
        allow: Grants {
            calls: Some(vec!["crm__lookup".into()]),
            hosts: Some(vec!["*.example.com".parse().unwrap()]),
            dirs: Some(vec![Dir {
                quota: None,
                host: "/srv/{tenant}".into(),
                guest: "/data".into(),
                write: true,
                shared: false,
                per_user: None,
            }]),
            databases: None,
            env: Some(vec!["LANG".into()]),
            keyvalue: Some(Some(16 << 20)),
        },
        config: config.as_object().unwrap().clone(),
        secrets: [("GitHub".into(), secret)].into(),
        descriptions: [("query".into(), "Ours.".into())].into(),
    };
    assert_eq!(parse(WHOLE).unwrap(), expected);
}

#[test]
fn letter_case_matters_only_in_the_plugins_own_names() {
    let words = [
        "isolation",
        "fresh",
        "[limits]",
        "fuel",
        "30s",
        "MiB",
        "[allow]",
        "calls",
        "[config]",
        "env =",
        "bearer",
        "example",
    ];
    let shouted = words.iter().fold(WHOLE.to_owned(), |text, word| text.replace(word, &word.to_uppercase()));
    assert_eq!(parse(&shouted), parse(WHOLE));
}

#[test]
fn an_error_names_its_line_and_its_fix() {
    for (text, expected) in [
        ("[limits]\n\nmemroy = 1", "line 3: `memroy` is an unknown key. Did you mean `memory`?"),
        ("[limit]", "line 1: `limit` is an unknown key. Did you mean `limits`?"),
        ("[allow]\ndirs = [\n{ hots = '/' }]", "line 3: `hots` is an unknown key. Did you mean `host`?"),
        ("[secrets.a]\nfiel = 'x'", "line 2: `fiel` is an unknown key. Did you mean `file`?"),
        ("[secrets.a]\nfile = 'x'\nenv = 'X'", "line 1: `a` must have only one of"),
        ("prefix = true\nPREFIX = false", "line 2: `PREFIX` is given twice"),
        ("timeout = '1s'", "line 1: `timeout` is an unknown key here. It belongs under [limits]"),
        ("allow.calls = ['*__get']", "line 1: `calls` takes tool names such as"),
        ("prefix = 'no'", "line 1: `prefix` must be true or false"),
        ("isolation = 'cold'", r#"line 1: `isolation` must be "warm", "fresh" or "session""#),
        ("limits = 3", "line 1: `limits` must be a table"),
        ("limits.fuel = -1", "line 1: `fuel` must be a whole number above 0"),
        ("limits.fuel = 0", "line 1: `fuel` must be a whole number above 0"),
        ("limits.timeout = 30", "line 1: `timeout` must be a time above 0 with its unit"),
        ("limits.timeout = '9 years'", "line 1: `timeout` must be at most 7days"),
        ("limits.memory = 'lots'", "line 1: `memory` must be a size above 0"),
        (
            "allow.dirs = [{ host = '/a', guest = '/a', quota = 100 }]",
            "line 1: `quota` must be at least 4 KiB",
        ),
        ("limits.memory = '5GiB'", "line 1: `memory` must be at most 4 GiB"),
        ("allow.calls = 'a__b'", "line 1: `calls` must be a list"),
        ("allow.hosts = [1]", "line 1: `hosts` takes text in quotes"),
        ("allow.hosts = ['https://a.com/']", "line 1: `hosts` takes hosts such as"),
        ("allow.env = [\n'A',\n'B*']", "line 3: `env` takes whole names"),
        ("secrets.a.hosts = [\n'*']", "line 2: `hosts` of a secret cannot be"),
        ("timeout = inf", "line 1: `timeout` is an unknown key here"),
        ("allow.env = ['AWS_*']", "line 1: `env` takes whole names"),
        ("allow.dirs = [{ host = '/a' }]", "line 1: `dirs` takes entries such as"),
        ("allow.dirs = [{ host = '/{Tenant}', guest = '/b' }]", "line 1: `host` must not be empty, and may"),
        ("allow.dirs = [{ host = '/a', guest = 'b' }]", "line 1: `guest` must be an absolute path"),
        ("allow.dirs = [{ host = '~ada/a', guest = '/b' }]", "line 1: `host` may start with `~/`, but not"),
        ("allow.databases = [{ name = 'a' }]", "line 1: `databases` takes entries such as"),
        (
            "allow.databases = [{ name = 'a', env = 'mysql://u:p@h/d' }]",
            "line 1: `databases` must name the variable",
        ),
        (
            "allow.databases = [{ name = 'a', env = 'A' }, { name = 'a', env = 'B' }]",
            "line 1: `databases` has two",
        ),
        ("allow.keyvalue = 'yes'", "line 1: `keyvalue` must be a size"),
        ("secrets.a.hosts = ['*']", "line 1: `hosts` of a secret cannot be"),
        ("secrets.a.as = 'header:'", r#"line 1: `as` must be "bearer""#),
        ("config.ratio = nan", "line 1: `ratio` is a number that JSON cannot hold"),
        ("\nprefix = ", "line 2: it is not valid TOML"),
        (&format!("config.a = {}", "[".repeat(100_000)), "line 1: it is not valid TOML"),
        (&format!("config{} = 1", ".a".repeat(100_000)), "line 1: it is not valid TOML"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}
