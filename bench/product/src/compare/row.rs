//! One comparison, as a row of the table.

use std::fmt;

use bench_kit::measure::Samples;

pub const HEADING: &str = "\
| Work | Beside | Toolcell | The other | Ratio (middle 80% of rounds) | Target |
|---|---|---|---|---|---|";

pub struct Row {
    pub work: String,
    pub beside: String,
    /// Toolcell's median, and the other side's.
    figures: [String; 2],
    pub ratios: Samples,
    /// Whether a ratio is the other's cost over Toolcell's, so that more is better.
    is_lead: bool,
    target: Option<f64>,
}

impl Row {
    /// A row that shows how many times less Toolcell needs than the other side.
    pub fn lead(work: &str, beside: &str, unit: &str, [own, other]: [&Samples; 2]) -> Self {
        let figures = [own, other].map(|side| format!("{} {unit}", rounded(side.median())));
        let (work, beside) = (work.to_owned(), beside.to_owned());
        Self { work, beside, figures, ratios: other.divided_by(own), is_lead: true, target: None }
    }

    /// A row that shows how many times more Toolcell needs than the other side.
    pub fn cost(work: &str, beside: &str, unit: &str, sides @ [own, other]: [&Samples; 2]) -> Self {
        Self { ratios: own.divided_by(other), is_lead: false, ..Self::lead(work, beside, unit, sides) }
    }

    pub fn aiming_at(self, target: impl Into<Option<f64>>) -> Self {
        Self { target: target.into(), ..self }
    }

    /// A ratio relative to the row's target: 1 is on target, and more is better.
    pub fn margin(&self, ratio: f64) -> Option<f64> {
        self.target.map(|target| if self.is_lead { ratio / target } else { target / ratio })
    }

    pub fn verdict(&self) -> String {
        format!("{}x {}", rounded(self.ratios.median()), if self.is_lead { "lead" } else { "cost" })
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { work, beside, figures: [own, other], .. }, (low, high)) =
            (self, self.ratios.middle_80_percent());
        write!(
            f,
            "| {work} | {beside} | {own} | {other} | {} ({} to {}) |",
            self.verdict(),
            rounded(low),
            rounded(high)
        )?;
        match self.target.zip(self.margin(self.ratios.median())) {
            Some((target, 1.0..)) => write!(f, " {target}x, met |"),
            Some((target, _)) => write!(f, " {target}x, **missed** |"),
            None => write!(f, " |"),
        }
    }
}

/// Rounds a figure to three digits.
fn rounded(figure: f64) -> String {
    let decimals = [10.0, 100.0].iter().filter(|bound| figure < **bound).count();
    format!("{figure:.decimals$}")
}
