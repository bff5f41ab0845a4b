//! OpenAI's chat completions. The proxy uses this API internally, so nothing is translated.

use super::{Dialect, Writer, to_body};
use crate::proxy::ChatError;
use crate::proxy::chunk::Chunk;
use crate::proxy::completion::Completion;

pub(crate) const DIALECT: Dialect = Dialect {
    path: "/v1/chat/completions",
    translate: |body| Ok((body, Box::new(Completion::default()))),
    is_translated: false,
    error_body: ChatError::to_json,
};

impl Writer for Completion {
    fn events(&mut self, chunk: &Chunk) -> Result<Vec<u8>, ChatError> {
        Ok(chunk.to_event())
    }

    fn last_events(&mut self, failure: Option<&ChatError>) -> Vec<u8> {
        let data = failure.map_or_else(|| "[DONE]".to_owned(), |error| error.to_json().to_string());
        format!("data: {data}\n\n").into()
    }

    fn gather(&mut self, chunk: &Chunk) -> Result<(), ChatError> {
        self.add(chunk)
    }

    fn into_body(self: Box<Self>) -> Vec<u8> {
        to_body(&self.into_json())
    }
}
