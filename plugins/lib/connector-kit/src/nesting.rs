//! Cuts JSON that is nested too deep for a parser, so that one such event does not cost its whole page.

/// Parsers take 128 levels, and the host puts a few more around an event.
const MAX_DEPTH: usize = 100;

/// The JSON with null for each list or object that lies more than 100 levels deep. None if there is none.
pub fn without_deep_values(json: &str) -> Option<String> {
    let (mut cut, mut kept_from, mut depth) = (None::<String>, 0, 0_usize);
    let (mut is_in_string, mut is_escaped) = (false, false);
    for (place, byte) in json.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_in_string,
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => {
                if depth == MAX_DEPTH {
                    cut.get_or_insert_default().extend([&json[kept_from..place], "null"]);
                    kept_from = json.len();
                }
                depth += 1;
            }
            b']' | b'}' if !is_in_string => {
                depth = depth.saturating_sub(1);
                if depth == MAX_DEPTH {
                    kept_from = place + 1;
                }
            }
            _ => {}
        }
    }
    cut.map(|start| start + &json[kept_from..])
}

#[cfg(test)]
mod tests {
    use super::without_deep_values;

    #[test]
    fn only_what_is_too_deep_goes() {
        let nested = |depth: usize, inner: &str| "[".repeat(depth) + inner + &"]".repeat(depth);
        assert_eq!(without_deep_values(&nested(100, r#""\"[[\\""#)), None);
        let deep = nested(500, r#""]""#);
        assert_eq!(
            without_deep_values(&nested(100, &format!("{deep},\"é\",{{}}"))),
            Some(nested(100, "null,\"é\",null"))
        );
    }
}
