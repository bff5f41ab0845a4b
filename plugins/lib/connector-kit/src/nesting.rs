//! Prunes JSON that is nested too deeply to parse, so that one such event does not fail its whole page.

/// serde_json parses up to 128 levels, and the host wraps an event in a few more.
const MAX_DEPTH: usize = 100;

/// Replaces each list or object more than 100 levels deep with null. Returns `None` if nothing is that deep.
pub fn without_deep_values(json: &str) -> Option<String> {
    let mut pruned = None::<String>;
    let mut kept_from = 0;
    let mut depth = 0_usize;
    let (mut is_in_string, mut is_escaped) = (false, false);
    for (offset, byte) in json.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_in_string,
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => {
                if depth == MAX_DEPTH {
                    pruned.get_or_insert_default().extend([&json[kept_from..offset], "null"]);
                    kept_from = json.len();
                }
                depth += 1;
            }
            b']' | b'}' if !is_in_string => {
                depth = depth.saturating_sub(1);
                if depth == MAX_DEPTH {
                    kept_from = offset + 1;
                }
            }
            _ => {}
        }
    }
    pruned.map(|start| start + &json[kept_from..])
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
