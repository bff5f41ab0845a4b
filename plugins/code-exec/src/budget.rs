//! Keeps each op's output, and the whole result, within their size limits.

use crate::request::{Op, Request};
use crate::shorten::shorten;

pub(crate) const MIN_OUTPUT_BYTES: usize = 1024;
/// The approximate size of an op's result without its output.
const RESULT_OVERHEAD_BYTES: usize = 128;

pub(crate) struct Budget {
    per_op: usize,
    /// The bytes that are left beyond the `MIN_OUTPUT_BYTES` that each op is sure to get.
    spare: usize,
}

impl Budget {
    pub fn new(request: &Request, whole: usize) -> Self {
        let reserved =
            request.text.get().len() + (request.ops.len() + 1) * (MIN_OUTPUT_BYTES + RESULT_OVERHEAD_BYTES);
        Self { per_op: request.max_output_bytes, spare: whole.saturating_sub(reserved) }
    }

    /// Returns the output within its limit, and whether it had to be shortened.
    pub fn fit(&mut self, op: &Op, output: String) -> (String, bool) {
        let limit = self.per_op.min(MIN_OUTPUT_BYTES + self.spare);
        let is_cut = output.len() > limit;
        let output = if is_cut { shorten(op, &output, limit) } else { output };
        self.spare -= output.len().saturating_sub(MIN_OUTPUT_BYTES);
        (output, is_cut)
    }
}
