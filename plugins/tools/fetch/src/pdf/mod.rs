//! Extracts the text of a PDF, page by page. An error here continues a sentence whose subject is the PDF.

mod content;
mod fonts;
mod layout;
mod strings;

use hayro_syntax::object::{Array, Dict, Name};
use hayro_syntax::page::Page;
use hayro_syntax::{LoadPdfError, Pdf};

use self::fonts::{Fonts, UNKNOWN};

const DAMAGED: &str = "is damaged or cut short, or is no PDF; try again, or try another source";
/// How far from the file's end its `%%EOF` may be.
const TAIL: usize = 4096;
/// Formulas and bullets often have glyphs of unknown meaning. A larger share of them means that prose is lost.
const MAX_UNKNOWN_PERCENT: usize = 10;

/// Returns a PDF's title and its text.
pub fn read(bytes: Vec<u8>) -> Result<(Option<String>, String), String> {
    // The parser would repair a truncated file, and return some of its pages as if they were all.
    if !bytes.windows(5).rev().skip_while(|it| it[4] == 0).take(TAIL).any(|it| it == b"%%EOF") {
        return Err(DAMAGED.to_owned());
    }
    let pdf = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(why) => {
            format!("is encrypted ({why}); look for a version without a password")
        }
        LoadPdfError::Invalid => DAMAGED.to_owned(),
    })?;
    if stated_page_count(&pdf).is_some_and(|count| count > pdf.pages().len()) {
        return Err(DAMAGED.to_owned());
    }

    let (mut fonts, mut pages) = (Fonts::new(), Vec::new());
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        let glyphs =
            content::glyphs(page, &mut fonts).map_err(|why| format!("has a page {number} that {why}"))?;
        let text = [layout::text(glyphs), form_fields(page)].join("\n\n");
        // A tab at the start stands for an empty cell.
        pages.push(text.trim_start_matches('\n').trim_end().to_owned());
    }
    check_legible(&pages)?;
    let title = pdf.metadata().title.as_deref().map(strings::decode).filter(|it| !it.trim().is_empty());
    Ok((title, join(pages)))
}

fn stated_page_count(pdf: &Pdf) -> Option<usize> {
    pdf.xref().get::<Dict>(pdf.xref().root_id())?.get::<Dict>(b"Pages")?.get(b"Count")
}

fn check_legible(pages: &[String]) -> Result<(), String> {
    let characters = pages.iter().flat_map(|page| page.chars()).filter(|it| !it.is_whitespace());
    let (all, unknown) =
        characters.fold((0, 0), |(all, unknown), it| (all + 1, unknown + usize::from(it == UNKNOWN)));
    if all == 0 {
        return Err("has no text; it may be a scan, which needs OCR".to_owned());
    }
    if unknown > all * MAX_UNKNOWN_PERCENT / 100 {
        return Err(
            "cannot be read, since its fonts do not say which characters they draw; it needs OCR".to_owned()
        );
    }
    Ok(())
}

fn join(mut pages: Vec<String>) -> String {
    if pages.len() == 1 {
        return pages.remove(0);
    }
    let headed = (1..).zip(pages).map(|(number, text)| match text.as_str() {
        "" => format!("[Page {number} has no text. It is blank, or a picture.]"),
        text => format!("[Page {number}]\n\n{text}"),
    });
    headed.collect::<Vec<_>>().join("\n\n")
}

/// A line `name: value` for each filled-in form field, since those values are not part of the page's content.
fn form_fields(page: &Page) -> String {
    let annotations = page.raw().get::<Array>(b"Annots").unwrap_or_default();
    let line = |widget: Dict| {
        // The buttons of one radio group share their parent's value.
        if widget.get::<Name>(b"AS").is_some_and(|state| state.as_str() == "Off") {
            return None;
        }
        let field = if widget.contains_key(b"V") { widget } else { widget.get(b"Parent")? };
        let value =
            strings::entry(&field, b"V").or_else(|| Some(field.get::<Name>(b"V")?.as_str().to_owned()))?;
        let name = strings::entry(&field, b"TU").or_else(|| strings::entry(&field, b"T"))?;
        (!value.is_empty()).then(|| format!("{name}: {value}"))
    };
    annotations.filter_iter::<Dict>().filter_map(line).collect::<Vec<_>>().join("\n")
}
