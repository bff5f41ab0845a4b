//! Draws how far each row is from its target.

use crate::compare::row::Row;

const WIDTH: f64 = 900.0;
const LINE: f64 = 22.0;
const TOP: f64 = 40.0;
/// The position of a row that is just on target. The next constant is how far a factor of two moves a row.
const TARGET: f64 = 600.0;
const OCTAVE: f64 = 56.0;

pub fn of(rows: &[Row]) -> String {
    let rows = Vec::from_iter(rows.iter().filter(|row| row.margin(1.0).is_some()));
    let (height, x) =
        (TOP + LINE * rows.len() as f64, |margin: f64| TARGET + OCTAVE * margin.log2().clamp(-2.0, 3.5));
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n"
    );
    for (margin, label) in [
        (0.25, "4x short"),
        (0.5, "2x short"),
        (1.0, "target"),
        (2.0, "2x past"),
        (4.0, "4x past"),
        (8.0, "8x past"),
    ] {
        let (x, colour) = (x(margin), if margin == 1.0 { "#222" } else { "#ddd" });
        svg += &format!(
            "<path d='M{x} 24V{height}' stroke='{colour}'/><text x='{x}' y='16' text-anchor='middle'>{label}</text>\n"
        );
    }
    for (line, row) in rows.into_iter().enumerate() {
        let (y, (low, high)) = (TOP + LINE * line as f64, row.ratios.middle_80_percent());
        let [low, median, high] = [low, row.ratios.median(), high].map(|it| x(row.margin(it).unwrap_or(1.0)));
        let (colour, base) = (if median >= TARGET { "#1a7f37" } else { "#cf222e" }, y + 4.0);
        svg += &format!(
            "<text x='8' y='{base}'>{} <tspan fill='#666'>beside {}</tspan></text>\
             <path d='M{low:.0} {y}H{high:.0}' stroke='{colour}' stroke-width='3' opacity='0.4'/>\
             <circle cx='{median:.0}' cy='{y}' r='4' fill='{colour}'/>\
             <text x='{}' y='{base}' text-anchor='end' fill='{colour}'>{}</text>\n",
            row.work,
            row.beside,
            WIDTH - 8.0,
            row.verdict(),
        );
    }
    svg + "</svg>\n"
}
