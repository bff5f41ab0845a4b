//! Finds the columns of a PDF's tables from where their text lies, so that an empty cell leaves a tab.

use std::ops::Range;

/// The limit keeps the time and the number of tabs linear in the size of the page.
const MAX_COLUMNS: usize = 64;

/// A stretch of a line between two wide gaps.
#[derive(Clone, Copy)]
pub struct Cell {
    pub start: f64,
    pub end: f64,
}

pub struct Row {
    pub cells: Vec<Cell>,
    /// Whether the row is close enough under the one before to be in the same table.
    pub follows_closely: bool,
}

/// For each row, the number of tabs before each of its cells, and then the number after the last.
pub fn tabs(mut rows: &[Row]) -> Vec<Vec<usize>> {
    let mut tabs = Vec::new();
    while !rows.is_empty() {
        let (columns, height) = first_table(rows);
        let (table, rest) = rows.split_at(height.max(1));
        // A heading that is not right above its values makes a column too many. Positions then prove nothing.
        let is_aligned = table.iter().any(|row| row.cells.len() == columns.len());
        let columns = if is_aligned { columns.as_slice() } else { &[] };
        tabs.extend(table.iter().map(|row| place(&row.cells, columns)));
        rows = rest;
    }
    tabs
}

/// The columns and the number of rows of the table that `rows` start with. A column is what its cells cover together.
fn first_table(rows: &[Row]) -> (Vec<Cell>, usize) {
    let (mut columns, mut was_prose) = (Vec::new(), false);
    for (number, row) in rows.iter().enumerate() {
        let is_prose = matches!(&row.cells[..], [cell] if overlapped(cell, &columns).len() != 1);
        let belongs = (number == 0 || row.follows_closely)
            && match row.cells.len() {
                // One line across the columns may be a heading within the table.
                0 | 1 => number > 0 && !(is_prose && was_prose),
                _ => add_row(&mut columns, &row.cells),
            };
        if !belongs {
            return (columns, number);
        }
        was_prose = is_prose;
    }
    (columns, rows.len())
}

/// Widens and adds columns to hold a row. Returns false, and changes nothing, if the row does not fit them.
fn add_row(columns: &mut Vec<Cell>, cells: &[Cell]) -> bool {
    let places: Vec<_> = cells.iter().map(|cell| overlapped(cell, columns)).collect();
    let fits = cells.windows(2).all(|pair| pair[0].end <= pair[1].start)
        && places.windows(2).all(|pair| pair[0].is_empty() || pair[0].start < pair[1].start)
        && columns.len() + places.iter().filter(|it| it.is_empty()).count() <= MAX_COLUMNS;
    if !fits {
        return false;
    }
    // Going backward keeps the indexes true while columns are inserted.
    for (cell, place) in cells.iter().zip(places).rev() {
        if place.is_empty() {
            columns.insert(place.start, *cell);
        } else if place.len() == 1
            && let Some(column) = columns.get_mut(place.start)
        {
            (column.start, column.end) = (column.start.min(cell.start), column.end.max(cell.end));
        }
    }
    true
}

/// The tabs of one row. Without columns, there is one between each two cells.
fn place(cells: &[Cell], columns: &[Cell]) -> Vec<usize> {
    if matches!(cells, [cell] if overlapped(cell, columns).len() != 1) {
        return vec![0, 0];
    }
    let (mut tabs, mut column) = (Vec::new(), 0);
    for cell in cells {
        let count = overlapped(cell, columns).start.saturating_sub(column).max(usize::from(!tabs.is_empty()));
        tabs.push(count);
        column += count;
    }
    tabs.push(columns.len().saturating_sub(column + 1));
    tabs
}

/// The indexes of the columns that a cell overlaps. An empty range starts where a column for the cell would go.
fn overlapped(cell: &Cell, columns: &[Cell]) -> Range<usize> {
    columns.partition_point(|it| it.end <= cell.start)..columns.partition_point(|it| it.start < cell.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Aligns a page drawn in characters, where each word is a cell. The result has `|` for a tab.
    fn aligned(page: &[&str]) -> Vec<String> {
        let row = |line: &&str| {
            let (mut cells, mut start) = (Vec::new(), 0.0);
            for word in line.split(' ') {
                let end = start + word.len() as f64;
                if !word.is_empty() {
                    cells.push(Cell { start, end });
                }
                start = end + 1.0;
            }
            Row { cells, follows_closely: !line.is_empty() }
        };
        let write = |(line, tabs): (&&str, Vec<usize>)| {
            line.split_whitespace().zip(tabs).map(|(word, count)| "|".repeat(count) + word).collect()
        };
        page.iter().zip(tabs(&Vec::from_iter(page.iter().map(row)))).map(write).collect()
    }

    #[test]
    fn each_value_of_a_pdf_stays_under_its_column() {
        let cases: &[(&[&str], &str)] = &[
            (
                &["Item Debit Credit", "Rent   500", "Back          500"],
                "Item|Debit|Credit Rent|500 Back||500",
            ),
            (
                &["     Debit Credit", "Back          500", "Both   500    500"],
                "|Debit|Credit Back||500 Both|500|500",
            ),
            (&["Item 2023    2024", "Tea       50      60"], "Item|2023|2024 Tea|50|60"),
            (&["    SKU    Qty", "A1      2", "B2      1"], "SKU|Qty A1|2 B2|1"),
            (
                &["Item Debit    Credit", "Rent       50", "Both       50        60"],
                "Item|Debit|Credit Rent|50 Both|50|60",
            ),
            (&["Item Debit    Credit", "Rent       50"], "Item|Debit|Credit Rent|50"),
            (&["    Name     Town", "Al       Ayr", "Bo       Rye"], "Name|Town Al|Ayr Bo|Rye"),
            (
                &["Item In Out", "Second-half", "Tea      5", "         9"],
                "Item|In|Out Second-half Tea||5 ||9",
            ),
            (
                &["Item In Out", "A-long-one", "and-its-end", "Tea      5"],
                "Item|In|Out A-long-one and-its-end Tea|5",
            ),
            (&["Item In Out", "", "Tea      5"], "Item|In|Out  Tea|5"),
            (&["Item Payments", "Item In  Out", "Tea       5"], "Item|Payments Item|In|Out Tea||5"),
        ];
        for (page, expected) in cases {
            assert_eq!(aligned(page).join(" "), *expected, "{page:#?}");
        }
    }

    #[test]
    fn a_row_gets_a_bounded_number_of_tabs() {
        let row = |start: f64| {
            let cells = [start, start + 1.0].map(|start| Cell { start, end: start + 0.5 });
            Row { cells: cells.to_vec(), follows_closely: true }
        };
        let starts = (0..10_000).map(|it| f64::from(2 * it)).chain([f64::NAN, f64::INFINITY, 0.0]);
        let tabs = tabs(&Vec::from_iter(starts.map(row)));
        assert!(tabs.len() == 10_003 && tabs.iter().all(|it| it.iter().sum::<usize>() < MAX_COLUMNS));
    }
}
