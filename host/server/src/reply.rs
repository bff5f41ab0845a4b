//! An answer that is encoded while it is written, so that a result is held only once, whatever its encoding.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::Stream;
use futures_util::stream::unfold;
use toolcell::Output;
use toolcell_catalog::internal::Share;

use crate::brackets::Brackets;

/// Roughly the most bytes that are encoded at once. A multiple of three, so that base64 has no padding between chunks.
pub(crate) const CHUNK: usize = 24 << 10;

/// The parts of an answer, each with its encoding. Iterating returns encoded chunks, and cloning copies no text.
#[derive(Clone, Default)]
pub(crate) struct Reply(VecDeque<(Encoding, Bytes)>);

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Plain,
    /// JSON without white space between its tokens, and so on one line. The `Brackets` track what has been written so
    /// far.
    Compact(Brackets),
    /// UTF-8, as what stands between the quotes of a JSON string.
    Escaped,
    Base64,
}

impl Reply {
    pub fn with(mut self, encoding: Encoding, bytes: impl Into<Bytes>) -> Self {
        self.0.push_back((encoding, bytes.into()));
        self
    }

    pub fn text(self, text: impl Into<Bytes>) -> Self {
        self.with(Encoding::Plain, text)
    }

    pub fn then(mut self, mut more: Self) -> Self {
        self.0.append(&mut more.0);
        self
    }

    /// Returns the next chunk. This yields before each but the last, or a client that reads fast would occupy a thread
    /// for megabytes.
    pub async fn next_with_pause(&mut self) -> Option<Bytes> {
        if self.size() > CHUNK {
            tokio::task::yield_now().await;
        }
        self.next()
    }

    pub fn into_stream(self) -> impl Stream<Item = Result<Bytes, Infallible>> {
        unfold(self, async |mut reply| Some((Ok(reply.next_with_pause().await?), reply)))
    }

    /// The number of bytes that are yet to be written, before encoding.
    pub fn size(&self) -> usize {
        self.0.iter().map(|(_, bytes)| bytes.len()).sum()
    }

    pub fn in_place_of_body(self, mut response: Response) -> Response {
        let has_known_length = self.0.iter().all(|(it, _)| matches!(it, Encoding::Plain));
        if has_known_length && self.size() > CHUNK {
            response.headers_mut().insert(CONTENT_LENGTH, self.size().into());
        }
        response.map(|_| self.into_body())
    }

    fn into_body(self) -> Body {
        match self.size() {
            ..=CHUNK => self.into_iter().next().map(Body::from).unwrap_or_default(),
            _ => Body::from_stream(self.into_stream()),
        }
    }
}

impl Iterator for Reply {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        let mut chunk = Vec::with_capacity(self.size().min(CHUNK) + 64);
        let mut room = CHUNK;
        while let Some((encoding, bytes)) = self.0.front_mut() {
            let mut length = bytes.len().min(room);
            if length < bytes.len() {
                length = match encoding {
                    Encoding::Base64 => length - length % 3,
                    // A character is not split before one of its continuation bytes.
                    _ => (0..=length).rev().take(4).find(|&at| bytes[at] & 0xc0 != 0x80).unwrap_or(length),
                };
            }
            encoding.write(&bytes.split_to(length), &mut chunk);
            if !bytes.is_empty() {
                break;
            }
            room -= length;
            self.0.pop_front();
        }
        (!chunk.is_empty() || !self.0.is_empty()).then(|| chunk.into())
    }
}

impl Encoding {
    fn write(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Plain => out.extend_from_slice(bytes),
            Self::Compact(written) => out.extend(bytes.iter().filter(|&&byte| {
                written.push(byte);
                written.is_in_string() || !byte.is_ascii_whitespace()
            })),
            Self::Escaped => {
                let quoted = serde_json::to_vec(&String::from_utf8_lossy(bytes)).expect("a text serialises");
                out.extend_from_slice(&quoted[1..quoted.len() - 1]);
            }
            Self::Base64 => out.extend_from_slice(STANDARD.encode(bytes).as_bytes()),
        }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        self.in_place_of_body(([(CONTENT_TYPE, "application/json")], ()).into_response())
    }
}

/// Wraps bytes so that `share` counts their length until the last reference to them is dropped.
pub(crate) fn counted(bytes: impl AsRef<[u8]> + Send + 'static, mut share: Share) -> Bytes {
    struct Counted<T>(T, #[expect(dead_code, reason = "it is given back on drop")] Share);
    impl<T: AsRef<[u8]>> AsRef<[u8]> for Counted<T> {
        fn as_ref(&self) -> &[u8] {
            self.0.as_ref()
        }
    }
    share.set(bytes.as_ref().len());
    Bytes::from_owner(Counted(bytes, share))
}

/// A result's text, or one of its attachments, without a copy. The result stays in its budget while the bytes are kept.
pub(crate) fn part_of(output: &Arc<Output>, attachment: Option<usize>) -> Bytes {
    struct Part(Arc<Output>, Option<usize>);
    impl AsRef<[u8]> for Part {
        fn as_ref(&self) -> &[u8] {
            self.1.map_or(self.0.json().as_bytes(), |index| &self.0.attachments()[index].data)
        }
    }
    Bytes::from_owner(Part(output.clone(), attachment))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_add_up_to_the_whole_wherever_they_end() {
        let text = "aé\"\n€\u{1}𝄞".repeat(CHUNK / 5);
        let spaced = format!("{{\r\n\"a b\":{}[1]}}", "\n".repeat(3 * CHUNK));
        for lead in 0..13 {
            let reply = Reply::default()
                .text(format!("[{}\"", " ".repeat(lead)))
                .with(Encoding::Escaped, text.clone());
            let reply = reply.text("\",\"").with(Encoding::Base64, text.clone()).text("\",");
            let chunks =
                Vec::from_iter(reply.with(Encoding::Compact(Brackets::default()), spaced.clone()).text("]"));
            assert!(chunks.len() > 4 && chunks.iter().all(|chunk| chunk.len() <= 6 * CHUNK));
            let whole = chunks.concat();
            assert!(!whole.contains(&b'\n'));
            let expected = serde_json::json!([text, STANDARD.encode(&text), {"a b": [1]}]);
            assert_eq!(serde_json::from_slice::<serde_json::Value>(&whole).unwrap(), expected);
        }
    }
}
