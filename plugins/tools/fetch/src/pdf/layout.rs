//! Groups a page's glyphs into lines and words. A PDF has only their positions, and often no spaces.

use std::rc::Rc;

use hayro_font::kurbo::Vec2;
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

use crate::columns::{self, Cell, Row};
use crate::scripts::has_plain_end;

// These distances are in ems.
const WORD_GAP: f64 = 0.14;
const COLUMN_GAP: f64 = 1.8;
const SCRIPT_SHIFT: f64 = 0.1;
const LINE_SHIFT: f64 = 0.6;
const PARAGRAPH_SHIFT: f64 = 1.7;
const MAX_ROW_SHIFT: f64 = 5.0;
/// A superscript or subscript is smaller than this share of the text that it belongs to.
const SCRIPT_SIZE: f64 = 0.9;
/// The accents that TeX draws as glyphs of their own, each with its combining form.
const ACCENTS: [(&str, char); 13] = [
    ("`", '\u{300}'),
    ("´", '\u{301}'),
    ("ˆ", '\u{302}'),
    ("˜", '\u{303}'),
    ("¯", '\u{304}'),
    ("˘", '\u{306}'),
    ("˙", '\u{307}'),
    ("¨", '\u{308}'),
    ("˚", '\u{30a}'),
    ("˝", '\u{30b}'),
    ("ˇ", '\u{30c}'),
    ("¸", '\u{327}'),
    ("˛", '\u{328}'),
];

pub struct Glyph {
    pub text: Rc<str>,
    /// The direction of writing on the page, as a unit vector.
    pub direction: Vec2,
    /// Where the glyph starts, along the direction of writing.
    pub x: f64,
    /// The height of the glyph's baseline, across the direction of writing.
    pub y: f64,
    pub width: f64,
    /// The size of an em.
    pub size: f64,
}

impl Glyph {
    fn gap_to(&self, next: &Self) -> f64 {
        next.x - self.x - self.width
    }

    /// The em for two neighbouring glyphs. Some bitmap fonts state far too small a size, so the widths count too.
    fn em_with(&self, other: &Self) -> f64 {
        let size = self.size.max(other.size);
        let width = self.width.max(other.width);
        if width > 5.0 * size && self.text.len().max(other.text.len()) == 1 { 2.0 * width } else { size }
    }

    fn continues_on_line(&self, next: &Self) -> bool {
        let is_level = (self.y - next.y).abs() <= LINE_SHIFT * self.em_with(next);
        // A superscript may stand right above a subscript.
        let is_stacked =
            (self.x - next.x).abs() < 0.2 * self.size && self.y < next.y && next.y - self.y < 1.2 * self.size;
        self.direction.dot(next.direction) > 0.9 && (is_level || is_stacked)
    }

    /// `^` or `_`, if this glyph is a superscript or a subscript of `base`.
    fn script_sign(&self, base: &Self) -> Option<&'static str> {
        let shift = self.y - base.y;
        let is_script = self.size < SCRIPT_SIZE * base.size && shift.abs() > SCRIPT_SHIFT * base.size;
        is_script.then_some(if shift > 0.0 { "^" } else { "_" })
    }

    fn first_character(&self) -> char {
        self.text.chars().next().unwrap_or(' ')
    }
}

/// A page's text. Lines keep the order in which they are drawn, which is mostly the reading order, even across columns.
pub fn text(mut glyphs: Vec<Glyph>) -> String {
    let (mut lines, mut rows) = (Vec::new(), Vec::new());
    let mut previous: Option<(f64, Vec2)> = None;
    for line in glyphs.chunk_by_mut(Glyph::continues_on_line) {
        let is_reordered = line.iter().any(|it| is_right_to_left(it.first_character()));
        if is_reordered {
            line.sort_by(|a, b| a.x.total_cmp(&b.x));
        }
        let (y, direction, em) = (line[0].y, line[0].direction, line[0].em_with(&line[0]));
        let (pieces, cells) = pieces(line);
        if pieces.iter().all(|piece| piece.trim().is_empty()) {
            continue;
        }
        let line_break = match previous {
            None => "",
            Some((above, _)) if (above - y).abs() > PARAGRAPH_SHIFT * em => "\n\n",
            Some(_) => "\n",
        };
        let follows_closely = previous.is_some_and(|(above, heading)| {
            (above - y).abs() <= MAX_ROW_SHIFT * em && heading.dot(direction) > 0.9
        });
        previous = Some((y, direction));
        lines.push((line_break, pieces, is_reordered));
        rows.push(Row { cells, follows_closely });
    }
    let mut text = String::new();
    for ((line_break, pieces, is_reordered), tabs) in lines.into_iter().zip(columns::tabs(&rows)) {
        let pieces = with_tabs(&pieces, &tabs);
        let words = if is_reordered { in_reading_order(&pieces) } else { pieces.concat() };
        text += line_break;
        text += words.trim_end().trim_start_matches(|it: char| it.is_whitespace() && it != '\t');
    }
    text
}

