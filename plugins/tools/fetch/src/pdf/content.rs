//! Follows the operators of a page that place text (ISO 32000, section 9.4), and ignores all others.

use std::collections::HashMap;
use std::rc::Rc;

use flate2::bufread::ZlibDecoder;
use hayro_font::kurbo::{Affine, Point, Vec2};
use hayro_syntax::content::UntypedIter;
use hayro_syntax::object::{Array, Dict, Name, Object, Stream};
use hayro_syntax::page::{Page, Resources};

use super::fonts::{Font, Fonts, UNKNOWN};
use super::layout::Glyph;
use super::{DAMAGED, strings};
use crate::compression::read_bounded;

/// How deeply forms, the reusable parts of a page, may nest. A form can also contain itself.
const MAX_FORM_DEPTH: usize = 32;

/// The graphics state, which the operators `q` and `Q` save and restore.
#[derive(Clone, Default)]
struct State<'a> {
    transform: Affine,
    font: Option<Rc<Font<'a>>>,
    font_size: f64,
    character_spacing: f64,
    word_spacing: f64,
    horizontal_scale: f64,
    leading: f64,
    rise: f64,
}

struct Interpreter<'a, 'f> {
    fonts: &'f mut Fonts<'a>,
    state: State<'a>,
    line_matrix: Affine,
    text_matrix: Affine,
    glyphs: Vec<Glyph>,
}

/// The glyphs of a page, in the order in which it draws them.
pub fn glyphs<'a>(page: &Page<'a>, fonts: &mut Fonts<'a>) -> Result<Vec<Glyph>, String> {
    let mut content = Vec::new();
    for stream in content_streams(page.raw()).ok_or(DAMAGED)? {
        content.extend(decoded(&stream)?);
        content.push(b'\n');
    }
    let mut interpreter = Interpreter {
        fonts,
        state: State { horizontal_scale: 1.0, ..State::default() },
        line_matrix: Affine::IDENTITY,
        text_matrix: Affine::IDENTITY,
        glyphs: Vec::new(),
    };
    interpreter.run(&content, page.resources(), 0)?;
    Ok(interpreter.glyphs)
}

/// Returns a page's content streams, or `None` if one of them is missing.
fn content_streams<'a>(page: &Dict<'a>) -> Option<Vec<Stream<'a>>> {
    if let Some(array) = page.get::<Array>(b"Contents") {
        let streams: Vec<_> = array.iter::<Stream>().collect();
        return (streams.len() == array.raw_iter().count()).then_some(streams);
    }
    match page.get_ref(b"Contents") {
        Some(_) => Some(vec![page.get(b"Contents")?]),
        None => Some(Vec::new()),
    }
}

/// Decompresses a stream. Plain zlib is handled here, since the parser sets no size limit and ignores damage.
fn decoded(stream: &Stream) -> Result<Vec<u8>, String> {
    let is_zlib = matches!(stream.filters()[..], [hayro_syntax::Filter::FlateDecode]);
    let packed = stream.raw_data();
    if is_zlib && !stream.dict().contains_key(b"DecodeParms") && !packed.is_empty() {
        return read_bounded(ZlibDecoder::new(&packed[..]));
    }
    Ok(stream.decoded_data().map_err(|_| DAMAGED)?.into_owned())
}

