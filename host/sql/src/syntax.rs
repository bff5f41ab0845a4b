//! The little that is read of a statement's text: its first word, its named parameters, and where it uses a name.
//!
//! The connector `sql-database` compiles this file too, so it uses nothing else of this crate.

/// A family of databases that share a protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// PostgreSQL.
    Postgres,
    /// MySQL and MariaDB.
    MySql,
}

impl Engine {
    /// The engine that a URL's scheme names. SQLAlchemy adds its driver after a plus sign.
    pub(crate) fn of_scheme(scheme: &str) -> Option<Self> {
        match scheme.split('+').next()? {
            "postgres" | "postgresql" => Some(Self::Postgres),
            "mysql" | "mariadb" => Some(Self::MySql),
            _ => None,
        }
    }
}

/// Returns the statement's first word in lower case, after any comments and opening brackets.
pub(crate) fn first_word(sql: &str, engine: Engine) -> String {
    let mut rest = sql;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '(');
        match comment_length(rest.as_bytes(), engine) {
            Some(length) => rest = &rest[length..],
            None => break,
        }
    }
    rest.bytes()
        .take_while(|byte| is_in_word(*byte))
        .take(32)
        .map(|it| it.to_ascii_lowercase() as char)
        .collect()
}

/// Finds each `:name` outside quotes and comments. Returns the name and the position of its colon.
pub(crate) fn named_parameters(sql: &str, engine: Engine) -> Vec<(usize, &str)> {
    let (bytes, mut found, mut at) = (sql.as_bytes(), Vec::new(), 0);
    while at < bytes.len() {
        let rest = &bytes[at..];
        let word = |from: usize| from + rest[from..].iter().take_while(|it| is_in_word(**it)).count();
        // A colon straight after a value is a slice's or a label's, as in `list[1:n]`.
        let follows_value = at > 0 && (is_in_word(bytes[at - 1]) || b")]".contains(&bytes[at - 1]));
        at += match (rest, engine) {
            _ if let Some(length) = comment_length(rest, engine) => length,
            ([b'e' | b'E', b'\'', ..], Engine::Postgres) => 1 + quoted_length(&rest[1..], true),
            ([b'\'' | b'"', ..], _) => quoted_length(rest, engine == Engine::MySql),
            ([b'`', ..], Engine::MySql) => quoted_length(rest, false),
            ([b'$', ..], Engine::Postgres) => dollar_quoted_length(&sql[at..]).unwrap_or(1),
            ([b':', b':', ..], _) => 2,
            ([b':', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..], _) if !follows_value => {
                found.push((at, &sql[at + 1..at + word(1)]));
                word(1)
            }
            _ => word(0).max(1),
        };
    }
    found
}

/// Whether a statement may call the function `name`. Both are in lower case.
///
/// Quotes and comments are searched too, so that a server that reads them otherwise cannot be made to call it unseen.
pub(crate) fn may_call(sql: &str, name: &str) -> bool {
    let is_padding = |c: char| c <= ' ' || c == '"' || c == '`';
    // A server chooses the name, and one of padding alone would make this search quadratic.
    if name.chars().all(is_padding) {
        return true;
    }
    let has_line_comment = sql.contains("--");
    sql.match_indices(name).any(|(at, _)| {
        let (before, after) = (&sql[..at], &sql[at + name.len()..]);
        if before.ends_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            || after.bytes().next().is_some_and(|byte| byte.is_ascii() && is_in_word(byte))
        {
            return false;
        }
        // PostgreSQL also calls a function that is written as a field, as in `(value).name`.
        let previous = before.trim_end_matches(is_padding);
        let follows_comment =
            previous.ends_with("*/") || (has_line_comment && before[previous.len()..].contains(['\n', '\r']));
        let next = after.trim_start_matches(is_padding);
        follows_comment
            || previous.ends_with('.')
            || ["(", "/*", "--", "#"].iter().any(|it| next.starts_with(it))
    })
}

