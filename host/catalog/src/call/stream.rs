//! A model's response on its way through a chain of detectors.

mod chain;
mod event;
mod options;
mod pass_through;
mod pipeline;
mod usage;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value};

pub use self::chain::STREAM_GUARD;
pub use self::event::{Rejection, StreamEvent};
pub use self::options::{GuardOptions, GuardOptionsExt};
use self::pipeline::Pipeline;
use self::usage::StreamUsage;
pub(crate) use self::usage::Streams;
pub use self::usage::{StreamLimits, StreamStats};
use crate::call::{Catalog, CatalogExt};
use crate::capacity::workers::{StopPolicy, Workers};
use crate::model::{Error, ErrorKind, Limits, Result, ScopeId, Usage};

/// The limit on bytes of text that wait for the first detector. It bounds how late that detector can notice
/// a problem in text that it said it could wait for, or would pass through.
const MAX_BUFFERED: usize = 256;

/// A plugin of the `detector` world, under a name and with settings.
#[async_trait]
pub trait Detector: Send + Sync {
    /// The plugin's name.
    fn name(&self) -> &str;

    /// Whether the detector ships with the host, as opposed to being installed by an operator.
    fn is_bundled(&self) -> bool {
        false
    }

    /// Returns the model formats that the detector parses.
    async fn formats(&self) -> Result<&[String]>;

    /// Starts on a new response, with an instance that serves only that response.
    async fn open(
        &self,
        scope: &ScopeId,
        options: &GuardOptions,
        ceilings: &Limits,
    ) -> Result<Box<dyn DetectorStream>>;
}

/// One detector's state for one response. After an error, or a step that was dropped, it must not be used again.
#[async_trait]
pub trait DetectorStream: Send {
    /// Feeds the detector, and returns the events that it releases.
    async fn step(&mut self, input: DetectorInput<'_>) -> Result<Vec<StreamEvent>>;

    /// Whether the detector has said that such text releases nothing, so that the text may be fed to it later.
    fn can_wait_for(&self, _text: &str) -> bool {
        false
    }

    /// Returns the fuel that the detector has used, and the bytes of memory that it holds.
    fn usage(&self) -> (u64, u64);

    /// Releases the detector's instance, and returns its counters.
    async fn close(self: Box<Self>) -> Result<Value>;
}

/// What a [`DetectorStream`] takes in one step.
pub enum DetectorInput<'a> {
    /// A chunk of unparsed text.
    Text(&'a str),
    /// Events that another parser has produced.
    Events(Vec<StreamEvent>),
    /// The response has ended.
    End,
}

/// One response of a model, on its way through the stream guard and any further detectors.
///
/// [`Scope::guard`](crate::Scope::guard) opens a stream. The stream keeps the code that it was opened with, even
/// after a reload. After an error it releases nothing more, not even a call that it was holding back.
pub struct GuardStream {
    pipeline: Pipeline,
    workers: Arc<Workers>,
    accounting: StreamUsage,
    counters: Map<String, Value>,
    state: State,
}

enum State {
    Open,
    /// A step is in progress. If the next step finds this state, the previous one was dropped halfway.
    Running,
    Ended,
    Failed(Error),
}

impl GuardStream {
    pub(crate) async fn open(catalog: &Catalog, options: GuardOptions) -> Result<Self> {
        let owned = catalog.clone();
        let opening = async move { Self::open_detectors(&owned, options).await };
        drive(catalog.workers(), catalog.scope(), opening).await
    }

    async fn open_detectors(catalog: &Catalog, options: GuardOptions) -> Result<Self> {
        let (dispatcher, mut options) = (catalog.dispatcher(), options.checked()?);
        let detectors = chain::choose(catalog, &options).await?;
        let accounting = dispatcher.streams.admit(catalog.scope(), detectors.len())?;
        let mut chain = Vec::new();
        for detector in detectors {
            chain.push((
                detector.name().into(),
                detector.open(catalog.scope(), &options, &dispatcher.ceilings).await?,
            ));
            // Only the first detector parses the model's format.
            options = options.set("format", Value::Null);
        }
        let pipeline = Pipeline { detectors: chain, ..Pipeline::default() };
        let workers = dispatcher.workers.clone();
        let mut stream = Self { pipeline, workers, accounting, counters: Map::new(), state: State::Open };
        stream.charge().map(|()| stream)
    }

