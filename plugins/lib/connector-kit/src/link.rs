//! Finds the next page in a reply's `Link` headers.

use toolcell_sdk::http::Response;

/// The target of the first link with the relation `next`, as it is written.
pub fn next_link(reply: &Response) -> Option<&str> {
    reply.headers().iter().filter(|(name, _)| name == "link").find_map(|(_, value)| next_in(value))
}

/// The same for one header, such as `</a?p=1,2>; rel="prev", </b>; rel="next last"`.
fn next_in(mut header: &str) -> Option<&str> {
    loop {
        let (target, rest) = header.split_once('<')?.1.split_once('>')?;
        let (parameters, rest) = split_unquoted(rest, ',');
        let mut parameters = Some(parameters);
        while let Some((parameter, others)) = parameters.map(|it| split_unquoted(it, ';')) {
            if let Some((name, relations)) = parameter.split_once('=')
                && name.trim().eq_ignore_ascii_case("rel")
                && relations.split([' ', ',', '"', '\'']).any(|it| it.eq_ignore_ascii_case("next"))
            {
                return Some(target.trim());
            }
            parameters = Some(others).filter(|it| !it.is_empty());
        }
        header = rest;
    }
}

/// Splits at the first `separator` that is outside quotes, or at the end.
fn split_unquoted(text: &str, separator: char) -> (&str, &str) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_separator = |character: char| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        character == separator && !is_quoted
    };
    text.split_once(is_separator).unwrap_or((text, ""))
}

#[test]
fn only_the_relation_next_is_followed() {
    for (header, expected) in [
        (r#"</a?p=1,2>; rel="prev", </b>; rel="next last""#, Some("/b")),
        (r#"</a>; rel="next,last""#, Some("/a")),
        ("< /a >; REL = Next", Some("/a")),
        ("</a>; rel='next'", Some("/a")),
        (r#"</a>; title="<x>; rel=next, \"y\""; rel=prev, </b>; rel=next"#, Some("/b")),
        (r#"</a>; rel="next-archive", </b>; title="next""#, None),
    ] {
        assert_eq!(next_in(header), expected, "{header}");
    }
}
