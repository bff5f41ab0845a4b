//! Writes a table with each value under its own column.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use htmd::Element;
use htmd::element_handler::{Context, ElementHandler, HandlerResult, Handlers};
use htmd::node::Node;

use super::inline::{is_struck_out, struck_out};
use super::nesting::walk;
use super::text::{children, has_role, has_tag, one_line, plain_text};
use super::{aria, hidden};

/// The bytes that a page's tables may take. With spans, a small page could otherwise fill any memory.
const MAX_SIZE: usize = 16 << 20;
/// The limit that the HTML standard sets on `colspan`.
const MAX_COLSPAN: usize = 1000;
/// A cell of several lines and more bytes than this holds an article, and not a value.
const ARTICLE_SIZE: usize = 600;

/// Converts the tables of one page. Its clones count toward the same limit.
#[derive(Clone, Default)]
pub struct Tables {
    size: Arc<AtomicUsize>,
}

struct Cell {
    markdown: String,
    /// What stands for the cell's image, if the cell has nothing else. A table that lays out the page omits it.
    image: Option<String>,
    is_header: bool,
    /// The first column that the cell covers.
    column: usize,
}

#[derive(Default)]
struct Grid {
    cells: Vec<Cell>,
    /// For each row and column, the index of the cell that covers it.
    rows: Vec<Vec<Option<usize>>>,
}

impl ElementHandler for Tables {
    fn handle(&self, handlers: &dyn Handlers, table: &Element) -> Option<HandlerResult> {
        let (groups, captions) = if table.tag == "table" {
            (row_groups(table.node), children(table.node).filter(|it| has_tag(it, &["caption"])).collect())
        } else if let Some((rows, others)) = aria::rows(table.node) {
            (vec![rows], others)
        } else {
            return handlers.fallback(table);
        };
        let mut blocks: Vec<_> = captions.iter().map(|it| content(handlers, it, table.context)).collect();
        let grid = self.lay_out(handlers, table, groups)?;
        // A column in which no cell starts has no width, as where `colspan="100"` means all.
        let mut columns: Vec<_> = grid.cells.iter().map(|cell| cell.column).collect();
        columns.sort_unstable();
        columns.dedup();

        if has_role(table.node, &["presentation", "none"]) || grid.is_page_layout(columns.len()) {
            blocks.extend(grid.cells.into_iter().map(|cell| cell.markdown));
        } else {
            blocks.push(self.write(&grid, &columns)?);
        }
        let blocks: Vec<_> = blocks.iter().map(|it| it.trim()).filter(|it| !it.is_empty()).collect();
        Some(format!("\n\n{}\n\n", blocks.join("\n\n")).into())
    }
}

impl Tables {
    /// Whether the page's tables passed the size limit, in which case some were left out.
    pub fn are_too_large(&self) -> bool {
        self.size.load(Ordering::Relaxed) > MAX_SIZE
    }

    /// Counts `bytes` toward the size limit. Returns `None` once the limit is passed.
    fn reserve(&self, bytes: usize) -> Option<()> {
        if self.are_too_large() {
            return None;
        }
        self.size.fetch_add(bytes, Ordering::Relaxed);
        (!self.are_too_large()).then_some(())
    }

    /// Places the cells as a browser does.
    fn lay_out(&self, handlers: &dyn Handlers, table: &Element, groups: Vec<Vec<Node>>) -> Option<Grid> {
        let context = Context { literal: table.context.literal, ..Context::BLOCK };
        let mut grid = Grid::default();
        for rows in groups {
            let first_row = grid.rows.len();
            grid.rows.resize(first_row + rows.len(), Vec::new());
            for (index, row) in rows.iter().enumerate() {
                let rows_left = &mut grid.rows[first_row + index..];
                let mut column = 0;
                for cell in cells(row) {
                    while rows_left[0].get(column).is_some_and(Option::is_some) {
                        column += 1;
                    }
                    let end = column + span(&cell, ["colspan", "aria-colspan"]).clamp(1, MAX_COLSPAN);
                    // A rowspan ends with its group of rows, and 0 means all of them.
                    let height = match span(&cell, ["rowspan", "aria-rowspan"]) {
                        0 => usize::MAX,
                        rows => rows,
                    };
                    for covered in rows_left.iter_mut().take(height) {
                        self.reserve((end - column.min(covered.len())) * size_of::<Option<usize>>())?;
                        covered.resize(covered.len().max(end), None);
                        covered[column..end].fill(Some(grid.cells.len()));
                    }
                    let is_header = has_tag(&cell, &["th"])
                        || has_role(&cell, &["columnheader", "rowheader"])
                        || row.parent().is_some_and(|group| has_tag(&group, &["thead"]));
                    let mut markdown = content(handlers, &cell, context).trim().to_owned();
                    if is_struck_out(&cell) || is_struck_out(row) {
                        markdown = struck_out(&markdown);
                    }
                    let image = if markdown.is_empty() { image_mark(&cell) } else { None };
                    grid.cells.push(Cell { markdown, image, is_header, column });
                    column = end;
                }
            }
        }
        Some(grid)
    }

