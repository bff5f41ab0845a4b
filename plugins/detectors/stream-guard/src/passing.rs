//! Tells the host which text would come out of the guard unchanged, so that such chunks need not enter the sandbox
//! one by one. `wit/detector.wit` describes the event.

use serde_json::json;

use crate::cursor::{AsciiSet, Passage};

/// What a JSON string must escape: the control characters, the quote and the backslash.
const ESCAPED: AsciiSet = 0xffff_ffff | 1 << b'"' | 1 << b'\\';
/// Those of them that the host can escape.
const ESCAPED_BY_HOST: AsciiSet = 1 << b'"' | 1 << b'\\' | 1 << b'\n' | 1 << b'\t';

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Passing {
    pub destination: Destination,
    pub passage: Passage,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    Content,
    Reasoning,
    /// With the call's index.
    Arguments(u32),
}

/// Makes an event whenever the advice changes.
#[derive(Default)]
pub(crate) struct Adviser {
    current: Option<Passing>,
    /// The last advice with its event. Most changes are a pause of one chunk, and then the same advice again.
    latest: Option<(Passing, String)>,
}

impl Passing {
    fn to_json(self) -> String {
        let (kind, index) = match self.destination {
            Destination::Content => ("content", 0),
            Destination::Reasoning => ("reasoning", 0),
            Destination::Arguments(index) => ("call-args", index),
        };
        let (until, not_last, escape) = match (self.passage, self.destination) {
            (Passage::Json, _) => (ESCAPED, 0, false),
            (Passage::Text { until, not_last }, Destination::Arguments(_)) => {
                (until | (ESCAPED & !ESCAPED_BY_HOST), not_last, true)
            }
            (Passage::Text { until, not_last }, _) => (until, not_last, false),
        };
        let [until, not_last] = [until, not_last]
            .map(|set| String::from_iter((0..128_u8).filter(|it| set >> it & 1 == 1).map(char::from)));
        json!({"type": "pass-through", "as": kind, "index": index, "until": until, "not_last": not_last, "escape": escape}).to_string()
    }
}

impl Adviser {
    pub fn event_for(&mut self, passing: Option<Passing>) -> Option<String> {
        if std::mem::replace(&mut self.current, passing) == passing {
            return None;
        }
        let Some(passing) = passing else { return Some(r#"{"type":"pass-through"}"#.to_owned()) };
        self.latest.take_if(|(known, _)| *known != passing);
        Some(self.latest.get_or_insert_with(|| (passing, passing.to_json())).1.clone())
    }
}
