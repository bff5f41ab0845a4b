//! Splits bytes into server-sent events, in linear time and memory.

/// The largest event, in bytes. An upstream may send a whole call in one, with each byte escaped twice.
const MAX_EVENT: usize = 64 << 20;

#[derive(Default)]
pub(super) struct EventParser {
    unread: Vec<u8>,
    /// The offset in `unread` at which the next line starts.
    line_start: usize,
    /// The offset in `unread` up to which that line is known to have no line break.
    searched: usize,
    data: Vec<u8>,
    is_ping: bool,
}

impl EventParser {
    /// Adds bytes. Returns false if an event has grown too large.
    pub fn push(&mut self, bytes: &[u8]) -> bool {
        self.unread.drain(..self.line_start);
        self.searched -= self.line_start;
        self.line_start = 0;
        self.unread.extend_from_slice(bytes);
        self.unread.len() + self.data.len() <= MAX_EVENT
    }

    /// Returns the data of the next complete event.
    pub fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            let Some(length) = memchr::memchr(b'\n', &self.unread[self.searched..]) else {
                self.searched = self.unread.len();
                return None;
            };
            let line = &self.unread[self.line_start..self.searched + length];
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            self.searched += length + 1;
            self.line_start = self.searched;
            if let Some(data) = line.strip_prefix(b"data:") {
                self.data.reserve(data.len() + 1);
                self.data.extend_from_slice(data);
                self.data.push(b'\n');
            } else if let Some(error) = line.strip_prefix(b"error:") {
                // Some versions of llama.cpp send errors in this nonstandard field.
                return Some([br#"{"error":"#, error, b"}"].concat());
            } else if let Some(kind) = line.strip_prefix(b"event:") {
                self.is_ping = kind.trim_ascii() == b"ping";
            } else if line.trim_ascii().is_empty() {
                let data = std::mem::take(&mut self.data);
                if !std::mem::take(&mut self.is_ping) && !data.trim_ascii().is_empty() {
                    return Some(data);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_bytes_are_cut() {
        let text = "\u{feff}data: é\r\n\r\n: comment\n\nevent: ping\ndata: ping\n\nevent: x\ndata:1\ndata: 2\n\ndata:\n\nerror: 7\n\ndata: unfinished";
        for size in 1..text.len() {
            let (mut events, mut found) = (EventParser::default(), Vec::new());
            for bytes in text.as_bytes().chunks(size) {
                assert!(events.push(bytes));
                found.extend(
                    std::iter::from_fn(|| events.next())
                        .map(|it| String::from_utf8(it).unwrap().trim().to_owned()),
                );
            }
            assert_eq!(found, ["é", "1\n 2", r#"{"error": 7}"#]);
        }
    }
}
