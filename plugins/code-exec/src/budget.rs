//! Keeps each output, and the whole result, within its size.

use serde_json::json;

use crate::request::Request;

pub(crate) const LEAST_OUTPUT: usize = 1024;
const MARK: &str = "\n<truncated>";
/// About what a result has beside its output.
const FRAME: usize = 128;

pub(crate) struct Budget {
    each: usize,
    /// Beyond the least that each op is sure to get.
    spare: usize,
}

impl Budget {
    pub fn new(request: &Request, whole: usize) -> Self {
        let certain = request.text.get().len() + (request.ops.len() + 1) * (LEAST_OUTPUT + FRAME);
        Self { each: request.max_output_bytes, spare: whole.saturating_sub(certain) }
    }

    /// The output or its stand-in, and whether it was cut.
    pub fn fit(&mut self, output: String) -> (String, bool) {
        let limit = self.each.min(LEAST_OUTPUT + self.spare);
        let is_cut = output.len() > limit;
        let output = if is_cut { truncated(&output, limit) } else { output };
        self.spare -= output.len().saturating_sub(LEAST_OUTPUT);
        (output, is_cut)
    }
}

/// The stand-in itself fits `limit`, though the text is escaped a second time in it.
fn truncated(output: &str, limit: usize) -> String {
    let wrap = |start: &str| json!({"truncated": true, "content": format!("{start}{MARK}")}).to_string();
    let mut length = wrap("").len();
    let end = output.bytes().position(|byte| {
        length += match byte {
            b'"' | b'\\' => 2,
            ..b' ' => 6,
            _ => 1,
        };
        length > limit
    });
    wrap(&output[..output.floor_char_boundary(end.unwrap_or(output.len()))])
}