impl<'a> Interpreter<'a, '_> {
    fn run(&mut self, content: &[u8], resources: &Resources<'a>, depth: usize) -> Result<(), String> {
        let (mut saved_states, mut marked_spans) = (Vec::new(), Vec::new());
        let mut named_fonts = HashMap::new();
        let mut instructions = UntypedIter::new(content);
        while let Some(instruction) = instructions.next() {
            let operands: Vec<_> = instruction.operands().collect();
            let numbers: Vec<_> = operands.iter().filter_map(|it| number(it)).collect();
            match (&instruction.operator[..], &operands[..], &numbers[..]) {
                (b"q", ..) => saved_states.push(self.state.clone()),
                (b"Q", ..) => self.state = saved_states.pop().unwrap_or_else(|| self.state.clone()),
                (b"Tf", [Object::Name(name), _], &[size]) => {
                    let font = named_fonts.entry(name.to_vec());
                    self.state.font =
                        font.or_insert_with(|| self.fonts.load(&resources.get_font(name)?)).clone();
                    self.state.font_size = size;
                }
                (b"Do", [Object::Name(name)], _) => {
                    if let Some(object) = resources.get_x_object(name) {
                        self.draw_form(&object, resources, depth)?;
                    }
                }
                (b"BDC" | b"BMC", ..) => {
                    let actual_text = match operands.last() {
                        Some(Object::Dict(properties)) => strings::entry(properties, b"ActualText"),
                        _ => None,
                    };
                    marked_spans.push((self.glyphs.len(), actual_text));
                }
                (b"EMC", ..) => {
                    if let Some((start, Some(actual_text))) = marked_spans.pop() {
                        self.replace_glyphs(start, &actual_text);
                    }
                }
                (operator, operands, numbers) => {
                    self.position(operator, numbers);
                    match (operator, operands.last()) {
                        (b"Tj" | b"'" | b"\"", Some(string)) => self.show(string),
                        (b"TJ", Some(Object::Array(items))) => {
                            items.iter::<Object>().for_each(|it| self.show(&it))
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// Applies an operator that moves or spaces the text.
    fn position(&mut self, operator: &[u8], numbers: &[f64]) {
        let next_line = Affine::translate((0.0, -self.state.leading));
        match (operator, numbers) {
            (b"cm", &[a, b, c, d, e, f]) => self.state.transform *= Affine::new([a, b, c, d, e, f]),
            (b"Tc", &[spacing]) => self.state.character_spacing = spacing,
            (b"Tw", &[spacing]) => self.state.word_spacing = spacing,
            (b"Tz", &[percent]) => self.state.horizontal_scale = percent / 100.0,
            (b"TL", &[leading]) => self.state.leading = leading,
            (b"Ts", &[rise]) => self.state.rise = rise,
            (b"BT", _) => self.start_line(Affine::IDENTITY),
            (b"Tm", &[a, b, c, d, e, f]) => self.start_line(Affine::new([a, b, c, d, e, f])),
            (b"Td", &[x, y]) => self.start_line(self.line_matrix * Affine::translate((x, y))),
            (b"TD", &[x, y]) => {
                self.state.leading = -y;
                self.start_line(self.line_matrix * Affine::translate((x, y)));
            }
            (b"T*" | b"'", _) => self.start_line(self.line_matrix * next_line),
            (b"\"", &[word, character]) => {
                (self.state.word_spacing, self.state.character_spacing) = (word, character);
                self.start_line(self.line_matrix * next_line);
            }
            _ => {}
        }
    }

    fn start_line(&mut self, matrix: Affine) {
        (self.line_matrix, self.text_matrix) = (matrix, matrix);
    }

    /// Shows a string, or moves back by a number of thousandths of an em.
    fn show(&mut self, item: &Object) {
        let state = &self.state;
        let is_vertical = state.font.as_ref().is_some_and(|font| font.is_vertical());
        let forward = if is_vertical { Vec2::new(0.0, -1.0) } else { Vec2::new(state.horizontal_scale, 0.0) };
        let Object::String(string) = item else {
            let back = number(item).unwrap_or(0.0) / 1000.0 * state.font_size;
            self.text_matrix *= Affine::translate(forward * if is_vertical { back } else { -back });
            return;
        };

        let to_page = state.transform * self.text_matrix;
        let linear = to_page.with_translation(Vec2::ZERO);
        let step = (linear * forward.to_point()).to_vec2();
        let (origin, scale) = (to_page * Point::new(0.0, state.rise), step.length());
        let direction = step / scale * state.font_size.signum();
        let size = (linear.determinant() * forward.length() / scale * state.font_size).abs();
        // With a mirrored transform, up is on the other side of the baseline.
        let up = Vec2::new(-direction.y, direction.x) * linear.determinant().signum();
        let mut place = |text, offset: f64, width: f64| {
            let start = (origin + step * offset).to_vec2();
            let (x, y) = (start.dot(direction), start.dot(up));
            self.glyphs.push(Glyph { text, direction, x, y, width: (width * scale).abs(), size });
        };
        let Some(font) = &state.font else {
            return place(UNKNOWN.to_string().repeat(string.as_bytes().len()).into(), 0.0, 0.0);
        };
        let mut offset = 0.0;
        for symbol in font.symbols(string.as_bytes()) {
            let width = symbol.advance * state.font_size;
            place(symbol.text, offset, width);
            let spacing =
                state.character_spacing + if symbol.is_word_space { state.word_spacing } else { 0.0 };
            offset += width + if is_vertical { -spacing } else { spacing };
        }
        self.text_matrix *= Affine::translate(forward * offset);
    }

    /// Merges the glyphs from `start` on into one, whose text is the page's `ActualText` for them.
    fn replace_glyphs(&mut self, start: usize, text: &str) {
        let Some(end) = self.glyphs.last().map(|last| last.x + last.width) else { return };
        self.glyphs.truncate(start + 1);
        if let Some(first) = self.glyphs.get_mut(start) {
            (first.text, first.width) = (text.into(), (end - first.x).max(first.width));
        }
    }

    fn draw_form(
        &mut self,
        object: &Stream<'a>,
        inherited: &Resources<'a>,
        depth: usize,
    ) -> Result<(), String> {
        let form = object.dict();
        if form.get::<Name>(b"Subtype").is_none_or(|kind| kind.as_str() != "Form") {
            return Ok(());
        }
        if depth == MAX_FORM_DEPTH {
            return Err(DAMAGED.to_owned());
        }
        let (outer, resources) = (self.state.clone(), form.get(b"Resources").map(Resources::new));
        self.state.transform *= form.get(b"Matrix").map_or(Affine::IDENTITY, Affine::new);
        self.run(&decoded(object)?, resources.as_ref().unwrap_or(inherited), depth + 1)?;
        self.state = outer;
        Ok(())
    }
}

fn number(object: &Object) -> Option<f64> {
    match object {
        Object::Number(number) => Some(number.as_f64()),
        _ => None,
    }
}