pub(crate) fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(&byte) || !byte.is_ascii()
}

/// The length of the comment that the text starts with, if it does.
fn comment_length(text: &[u8], engine: Engine) -> Option<usize> {
    let line = |ends: &[u8]| Some(text.iter().position(|byte| ends.contains(byte)).unwrap_or(text.len()));
    match (text, engine) {
        ([b'-', b'-', ..], Engine::Postgres) => line(b"\n\r"),
        ([b'#', ..] | [b'-', b'-', 0..=b' ', ..], Engine::MySql) => line(b"\n"),
        ([b'/', b'*', ..], _) => {
            let (mut depth, mut at) = (1, 2);
            while depth > 0 && at < text.len() {
                (depth, at) = match &text[at..] {
                    [b'*', b'/', ..] => (depth - 1, at + 2),
                    [b'/', b'*', ..] if engine == Engine::Postgres => (depth + 1, at + 2),
                    _ => (depth, at + 1),
                };
            }
            Some(at)
        }
        _ => None,
    }
}

fn quoted_length(text: &[u8], has_escapes: bool) -> usize {
    let mut at = 1;
    while at < text.len() {
        let is_quote = text[at] == text[0];
        if is_quote && text.get(at + 1) != Some(&text[0]) {
            return at + 1;
        }
        at += if is_quote || (has_escapes && text[at] == b'\\') { 2 } else { 1 };
    }
    text.len()
}

fn dollar_quoted_length(text: &str) -> Option<usize> {
    let name = text.bytes().skip(1).take_while(|byte| *byte != b'$' && is_in_word(*byte)).count();
    let tag = text.get(..name + 2).filter(|tag| tag.ends_with('$') && !tag.as_bytes()[1].is_ascii_digit())?;
    Some(text[tag.len()..].find(tag).map_or(text.len(), |end| end + 2 * tag.len()))
}

#[cfg(test)]
mod tests {
    use super::Engine::{MySql, Postgres};
    use super::*;

    #[test]
    fn the_first_word_is_the_one_that_the_server_sees() {
        for (sql, engine, word) in [
            (" ((SeLeCt 1))", Postgres, "select"),
            ("/* /* */ select */ drop table t", Postgres, "drop"),
            ("/* /* */ drop table t -- */ select", MySql, "drop"),
            ("-- a\rdelete\nselect", Postgres, "delete"),
            ("-- a\rselect\ndelete", MySql, "delete"),
            ("# é\nshow tables", MySql, "show"),
            ("/*/ select é", MySql, ""),
            ("select_all()", MySql, "select_all"),
        ] {
            assert_eq!(first_word(sql, engine), word, "{sql}");
        }
    }

    #[test]
    fn a_colon_names_a_parameter_only_in_code() {
        for (sql, engine, names) in [
            ("select :a::int, b::text, c[1:n], (:a), x=:b_2", Postgres, "a a b_2"),
            (
                r#"select ':x\', :a, E'\' :x '' \' :x', ":x", $$ :x $$, $é$ $$ :x $é$, $1, :b -- :x"#,
                Postgres,
                "a b",
            ),
            (r#"select '\' :x', "\" :x", `:x\`, :a, @v := 1, 1--:b # :x"#, MySql, "a b"),
            ("select é:x /* :x", MySql, ""),
        ] {
            let found = Vec::from_iter(named_parameters(sql, engine).into_iter().map(|(_, name)| name));
            assert_eq!(found.join(" "), names, "{sql}");
        }
    }

    #[test]
    fn a_call_is_found_however_it_is_written() {
        for sql in
            ["run(1)", "a.\"run\" (1)", "run/**/(1)", "run--\n(1)", "(1).run", "(1)./**/run", "(1).--a\n run"]
        {
            assert!(may_call(sql, "run"), "{sql}");
        }
        for sql in ["select run from t", "rerun(1)", "running(1)", "t.run_id"] {
            assert!(!may_call(sql, "run"), "{sql}");
        }
    }
}
