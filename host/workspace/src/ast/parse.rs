//! Parses within limits. Ambiguous text can cost the parser thousands of times its size.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ast_grep_core::tree_sitter::LanguageExt;
use ast_grep_language::SupportLang;
use parking_lot::Mutex;
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use crate::tools::Job;

/// The most steps in one parse. A step, from one progress report to the next, covers 100 to 400 bytes of real code and
/// takes up to 40 KB of memory.
const MAX_STEPS: u32 = 12_000;
const LARGE_FILE_STEPS: u32 = 1000;
const MAX_TIME: Duration = Duration::from_secs(10);

/// The parsing of one call, whose threads take turns at large files.
pub(super) struct Parsing<'a> {
    job: &'a Job<'a>,
    large: Mutex<()>,
}

impl<'a> Parsing<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self { job, large: Mutex::new(()) }
    }

    pub fn parse(&self, text: &str, language: SupportLang) -> Option<Tree> {
        let mut _large_guard = None;
        let mut steps = 0;
        let mut began = Instant::now();
        let mut should_continue = |_: &ParseState| {
            steps += 1;
            if steps == LARGE_FILE_STEPS {
                (_large_guard, began) = (Some(self.large.lock()), Instant::now());
            }
            match steps < MAX_STEPS && began.elapsed() < MAX_TIME && self.job.check_running().is_ok() {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            }
        };
        let mut parser = Parser::new();
        let options = ParseOptions::new().progress_callback(&mut should_continue);
        parser.set_language(&language.get_ts_language()).ok()?;
        parser.parse_with_options(
            &mut |at, _| text.as_bytes().get(at..).unwrap_or_default(),
            None,
            Some(options),
        )
    }
}
