//! Parses within limits. Ambiguous text can cost the parser thousands of times its size.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ast_grep_core::tree_sitter::LanguageExt;
use ast_grep_language::SupportLang;
use parking_lot::Mutex;
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use crate::tools::Job;

/// A step, from one report of progress to the next, covers 100 to 400 bytes of real code and takes up to 40 KB.
const MAX_STEPS: u32 = 12_000;
const LARGE: u32 = 1000;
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
        let (mut _turn, mut steps, mut began) = (None, 0, Instant::now());
        let mut go_on = |_: &ParseState| {
            steps += 1;
            if steps == LARGE {
                (_turn, began) = (Some(self.large.lock()), Instant::now());
            }
            match steps < MAX_STEPS && began.elapsed() < MAX_TIME && self.job.check_running().is_ok() {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            }
        };
        let (mut parser, options) = (Parser::new(), ParseOptions::new().progress_callback(&mut go_on));
        parser.set_language(&language.get_ts_language()).ok()?;
        parser.parse_with_options(
            &mut |at, _| text.as_bytes().get(at..).unwrap_or_default(),
            None,
            Some(options),
        )
    }
}