    /// Takes a chunk of the model's raw text, and returns the events that can be released.
    pub async fn feed_text(&mut self, text: &str) -> Result<Vec<StreamEvent>> {
        self.step(DetectorInput::Text(text)).await
    }

    /// Takes events, such as the calls that a model server has parsed, and returns the events that can be released.
    pub async fn feed(&mut self, events: Vec<StreamEvent>) -> Result<Vec<StreamEvent>> {
        self.step(DetectorInput::Events(events)).await
    }

    /// Ends the response, and returns the events that were held back. After this or a stop, the stream returns no more.
    pub async fn finish(&mut self) -> Result<Vec<StreamEvent>> {
        self.step(DetectorInput::End).await
    }

    /// Each detector's counters under its name, once the stream has ended.
    pub fn counters(&self) -> &Map<String, Value> {
        &self.counters
    }

    /// What the detectors have used so far.
    pub fn usage(&self) -> Usage {
        self.accounting.usage()
    }

    async fn step(&mut self, input: DetectorInput<'_>) -> Result<Vec<StreamEvent>> {
        match &self.state {
            State::Open => self.state = State::Running,
            State::Running => {
                let why = "the stream was cancelled in the middle of a chunk";
                return Err(self.fail(Error::new(ErrorKind::Cancelled, why)));
            }
            State::Ended => return Ok(Vec::new()),
            State::Failed(error) => return Err(error.clone()),
        }
        self.accounting.count_input(&input).map_err(|error| self.fail(error))?;
        let next = match input {
            DetectorInput::Text(text) => {
                let Pipeline { detectors, text: buffered, pass_through } = &mut self.pipeline;
                let unseen = buffered.len();
                buffered.push_str(text);
                if buffered.len() <= MAX_BUFFERED {
                    if detectors[0].1.can_wait_for(text) {
                        self.state = State::Open;
                        return Ok(Vec::new());
                    }
                    // A further detector must see the text before the client does.
                    if detectors.len() == 1
                        && let Some(event) = pass_through.pass(text, unseen)
                    {
                        let deltas = vec![event];
                        self.accounting.count_output(&deltas).map_err(|error| self.fail(error))?;
                        self.state = State::Open;
                        return Ok(deltas);
                    }
                }
                None
            }
            DetectorInput::Events(events) => Some(DetectorInput::Events(events)),
            DetectorInput::End => Some(DetectorInput::End),
        };
        self.run(next).await.map_err(|error| self.fail(error))
    }

    async fn run(&mut self, next: Option<DetectorInput<'static>>) -> Result<Vec<StreamEvent>> {
        let mut pipeline = std::mem::take(&mut self.pipeline);
        let running = async move { pipeline.run(next).await.map(|outcome| (pipeline, outcome)) };
        let (events, is_last);
        (self.pipeline, (events, is_last)) = drive(&self.workers, self.accounting.scope(), running).await?;
        self.charge()?;
        if is_last {
            Box::pin(self.close()).await?;
        }
        let deltas = event::deltas(events);
        self.accounting.count_output(&deltas)?;
        self.state = if is_last { State::Ended } else { State::Open };
        Ok(deltas)
    }

    fn charge(&mut self) -> Result<()> {
        self.accounting.charge(self.pipeline.detectors.iter().map(|(_, detector)| detector.usage()))
    }

    async fn close(&mut self) -> Result<()> {
        for (name, detector) in std::mem::take(&mut self.pipeline.detectors) {
            self.counters
                .insert(name.into(), drive(&self.workers, self.accounting.scope(), detector.close()).await?);
        }
        self.accounting.release_shares();
        Ok(())
    }

    fn fail(&mut self, error: Error) -> Error {
        self.pipeline = Pipeline::default();
        self.accounting.fail(&error);
        self.state = State::Failed(error.clone());
        error
    }
}

async fn drive<T: Send + 'static>(
    workers: &Arc<Workers>,
    scope: &ScopeId,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let outcome = workers.drive(scope.tenant(), StopPolicy::default(), Box::pin(work)).await;
    outcome.unwrap_or_else(|| Err(Error::new(ErrorKind::Internal, "the host failed the stream; see its log")))
}

impl fmt::Debug for GuardStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.pipeline.detectors.iter().map(|(name, _)| name));
        f.debug_tuple("GuardStream").field(&names).finish()
    }
}
