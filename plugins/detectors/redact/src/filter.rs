//! Follows a match from every position at once, so each byte is read once and only what may match is held.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::util::primitives::StateID;
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, MatchKind, nfa};

const MAX_AUTOMATON_BYTES: usize = 16 << 20;

type Dfa = dense::DFA<Vec<u32>>;

thread_local! {
    /// The last patterns and their automaton. A warm instance nearly always gets the same patterns again.
    static LAST_COMPILED: RefCell<Option<(Vec<String>, Rc<Dfa>)>> = const { RefCell::new(None) };
}

pub struct Filter {
    dfa: Rc<Dfa>,
    replacement: String,
    held: String,
    /// The position in the stream of the first byte of `held`.
    offset: usize,
    /// The last byte that was read, which a look-behind needs.
    previous: Option<u8>,
    /// The state and start position of each partial match, the earliest first.
    candidates: Vec<(StateID, usize)>,
    /// The matches that have been found, in order. No two overlap or touch.
    matches: VecDeque<Range<usize>>,
    /// Whether the last output was a replacement. An adjacent match then shares that replacement.
    is_hiding: bool,
    pub redactions: u64,
}

impl Filter {
    pub fn new(patterns: Vec<String>, replacement: String) -> Result<Self, String> {
        let dfa = match LAST_COMPILED.take().filter(|(known, _)| *known == patterns) {
            Some((_, dfa)) => dfa,
            None => Rc::new(compile(&patterns)?),
        };
        LAST_COMPILED.set(Some((patterns, dfa.clone())));
        Ok(Self {
            dfa,
            replacement,
            held: String::new(),
            offset: 0,
            previous: None,
            candidates: Vec::new(),
            matches: VecDeque::new(),
            is_hiding: false,
            redactions: 0,
        })
    }

    pub fn feed(&mut self, text: &str) -> String {
        let mut states = HashSet::new();
        for (at, byte) in (self.offset + self.held.len()..).zip(text.bytes()) {
            let from_here =
                start::Config::new().anchored(Anchored::Yes).look_behind(self.previous.replace(byte));
            self.candidates.extend(self.dfa.start_state(&from_here).map(|state| (state, at)));
            self.step(at, |dfa, state| dfa.next_state(state, byte));
            // If two candidates are in the same state, the earlier covers all that the later would.
            states.clear();
            self.candidates.retain(|(state, _)| !self.dfa.is_dead_state(*state) && states.insert(*state));
        }
        self.held.push_str(text);
        self.release()
    }

    pub fn finish(&mut self) -> String {
        self.step(self.offset + self.held.len(), Dfa::next_eoi_state);
        self.candidates.clear();
        let rest = self.release();
        self.previous = None;
        self.is_hiding = false;
        rest
    }

    /// The automaton reports a match one byte late, so one that it reports now ends at `at`.
    fn step(&mut self, at: usize, next: impl Fn(&Dfa, StateID) -> StateID) {
        for (state, _) in &mut self.candidates {
            *state = next(&self.dfa, *state);
        }
        let matched =
            self.candidates.iter().find(|(state, start)| self.dfa.is_match_state(*state) && *start < at);
        if let Some(&(_, mut start)) = matched {
            while let Some(touched) = self.matches.pop_back_if(|earlier| earlier.end >= start) {
                start = start.min(touched.start);
            }
            self.matches.push_back(start..at);
        }
    }

    fn release(&mut self) -> String {
        let undecided = self.candidates.first().map_or(self.held.len(), |(_, start)| start - self.offset);
        let decided = self.held.floor_char_boundary(undecided);
        let mut out = String::new();
        for (at, character) in self.held[..decided].char_indices().map(|(at, it)| (self.offset + at, it)) {
            while self.matches.pop_front_if(|it| it.end <= at).is_some() {}
            let is_hidden = self.matches.front().is_some_and(|it| it.start < at + character.len_utf8());
            match (is_hidden, std::mem::replace(&mut self.is_hiding, is_hidden)) {
                (false, _) => out.push(character),
                (true, false) => {
                    out.push_str(&self.replacement);
                    self.redactions += 1;
                }
                (true, true) => {}
            }
        }
        self.held.drain(..decided);
        self.offset += decided;
        out
    }
}

fn compile(patterns: &[String]) -> Result<Dfa, String> {
    let limits = dense::Config::new()
        .dfa_size_limit(Some(MAX_AUTOMATON_BYTES))
        .determinize_size_limit(Some(MAX_AUTOMATON_BYTES));
    let syntax = syntax::Config::new().unicode(false).utf8(false);
    for pattern in patterns {
        syntax::parse_with(pattern, &syntax).map_err(|error| format!("a pattern is not valid: {error}"))?;
    }
    dense::Builder::new()
        .configure(limits.match_kind(MatchKind::All).start_kind(StartKind::Anchored))
        .syntax(syntax)
        .thompson(nfa::thompson::Config::new().utf8(false).nfa_size_limit(Some(MAX_AUTOMATON_BYTES)))
        .build_many(patterns)
        .map_err(|error| format!("the patterns are too complex: {error}. Use fewer counted repetitions"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outcome_is_the_same_at_every_cut() {
        for (patterns, text, expected) in [
            (&["sk-[a-z0-9]{4,}"][..], "a sk-abc or sk-abcde9!", "a sk-abc or #!"),
            (&["abc", "bcd"], "xabcdx abc", "x#x #"),
            (&[r"\bZoë\b|Zoë", r"\b\d{3}\b"], "Zoë 123 1234 é", "# # 1234 é"),
            (&["x*"], "aéxxb", "aé#b"),
            (&["k."], "ké!", "#!"),
            (&[], "as it is", "as it is"),
        ] {
            for (cut, _) in text.char_indices() {
                let mut filter =
                    Filter::new(patterns.iter().map(|it| it.to_string()).collect(), "#".into()).unwrap();
                assert_eq!(
                    filter.feed(&text[..cut]) + &filter.feed(&text[cut..]) + &filter.finish(),
                    expected
                );
            }
        }
    }

    #[test]
    fn only_what_may_match_is_held() {
        let mut filter = Filter::new(vec!["secret".into()], "#".into()).unwrap();
        assert_eq!([filter.feed("no sec"), filter.feed("ond")], ["no ", "second"]);
    }
}