    /// Writes the grid as Markdown, which has no spans, so a value is repeated in each slot that it covers.
    fn write(&self, grid: &Grid, columns: &[usize]) -> Option<String> {
        let texts: Vec<_> = grid
            .cells
            .iter()
            .map(|cell| on_one_line(cell.image.as_ref().unwrap_or(&cell.markdown)))
            .collect();
        let mut lines = Vec::new();
        if !grid.starts_with_header() {
            lines.push(format!("|{}", "  |".repeat(columns.len())));
        }
        for row in grid.rows.iter().filter(|row| !row.is_empty()) {
            let mut slots: Vec<_> = columns.iter().map(|&it| row.get(it).copied().flatten()).collect();
            // A cell across the whole table is a heading or a note, which is needed once.
            if slots.iter().all(|slot| *slot == slots[0]) {
                slots[1..].fill(None);
            }
            let values: Vec<_> = slots.iter().map(|it| it.map_or("", |cell| &texts[cell])).collect();
            self.reserve(values.iter().fold(0, |size: usize, it| (size + it.len() + 3).min(MAX_SIZE + 1)))?;
            lines.push(format!("| {} |", values.join(" | ")));
        }
        lines.insert(1, format!("|{}", " --- |".repeat(columns.len())));
        Some(lines.join("\n"))
    }
}

impl Grid {
    /// Whether the table only lays out the page, in which case its cells are written one after another.
    fn is_page_layout(&self, width: usize) -> bool {
        let is_article = |cell: &Cell| {
            let has_sections = cell.markdown.lines().any(|it| it.starts_with('#') || it.starts_with("```"));
            cell.markdown.contains('\n') && (has_sections || cell.markdown.len() > ARTICLE_SIZE)
        };
        let has_headers = self.cells.iter().any(|cell| cell.is_header);
        self.cells.iter().all(|cell| cell.markdown.is_empty())
            || (!has_headers && (width == 1 || self.cells.iter().any(is_article)))
    }

    /// Whether the first row is all headers, except perhaps for an empty cell in the corner.
    fn starts_with_header(&self) -> bool {
        let first_row = self.rows.iter().find(|row| !row.is_empty()).into_iter().flatten().flatten();
        let cells = first_row.map(|&index| &self.cells[index]);
        cells.clone().any(|cell| cell.is_header)
            && cells.into_iter().all(|cell| cell.is_header || (cell.column == 0 && cell.markdown.is_empty()))
    }
}

/// The rows of a `<table>`, in the order in which they are shown.
fn row_groups<'a>(table: &Node<'a>) -> Vec<Vec<Node<'a>>> {
    let mut groups: Vec<_> = children(table).filter(|it| has_tag(it, &["thead", "tbody", "tfoot"])).collect();
    groups.sort_by_key(|group| (!has_tag(group, &["thead"]), has_tag(group, &["tfoot"])));
    groups.iter().map(|group| children(group).filter(|it| has_tag(it, &["tr"])).collect()).collect()
}

fn cells<'a>(row: &Node<'a>) -> Vec<Node<'a>> {
    if has_tag(row, &["tr"]) {
        children(row).filter(|it| has_tag(it, &["td", "th"])).collect()
    } else {
        aria::cells(row)
    }
}

/// The Markdown of a cell or a caption. In an ARIA table, a cell can itself be a link or a text node.
fn content(handlers: &dyn Handlers, part: &Node, context: Context) -> String {
    if has_tag(part, &["td", "th", "caption"]) {
        handlers.walk_children_content(part, context)
    } else {
        handlers.handle(part, context).map(|it| it.content).unwrap_or_default()
    }
}

/// Marks a cell's image, such as a tick, so that the cell does not read as empty.
fn image_mark(cell: &Node) -> Option<String> {
    let is_spacer = |it: &Node| {
        let is_one = |name: &&str| it.attr(name).is_some_and(|size| matches!(size.trim(), "1" | "1px"));
        has_tag(it, &["img", "svg"]) && ["width", "height"].iter().any(is_one)
    };
    let mut nodes = walk(cell.clone(), |it| hidden::is_hidden(it) || is_spacer(it)).map(|(node, _)| node);
    let image = nodes.find(|it| has_tag(it, &["img", "svg"]) || has_role(it, &["img"]))?;
    let labels = ["aria-label", "title"].into_iter().filter_map(|name| Some(one_line(&image.attr(name)?)));
    let titles = children(&image).filter(|it| has_tag(it, &["title"])).map(|it| plain_text(it, |_| false));
    Some(match labels.chain(titles).find(|label| !label.is_empty()) {
        Some(label) => format!("[image: {label}]"),
        None => "[image]".to_owned(),
    })
}

/// A cell's column or row span. Browsers read only the leading digits, as in `100%`.
fn span(cell: &Node, attributes: [&str; 2]) -> usize {
    let Some(value) = attributes.iter().find_map(|name| cell.attr(name)) else { return 1 };
    match value.trim_start().split(|it: char| !it.is_ascii_digit()).next() {
        None | Some("") => 1,
        Some(digits) => digits.parse().unwrap_or(usize::MAX),
    }
}

fn on_one_line(markdown: &str) -> String {
    // A table within the cell keeps its rows, without its rule and an empty header.
    let is_rule = |line: &str| {
        line.starts_with("| ") && matches!(line.replace(" --- |", "").replace("  |", "").as_str(), "|")
    };
    let lines = markdown.lines().filter(|line| !is_rule(line)).map(one_line).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join("<br>").replace(r"\|", "|").replace('|', r"\|")
}
