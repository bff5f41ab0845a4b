//! Tells the host which text would come out of the guard unchanged, so that such chunks need not enter the sandbox
//! one by one. `wit/detector.wit` describes the event.

use serde_json::json;

use crate::cursor::{AsciiSet, PassableText};

/// The characters that a JSON string must escape: the control characters, the quote and the backslash.
const ESCAPED: AsciiSet = 0xffff_ffff | 1 << b'"' | 1 << b'\\';
/// The characters in `ESCAPED` that the host can escape by itself.
const ESCAPED_BY_HOST: AsciiSet = 1 << b'"' | 1 << b'\\' | 1 << b'\n' | 1 << b'\t';

/// A rule that says which text the host may forward by itself, and as which kind of event.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct PassThrough {
    pub destination: Destination,
    pub passable: PassableText,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    Content,
    Reasoning,
    /// The arguments of the call with this index.
    Arguments(u32),
}

/// Makes a `pass-through` event whenever the text that the host may forward changes.
#[derive(Default)]
pub(crate) struct PassThroughNotifier {
    current: Option<PassThrough>,
    /// A cache of the last rule and its event. Most changes are a pause of one chunk, and then the same rule again.
    latest: Option<(PassThrough, String)>,
}

impl PassThrough {
    fn to_json(self) -> String {
        let (kind, index) = match self.destination {
            Destination::Content => ("content", 0),
            Destination::Reasoning => ("reasoning", 0),
            Destination::Arguments(index) => ("call-args", index),
        };
        let (until, not_last, escape) = match (self.passable, self.destination) {
            (PassableText::Json, _) => (ESCAPED, 0, false),
            (PassableText::Text { until, not_last }, Destination::Arguments(_)) => {
                (until | (ESCAPED & !ESCAPED_BY_HOST), not_last, true)
            }
            (PassableText::Text { until, not_last }, _) => (until, not_last, false),
        };
        let [until, not_last] = [until, not_last]
            .map(|set| String::from_iter((0..128_u8).filter(|it| set >> it & 1 == 1).map(char::from)));
        let event = json!({
            "type": "pass-through", "as": kind, "index": index,
            "until": until, "not_last": not_last, "escape": escape,
        });
        event.to_string()
    }
}

impl PassThroughNotifier {
    pub fn event_for(&mut self, pass_through: Option<PassThrough>) -> Option<String> {
        if std::mem::replace(&mut self.current, pass_through) == pass_through {
            return None;
        }
        let Some(pass_through) = pass_through else { return Some(r#"{"type":"pass-through"}"#.to_owned()) };
        self.latest.take_if(|(known, _)| *known != pass_through);
        Some(self.latest.get_or_insert_with(|| (pass_through, pass_through.to_json())).1.clone())
    }
}
