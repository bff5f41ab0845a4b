//! Reads the replacement for a regular expression, as users of Python, sed, JavaScript or Rust write it.

use regex::Regex;
use toolcell_sdk::{Error, Result};

/// Rewrites a replacement in the `regex` crate's syntax. On its own, the crate would copy `\1` into the text,
/// and put nothing in place of `$1st` or of a group that does not exist.
pub fn to_template(replacement: &str, finder: &Regex) -> Result<String> {
    let mut template = String::new();
    let mut rest = replacement;
    while let Some(start) = rest.find(['$', '\\']) {
        template += &rest[..start];
        let (token, after) = read_token(&rest[start..])?;
        match token {
            Token::Literal(text) => template += &text.replace('$', "$$"),
            Token::Group(name) => template += &format!("${{{}}}", group_index(name, finder)?),
        }
        rest = after;
    }
    Ok(template + rest)
}

enum Token<'a> {
    Literal(&'a str),
    /// A group's name or number.
    Group(&'a str),
}

const ESCAPES: [(&str, &str); 6] =
    [("$$", "$"), (r"\$", "$"), (r"\\", r"\"), (r"\n", "\n"), (r"\r", "\r"), (r"\t", "\t")];
const BRACKETS: [(&str, char); 4] = [("${", '}'), ("$<", '>'), (r"\g<", '>'), (r"\k<", '>')];

/// Returns the token at the start of `text`, which starts with `$` or a backslash, and the text after the token.
fn read_token(text: &str) -> Result<(Token<'_>, &str)> {
    for (escape, literal) in ESCAPES {
        if let Some(rest) = text.strip_prefix(escape) {
            return Ok((Token::Literal(literal), rest));
        }
    }
    for (opening, closing) in BRACKETS {
        if let Some(rest) = text.strip_prefix(opening) {
            let unclosed = || refusal(format!("a {opening} has no {closing}"));
            let (name, rest) = rest.split_once(closing).ok_or_else(unclosed)?;
            return Ok((Token::Group(name), rest));
        }
    }
    let (sign, rest) = text.split_at(1);
    let group = |is_in_name: fn(char) -> bool| {
        let (name, rest) = rest.split_at(rest.find(|it| !is_in_name(it)).unwrap_or(rest.len()));
        Ok((Token::Group(name), rest))
    };
    match (sign, rest.chars().next()) {
        (_, Some('0'..='9')) => group(|it| it.is_ascii_digit()),
        ("$", Some('&')) => Ok((Token::Group("0"), &rest[1..])),
        ("$", Some('a'..='z' | 'A'..='Z' | '_')) => group(|it| it.is_ascii_alphanumeric() || it == '_'),
        (_, Some(letter @ ('a'..='z' | 'A'..='Z'))) => Err(refusal(format!(r"\{letter} is not an escape"))),
        _ => Ok((Token::Literal(sign), rest)),
    }
}

fn group_index(name: &str, finder: &Regex) -> Result<usize> {
    let index = match name.parse() {
        Ok(number) => (number < finder.captures_len()).then_some(number),
        Err(_) => finder.capture_names().position(|group| group == Some(name)),
    };
    index.ok_or_else(|| refusal(format!("the pattern has no group '{name:.80}'")))
}

fn refusal(cause: String) -> Error {
    let message = format!(r"{cause}; write ${{1}} for a group, $$ for a dollar sign and \\ for a backslash");
    Error::new(&message).field("/replacement", message)
}
