//! The rule for writing superscripts and subscripts on one line, which HTML and PDF share.

/// Whether a reader can tell where a superscript or subscript ends without parentheses, as in `2^32` and `H_2O`. `next`
/// is the character that follows the script.
pub fn has_plain_end(script: &str, next: Option<char>) -> bool {
    let digits = script.strip_prefix(['-', '−']).unwrap_or(script);
    if !digits.is_empty() && digits.chars().all(|it| it.is_ascii_digit()) {
        return !next.is_some_and(|it| it.is_ascii_digit());
    }
    let is_word = script.chars().all(char::is_alphanumeric) || script.chars().count() == 1;
    let is_footnote = script.starts_with('[') || script.starts_with(r"\[");
    is_footnote || (is_word && !next.is_some_and(char::is_alphanumeric))
}
