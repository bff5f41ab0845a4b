//! Makes a file's new text. Bytes that no hunk changes stay as they are.

use crate::hunk::{Hunk, Sign};
use crate::locate::{Finder, HunkPosition};
use crate::{BOM, Refusal};

/// The limit on a file's lines, since each line costs memory however short it is.
const MAX_LINES: usize = 2_000_000;

pub(crate) fn apply(text: &str, hunks: &[Hunk]) -> Result<(String, Vec<HunkPosition>), Refusal> {
    let (has_bom, text) = text.strip_prefix(BOM).map_or((false, text), |text| (true, text));
    let whole = Vec::from_iter(text.split_inclusive('\n').take(MAX_LINES + 1));
    if whole.len() > MAX_LINES {
        return Err(Refusal::new("too_large", format!("the file has more than {MAX_LINES} lines")));
    }
    let bare = Vec::from_iter(whole.iter().map(|line| without_ending(line)));
    let count = |ending| whole.iter().filter(|line| line.ends_with(ending)).count();
    let ending = if 2 * count("\r\n") > count("\n") { "\r\n" } else { "\n" };

    let mut new = Writer { text: String::with_capacity(text.len()), ending, last_ending: 0 };
    let mut finder = Finder::new(&bare, has_bom, hunks);
    let (mut next, mut hunk_positions) = (0, Vec::new());
    let mut final_newline = text.is_empty() || text.ends_with('\n');
    for (number, hunk) in (1..).zip(hunks) {
        let (landing, lines) = finder.locate(hunk, next).map_err(|mut refusal| {
            refusal.hunk = Some(number);
            refusal
        })?;
        whole[next..landing.line - 1].iter().for_each(|line| new.keep(line));
        next = landing.line - 1;
        for (sign, line) in lines {
            match sign {
                Sign::Kept => new.keep(whole[next]),
                Sign::Added if has_bom => new.add(line.trim_start_matches(BOM)),
                Sign::Added => new.add(line),
                Sign::Removed => {}
            }
            next += usize::from(*sign != Sign::Added);
        }
        final_newline = hunk.final_newline.unwrap_or(final_newline);
        hunk_positions.push(landing);
    }
    whole[next..].iter().for_each(|line| new.keep(line));

    let Writer { mut text, last_ending, .. } = new;
    text.truncate(text.len() - if final_newline { 0 } else { last_ending });
    if has_bom {
        text.insert(0, BOM);
    }
    Ok((text, hunk_positions))
}

fn without_ending(line: &str) -> &str {
    line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line))
}

/// Builds the new text with an ending on every line, and remembers the last ending's length so that it can be removed.
struct Writer {
    text: String,
    ending: &'static str,
    last_ending: usize,
}

impl Writer {
    fn keep(&mut self, line: &str) {
        if !line.ends_with('\n') {
            return self.add(line);
        }
        self.text.push_str(line);
        self.last_ending = line.len() - without_ending(line).len();
    }

    fn add(&mut self, line: &str) {
        self.text.extend([line, self.ending]);
        self.last_ending = self.ending.len();
    }
}
