//! What a script printed. Of a long log, the start and the end are kept.

use std::collections::VecDeque;

use crate::model::text::clip;

/// What a line costs beyond its text, so that empty lines are bounded too.
const LINE_OVERHEAD: usize = 4;

pub(super) struct Logs {
    limit: usize,
    first: Vec<String>,
    first_size: usize,
    last: VecDeque<String>,
    last_size: usize,
    dropped: u64,
}

impl Logs {
    pub fn new(limit: usize) -> Self {
        Self { limit, first: Vec::new(), first_size: 0, last: VecDeque::new(), last_size: 0, dropped: 0 }
    }

    pub fn add(&mut self, line: &str) {
        let (first_limit, is_start) = (self.limit - self.limit / 4, self.last.is_empty());
        let line =
            clip(line, if self.first.is_empty() { first_limit } else { self.limit / 4 }.max(self.room()))
                .into_owned();
        let size = line.len() + LINE_OVERHEAD;
        if is_start && (self.first.is_empty() || self.first_size + size <= first_limit) {
            self.first_size += size;
            return self.first.push(line);
        }
        self.last_size += size;
        self.last.push_back(line);
        while self.first_size + self.last_size > self.limit && self.last.len() > 1 {
            self.last_size -= self.last.pop_front().map_or(0, |line| line.len() + LINE_OVERHEAD);
            self.dropped += 1;
        }
    }

    /// The bytes that a line can have without pushing out another.
    fn room(&self) -> usize {
        self.limit.saturating_sub(self.first_size + self.last_size + LINE_OVERHEAD)
    }

    pub fn lines(&self) -> Vec<String> {
        let gap = (self.dropped > 0).then(|| format!("… {} lines are left out …", self.dropped));
        self.first.iter().cloned().chain(gap).chain(self.last.iter().cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(limit: usize, lines: impl IntoIterator<Item = String>) -> Vec<String> {
        let mut logs = Logs::new(limit);
        lines.into_iter().for_each(|line| logs.add(&line));
        logs.lines()
    }

    #[test]
    fn a_flood_keeps_its_start_and_its_end() {
        let lines = kept(40, (0..1000).map(|n| n.to_string()));
        assert_eq!(lines, ["0", "1", "2", "3", "4", "5", "… 993 lines are left out …", "999"]);
    }

    #[test]
    fn what_fits_is_kept_whole_however_it_is_divided() {
        for sizes in [&[996][..], &[10, 900], &[700, 10, 200], &[0; 250]] {
            let lines = Vec::from_iter(sizes.iter().map(|&size| "x".repeat(size)));
            assert_eq!(kept(1000, lines.clone()), lines);
        }
    }

    #[test]
    fn long_lines_are_cut_to_about_the_limit() {
        let lines = kept(1000, (0..50).map(|_| "é".repeat(5000)));
        assert!(lines.len() == 3 && lines.concat().len() < 1300, "{lines:?}");
    }
}
