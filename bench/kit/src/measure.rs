//! Times several implementations ("sides") in turns, so that noise on the machine affects them all alike.

use std::time::{Duration, Instant};

use anyhow::Result;

const BATCH_MICROS: f64 = 20_000.0;

/// A function that makes the given number of calls, and checks each answer.
pub type Batch<'a> = &'a mut dyn FnMut(u32) -> Result<()>;

/// One figure for each round.
#[derive(Clone, Default)]
pub struct Samples(Vec<f64>);

/// Returns the microseconds that a call took on each side.
pub fn interleaved<const N: usize>(rounds: usize, mut sides: [Batch; N]) -> Result<[Samples; N]> {
    let mut sizes = [1; N];
    for (side, calls) in sides.iter_mut().zip(&mut sizes) {
        // This warms the side up too.
        side(1)?;
        while micros(side, *calls)? < BATCH_MICROS {
            *calls *= 2;
        }
    }
    let mut sizes = sizes.into_iter();
    let mut timed = sides.map(|mut side| {
        let calls = sizes.next().unwrap_or(1);
        move || Ok(micros(&mut side, calls)? / f64::from(calls))
    });
    Ok(in_turns(rounds, timed.each_mut().map(|side| side as _))?.map(Samples))
}

/// Each side takes its own figures, once in a round.
pub fn in_turns<const N: usize, T>(
    rounds: usize,
    sides: [&mut dyn FnMut() -> Result<T>; N],
) -> Result<[Vec<T>; N]> {
    let mut figures = std::array::from_fn(|_| Vec::new());
    for round in 0..rounds {
        for turn in (0..N).map(|turn| (turn + round) % N) {
            figures[turn].push(sides[turn]()?);
        }
    }
    Ok(figures)
}

/// Keeps one side busy for this long.
pub fn repeat(mut side: Batch, time: Duration) -> Result<()> {
    let (start, mut calls) = (Instant::now(), 1);
    while start.elapsed() < time {
        if micros(&mut side, calls)? < BATCH_MICROS {
            calls *= 2;
        }
    }
    Ok(())
}

fn micros(side: &mut Batch, calls: u32) -> Result<f64> {
    let start = Instant::now();
    side(calls)?;
    Ok(start.elapsed().as_secs_f64() * 1e6)
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(figures: I) -> Self {
        Self(Vec::from_iter(figures))
    }
}

impl Samples {
    pub fn divided_by(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(own, other)| own / other).collect())
    }

    /// Divides each figure by `count`.
    pub fn per(&self, count: f64) -> Self {
        self.0.iter().map(|figure| figure / count).collect()
    }

    pub fn less(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(own, other)| own - other).collect())
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub fn middle_80_percent(&self) -> (f64, f64) {
        (self.percentile(10), self.percentile(90))
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() - 1) * percent / 100]
    }
}
