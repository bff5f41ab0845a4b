//! Keeps each output, and the whole result, within its size.

use crate::request::{Op, Request};
use crate::shorten::shorten;

pub(crate) const LEAST_OUTPUT: usize = 1024;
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

    /// The output within its size, and whether it was shortened for that.
    pub fn fit(&mut self, op: &Op, output: String) -> (String, bool) {
        let limit = self.each.min(LEAST_OUTPUT + self.spare);
        let is_cut = output.len() > limit;
        let output = if is_cut { shorten(op, &output, limit) } else { output };
        self.spare -= output.len().saturating_sub(LEAST_OUTPUT);
        (output, is_cut)
    }
}
