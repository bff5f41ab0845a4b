//! The path of a `hosts` entry, and the paths of requests that it matches.

use std::fmt;

use percent_encoding::percent_decode;

/// How often a segment is decoded in the search for hidden separators. Some servers decode twice.
const DECODINGS: usize = 3;

/// The segments of a path. `*` stands for any one segment, and at the end for all that follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct PathPattern(Vec<String>);

impl PathPattern {
    /// Parses a path without its leading slash.
    pub fn parse(text: &str) -> Option<Self> {
        let is_plain = |segment: &str| !segment.contains(['*', '?', '#', '{', ' ']) && !hides_dots(segment);
        let segments = text.split('/').map(|it| if it == "**" { "*" } else { it });
        segments
            .clone()
            .all(|it| it == "*" || is_plain(it))
            .then(|| Self(segments.map(str::to_owned).collect()))
    }

    /// Matches a [normalised](normalize_path) path. One that a server could take for another matches nothing.
    pub fn matches(&self, path: &str) -> bool {
        let Some(path) = path.strip_prefix('/').filter(|it| !it.split('/').any(hides_dots)) else {
            return false;
        };
        let mut segments = path.split('/');
        for (index, wanted) in self.0.iter().enumerate() {
            let Some(segment) = segments.next() else { return false };
            let fits = match wanted.as_str() {
                "*" if index + 1 == self.0.len() => return true,
                "*" => is_one_segment(segment),
                wanted => percent_decode(wanted.as_bytes()).eq(percent_decode(segment.as_bytes())),
            };
            if !fits {
                return false;
            }
        }
        segments.next().is_none()
    }

    /// Whether this pattern matches every path that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let is_open = self.0.last().is_some_and(|last| last == "*");
        (self.0.len() == other.0.len() || (is_open && self.0.len() < other.0.len()))
            && self.0.iter().zip(&other.0).enumerate().all(|(index, (ours, theirs))| {
                ours == theirs || (ours == "*" && (index + 1 == self.0.len() || is_one_segment(theirs)))
            })
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}", self.0.join("/"))
    }
}

/// Resolves the segments `.` and `..` of a request's path, also where they are percent-encoded.
pub fn normalize_path(path: &str) -> String {
    let mut kept = Vec::new();
    let mut ends_in_dots = false;
    for segment in path.strip_prefix('/').unwrap_or(path).split('/') {
        let decoded = Vec::from_iter(percent_decode(segment.as_bytes()));
        ends_in_dots = matches!(&decoded[..], b"." | b"..");
        if decoded == b".." {
            kept.pop();
        } else if !ends_in_dots {
            kept.push(segment);
        }
    }
    if ends_in_dots {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

/// Whether some server would find `..` in a segment, as in `..%2Fadmin`, `..\admin`, `..;` or `%252e%252e`.
fn hides_dots(segment: &str) -> bool {
    let decoded = fully_decoded(segment);
    let mut pieces =
        decoded.split(is_separator).filter_map(|piece| piece.split(|it| b";?#\0".contains(it)).next());
    pieces.any(|piece| matches!(piece.trim_ascii(), b"." | b".."))
}

fn is_one_segment(segment: &str) -> bool {
    !segment.is_empty() && !fully_decoded(segment).iter().any(is_separator)
}

fn fully_decoded(segment: &str) -> Vec<u8> {
    (0..DECODINGS).fold(segment.as_bytes().to_vec(), |bytes, _| percent_decode(&bytes).collect())
}

fn is_separator(byte: &u8) -> bool {
    b"/\\".contains(byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_segments_of_the_normalised_path_match() {
        for (pattern, path, expected) in [
            ("repos/acme/*", "/repos/acme/app", true),
            ("repos/acme/*", "/repos/acme/app/issues/1", true),
            ("repos/acme/*", "/repos/%61cme/group%2Fapp", true),
            ("repos/acme/*", "/repos/other/../acme/./app", true),
            ("repos/acme/*", "/repos/acme", false),
            ("repos/acme/*", "/repos/acme-evil/app", false),
            ("repos/acme/*", "/repos/ACME/app", false),
            ("repos/acme/*", "/repos/acme/../other/app", false),
            ("repos/acme/*", "/repos/acme/%2e%2E/other", false),
            ("repos/acme/*", "/repos/acme/..%2Fother", false),
            ("repos/acme/*", "/repos/acme/..\\other", false),
            ("repos/acme/*", "/repos/acme/..;/other", false),
            ("repos/acme/*", "/repos/acme/%252e%252e/other", false),
            ("repos/acme/*", "/repos%2Facme/app", false),
            ("repos/*/issues", "/repos/app/issues", true),
            ("repos/*/issues", "/repos/app/issues/1", false),
            ("repos/*/issues", "/repos/app%2Fkeys/issues", false),
            ("repos/*/issues", "/repos//issues", false),
            ("user", "/user", true),
            ("user", "/user/keys", false),
            ("", "/", true),
        ] {
            let matches = PathPattern::parse(pattern).unwrap().matches(&normalize_path(path));
            assert_eq!(matches, expected, "{pattern} {path}");
            if let Some(literal) = PathPattern::parse(&path[1..]).filter(|_| !expected) {
                assert!(!PathPattern::parse(pattern).unwrap().covers(&literal), "{pattern} {path}");
            }
        }
    }
}
