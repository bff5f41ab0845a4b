//! Calls of other tools that run side by side.

use std::collections::VecDeque;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::context::parse_result;
use crate::{Context, Error, Result};

/// A set of calls that run side by side, from [`Context::calls`]. Dropping the set cancels those that have not ended.
///
/// ```
/// use toolcell_sdk::{Context, json};
///
/// let context = Context::for_test().with_tool("crm__lookup", |arguments| Ok(json!(arguments["id"] == 2)));
/// let mut calls = context.calls();
/// for id in 1..=3 {
///     calls.start("crm__lookup", json!({"id": id}));
/// }
/// assert_eq!(calls.wait_all::<bool>(), [Ok(false), Ok(true), Ok(false)]);
/// ```
pub struct Calls<'a> {
    context: &'a Context<'a>,
    count: usize,
    /// The calls for which the host has had no room yet, each with its arguments.
    waiting: VecDeque<(Entry, Result<String>)>,
    /// The calls in flight, each with the host's number for it.
    running: Vec<(Entry, u32)>,
}

struct Entry {
    index: usize,
    tool: String,
}

impl<'a> Calls<'a> {
    pub(crate) fn new(context: &'a Context<'a>) -> Self {
        Self { context, count: 0, waiting: VecDeque::new(), running: Vec::new() }
    }

    /// Starts a call as [`Context::call`] would make it, and returns its index in the set, from 0. The host runs up to
    /// 16 at once, and the others start as those are waited for.
    pub fn start(&mut self, tool: &str, arguments: impl Serialize) -> usize {
        let entry = Entry { index: self.count, tool: tool.to_owned() };
        self.waiting.push_back((entry, serde_json::to_string(&arguments).map_err(Error::from)));
        self.start_waiting();
        self.count += 1;
        self.count - 1
    }

    /// Waits for whichever call ends next, and returns its index and its answer. Returns `None` once all have ended.
    pub fn wait_any<T: DeserializeOwned>(&mut self) -> Option<(usize, Result<T>)> {
        self.start_waiting();
        let numbers = Vec::from_iter(self.running.iter().map(|(_, number)| *number));
        let (entry, answer) = match self.context.host.wait_any(&numbers) {
            Some((ended, answer)) => {
                (self.running.remove(numbers.iter().position(|it| *it == ended)?).0, answer)
            }
            // Another set has all of the host's room, or the arguments are not JSON.
            None => {
                let (entry, arguments) = self.waiting.pop_front()?;
                let answer = arguments.and_then(|arguments| self.context.host.call(&entry.tool, &arguments));
                (entry, answer)
            }
        };
        Some((entry.index, answer.and_then(|json| parse_result(&entry.tool, &json))))
    }

    /// Waits for all the calls that are left, and returns their answers in the order in which they were started.
    pub fn wait_all<T: DeserializeOwned>(mut self) -> Vec<Result<T>> {
        let mut answers = Vec::from_iter(std::iter::from_fn(|| self.wait_any()));
        answers.sort_by_key(|(index, _)| *index);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }

    fn start_waiting(&mut self) {
        while let Some((entry, Ok(arguments))) = self.waiting.front()
            && let Some(number) = self.context.host.start(&entry.tool, arguments)
        {
            self.running.extend(self.waiting.pop_front().map(|(entry, _)| (entry, number)));
        }
    }
}

impl Drop for Calls<'_> {
    fn drop(&mut self) {
        self.running.iter().for_each(|(_, number)| self.context.host.cancel(*number));
    }
}