/// Puts the given numbers of tabs around a line's cells. Those after the last come first in a line of Hebrew.
fn with_tabs<'a>(pieces: &[&'a str], tabs: &[usize]) -> Vec<&'a str> {
    let (mut cells, mut padded) = (pieces.split(|piece| *piece == "\t"), Vec::new());
    for &count in tabs {
        padded.extend(std::iter::repeat_n("\t", count));
        padded.extend_from_slice(cells.next().unwrap_or_default());
    }
    padded
}

/// The texts of a line's glyphs, with the spaces and the signs of scripts between them, and the line's cells. A tab
/// stands between two cells, and nowhere else.
fn pieces(line: &mut [Glyph]) -> (Vec<&str>, Vec<Cell>) {
    attach_accents(line);
    let mut pieces = Vec::new();
    let mut cells: Vec<Cell> = Vec::new();
    let (mut previous, mut base): (Option<&Glyph>, Option<&Glyph>) = (None, None);
    // The sign of the open script, and the index of its first piece.
    let mut script: Option<(&str, usize)> = None;
    let mut has_space = false;
    for glyph in line.iter().filter(|glyph| !glyph.text.is_empty()) {
        if matches!(&*glyph.text, " " | "\t") {
            has_space = true;
            continue;
        }
        let sign = base.and_then(|base| glyph.script_sign(base));
        let gap = previous.map_or(0.0, |it| it.gap_to(glyph) / it.em_with(glyph));
        let separator = match gap {
            _ if gap > COLUMN_GAP => "\t",
            _ if has_space || gap > WORD_GAP || (gap < -1.5 && sign.is_none()) => " ",
            _ => "",
        };
        let end = glyph.x + glyph.width.max(WORD_GAP * glyph.size);
        match cells.last_mut() {
            Some(cell) if separator != "\t" => {
                (cell.start, cell.end) = (cell.start.min(glyph.x), cell.end.max(end));
            }
            _ => cells.push(Cell { start: glyph.x, end }),
        }
        let sign = sign.filter(|_| separator != "\t");
        if let Some((_, start)) = script.take_if(|(open, _)| Some(*open) != sign) {
            end_script(&mut pieces, start, separator.chars().next().unwrap_or(glyph.first_character()));
        }
        pieces.push(if previous.is_some() { separator } else { "" });
        match sign {
            Some(sign) if script.is_none() => {
                pieces.push(sign);
                script = Some((sign, pieces.len()));
            }
            Some(_) => {}
            None => base = Some(glyph),
        }
        pieces.push(&glyph.text);
        (previous, has_space) = (Some(glyph), false);
    }
    if let Some((_, start)) = script {
        end_script(&mut pieces, start, ' ');
    }
    pieces.retain(|piece| !piece.is_empty());
    (pieces, cells)
}

/// Puts the script from `start` on in parentheses, if its end would be ambiguous before the character `next`.
fn end_script(pieces: &mut Vec<&str>, start: usize, next: char) {
    if !has_plain_end(&pieces[start..].concat(), Some(next)) {
        pieces.insert(start, "(");
        pieces.push(")");
    }
}

/// Joins an accent with the letter that is drawn under it.
fn attach_accents(line: &mut [Glyph]) {
    for index in 1..line.len() {
        let (accent, letter) = (&line[index - 1], &line[index]);
        if accent.gap_to(letter) < -accent.width / 2.0
            && letter.first_character().is_alphabetic()
            && let Some((_, mark)) = ACCENTS.iter().find(|(spacing, _)| *spacing == &*accent.text)
        {
            line[index].text =
                letter.text.replace('ı', "i").chars().chain([*mark]).nfc().collect::<String>().into();
            line[index - 1].text = "".into();
        }
    }
}

fn is_right_to_left(character: char) -> bool {
    !character.is_ascii() && matches!(bidi_class(character), BidiClass::R | BidiClass::AL)
}

/// Hebrew and Arabic are drawn from left to right too. Reordering such a line for display once more undoes that.
fn in_reading_order(pieces: &[&str]) -> String {
    let initials: String = pieces.iter().filter_map(|piece| piece.chars().next()).collect();
    let count = |is_counted: fn(char) -> bool| initials.chars().filter(|&it| is_counted(it)).count();
    let is_mostly_reversed = 2 * count(is_right_to_left) >= count(char::is_alphabetic);
    let level = if is_mostly_reversed { Level::rtl() } else { Level::ltr() };
    let levels = ParagraphBidiInfo::new(&initials, Some(level)).reordered_levels_per_char(0..initials.len());
    ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(|index| pieces[index]).collect()
}
