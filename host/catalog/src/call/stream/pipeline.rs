//! Passes one chunk through a stream's detectors in turn.

use super::pass_through::PassThrough;
use super::{DetectorInput, DetectorStream, StreamEvent};
use crate::model::Result;

/// A stream's detectors, with the text that the first has yet to see. The pipeline moves to a worker for a long chunk.
#[derive(Default)]
pub(super) struct Pipeline {
    /// The detectors with their names. The list is never empty while the stream is open.
    pub detectors: Vec<(Box<str>, Box<dyn DetectorStream>)>,
    pub text: String,
    pub pass_through: PassThrough,
}

impl Pipeline {
    /// Feeds the buffered text, and then `next`. Returns the last detector's events, and whether they end the stream.
    pub async fn run(&mut self, next: Option<DetectorInput<'_>>) -> Result<(Vec<StreamEvent>, bool)> {
        let is_end = matches!(next, Some(DetectorInput::End));
        let (_, first) = &mut self.detectors[0];
        let mut events = Vec::new();
        if !self.text.is_empty() || next.is_none() {
            events = first.step(DetectorInput::Text(&self.text)).await?;
            self.pass_through.drop_passed(&mut events);
            self.text.clear();
            self.text.shrink_to(16 << 10);
        }
        if let Some(next) = next {
            events.extend(first.step(next).await?);
        }
        self.pass_through.take_advice(&mut events);
        let mut is_last = is_end || events.iter().any(StreamEvent::is_stop);
        for (_, detector) in &mut self.detectors[1..] {
            if !events.is_empty() {
                events = detector.step(DetectorInput::Events(events)).await?;
            }
            if is_last {
                events.extend(detector.step(DetectorInput::End).await?);
            }
            self.pass_through.take_advice(&mut events);
            is_last |= events.iter().any(StreamEvent::is_stop);
        }
        Ok((events, is_last))
    }
}
