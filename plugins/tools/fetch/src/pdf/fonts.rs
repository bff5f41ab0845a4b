//! Maps a font's character codes to their text and their widths.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use hayro_cmap::BfString;
use hayro_font::{CMapResolverFn, CharCode, FontCache, FontGlyph, FontQuery, FontResolverFn, UNITS_PER_EM};
use hayro_syntax::object::Dict;
use unicode_normalization::UnicodeNormalization;

/// The text of a glyph that the font does not map to a character.
pub const UNKNOWN: char = char::REPLACEMENT_CHARACTER;

/// The fonts of one document, each loaded once.
pub struct Fonts<'a> {
    cache: FontCache<'a>,
    substitutes: FontResolverFn,
    character_maps: CMapResolverFn,
    /// The fonts loaded so far, by the source text of each font's dictionary.
    loaded: HashMap<&'a [u8], Rc<Font<'a>>>,
}

pub struct Font<'a> {
    font: hayro_font::Font<'a>,
    symbols: RefCell<HashMap<CharCode, Symbol>>,
}

/// What one code of a font stands for.
#[derive(Clone)]
pub struct Symbol {
    pub text: Rc<str>,
    /// The symbol's width in ems, along the direction of writing.
    pub advance: f64,
    /// Whether word spacing applies to this symbol.
    pub is_word_space: bool,
}

impl<'a> Fonts<'a> {
    pub fn new() -> Self {
        Self {
            cache: FontCache::new(),
            substitutes: Arc::new(|query| match query {
                FontQuery::Standard(font) => Some(font.get_font_data()),
                FontQuery::Fallback(wanted) => Some(wanted.pick_standard_font().get_font_data()),
            }),
            character_maps: Arc::new(hayro_cmap::load_embedded),
            loaded: HashMap::new(),
        }
    }

    pub fn load(&mut self, dictionary: &Dict<'a>) -> Option<Rc<Font<'a>>> {
        if !self.loaded.contains_key(dictionary.data()) {
            let font = self.cache.font(dictionary, &self.substitutes, &self.character_maps)?;
            self.loaded.insert(dictionary.data(), Rc::new(Font { font, symbols: RefCell::default() }));
        }
        self.loaded.get(dictionary.data()).cloned()
    }
}

impl Font<'_> {
    pub fn is_vertical(&self) -> bool {
        !self.font.is_horizontal()
    }

    pub fn symbols(&self, string: &[u8]) -> impl Iterator<Item = Symbol> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            let code = (offset < string.len()).then(|| self.font.read_code(string, offset))?;
            offset += usize::from(code.len.max(1));
            Some(self.symbols.borrow_mut().entry(code).or_insert_with(|| self.look_up(code)).clone())
        })
    }

    fn look_up(&self, code: CharCode) -> Symbol {
        let unicode = match self.font.glyph(self.font.map_code(code), code) {
            FontGlyph::Outline(glyph) => glyph.as_unicode(),
            FontGlyph::Type3(glyph) => glyph.as_unicode(),
        };
        let text = match unicode {
            Some(BfString::Char(character)) => ordinary(character),
            Some(BfString::String(text)) => text.chars().map(ordinary).collect(),
            None => UNKNOWN.into(),
        };
        let advance = self.font.code_advance(code);
        Symbol {
            text: text.into(),
            advance: if self.is_vertical() { -advance.y } else { advance.x } / f64::from(UNITS_PER_EM),
            is_word_space: code == CharCode { value: 32, len: 1 },
        }
    }
}

/// The characters that one would type for a glyph's character.
fn ordinary(character: char) -> String {
    match character {
        _ if character.is_whitespace() => " ".to_owned(),
        // Ligatures, the joining forms of Arabic, and the radicals that share their glyphs with ideographs.
        '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2f00}'..='\u{2fd5}' => {
            character.nfkc().collect()
        }
        // The bullet of the Symbol font, which word processors write with its private-use code.
        '\u{f0b7}' => "•".to_owned(),
        '\0'..='\u{1f}' | '\u{7f}'..='\u{9f}' | '\u{e000}'..='\u{f8ff}' => UNKNOWN.into(),
        _ => character.into(),
    }
}
