//! `toolcell guard`: passes a model's output from standard input through the stream guard.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::{Decoder, UTF_8};
use serde::Serialize;
use serde_json::value::RawValue;
use toolcell::{Error, ErrorKind, GuardOptions, GuardStream, Scope, StreamEvent};
use toolcell_server::internal::Model;

use crate::args::guard::{Guard, Mode};
use crate::support::input::read_arguments;
use crate::support::output::{log_diagnostics, print};

const READ_SIZE: usize = 64 << 10;

#[derive(Default, Serialize)]
struct Outcome {
    content: String,
    reasoning: String,
    calls: Vec<ReleasedCall>,
    hint: Option<String>,
    stop: Option<String>,
    /// The id, name and arguments of each call that has started and not ended, by index.
    #[serde(skip)]
    open: BTreeMap<u32, (Option<String>, String, String)>,
}

#[derive(Serialize)]
struct ReleasedCall {
    id: Option<String>,
    name: String,
    arguments: Box<RawValue>,
}

/// Decodes standard input as UTF-8, and hands it out a chunk at a time.
struct StdinChunks {
    decoder: Decoder,
    text: String,
    /// How many bytes of `text` have been handed out.
    consumed: usize,
    has_ended: bool,
}

pub async fn run(scope: &Scope, arguments: &Guard, user: Option<&str>) -> Result<()> {
    let mut options = options(arguments)?;
    if let Some(user) = user {
        options = options.user(user);
    }
    let catalog = scope.catalog().await;
    log_diagnostics(&catalog);
    let mut stream = catalog.guard(options).await?;
    let mut chunks = StdinChunks::new();
    let mut outcome = Outcome::default();
    loop {
        let chunk = chunks.next(arguments.chunk.map(usize::from))?;
        let deltas = if chunk.is_empty() {
            finish(&mut stream, arguments.cut_off).await
        } else {
            stream.feed_text(chunk).await
        }?;
        let is_last = chunk.is_empty() || matches!(deltas.last(), Some(StreamEvent::Stop(_)));
        for delta in deltas {
            if arguments.events { print(delta.to_json()) } else { outcome.take(delta) }?;
        }
        if is_last {
            break;
        }
    }
    if !arguments.events {
        print(serde_json::to_string(&outcome)?)?;
    }
    Ok(())
}

async fn finish(stream: &mut GuardStream, was_cut_off: bool) -> toolcell::Result<Vec<StreamEvent>> {
    let mut deltas = if was_cut_off { stream.feed(vec![StreamEvent::CutOff]).await? } else { Vec::new() };
    deltas.extend(stream.finish().await?);
    Ok(deltas)
}

fn options(arguments: &Guard) -> Result<GuardOptions> {
    let options =
        options_with_tools(&arguments.tools).with_context(|| arguments.tools.display().to_string())?;
    let cwd = arguments.cwd.as_deref().map(std::path::absolute).transpose().context("--cwd is not usable")?;
    let mut model = Model { format: Some(arguments.format.clone()), ..Model::default() };
    model
        .choose_format(arguments.model.as_deref().unwrap_or_default())
        .map_err(|why| Error::new(ErrorKind::InvalidArguments, why).with_field("/format", "is unknown"))?;
    // With a fixed seed, the same input gives the same ids.
    let mut options = options.format(&model.format.unwrap_or_default()).set("seed", 0);
    options = options.set("mode", if arguments.mode == Mode::Stream { "stream" } else { "hold" });
    options = options.set("in_reasoning", arguments.in_reasoning);
    if let Some(cwd) = cwd {
        options = options.set("cwd", cwd.to_string_lossy());
    }
    for (key, value) in &arguments.set {
        options = options.set(key, value.clone());
    }
    for name in &arguments.detector {
        options = options.then(name);
    }
    Ok(options)
}

/// Reads the tools from a file, which may be a pipe.
fn options_with_tools(path: &Path) -> toolcell::Result<GuardOptions> {
    GuardOptions::new().tools_in(&read_arguments("it", File::open(path))?)
}

impl Outcome {
    fn take(&mut self, delta: StreamEvent) -> Result<()> {
        match delta {
            StreamEvent::Content(text) => self.content.push_str(&text),
            StreamEvent::Reasoning(text) => self.reasoning.push_str(&text),
            StreamEvent::CallStart { index, id, name } => {
                self.open.insert(index, (id, name, String::new()));
            }
            StreamEvent::CallArgs { index, fragment } => {
                self.open.entry(index).and_modify(|(.., text)| text.push_str(&fragment));
            }
            StreamEvent::CallEnd { index } => {
                if let Some((id, name, text)) = self.open.remove(&index) {
                    let arguments = RawValue::from_string(text)
                        .context("a detector released arguments that are not JSON")?;
                    self.calls.push(ReleasedCall { id, name, arguments });
                }
            }
            StreamEvent::Hint(hint) => self.hint = Some(hint),
            StreamEvent::Stop(reason) => self.stop = Some(reason),
            _ => {}
        }
        Ok(())
    }
}

impl StdinChunks {
    fn new() -> Self {
        Self {
            decoder: UTF_8.new_decoder_with_bom_removal(),
            text: String::new(),
            consumed: 0,
            has_ended: false,
        }
    }

    /// Returns the next `size` bytes, rounded up to whole characters, or else what has arrived. Empty at the end.
    fn next(&mut self, size: Option<usize>) -> Result<&str> {
        while self.text.len() - self.consumed < size.unwrap_or(1) && !self.has_ended {
            self.read()?;
        }
        let rest = &self.text[self.consumed..];
        let chunk = &rest[..rest.ceil_char_boundary(size.unwrap_or(rest.len()))];
        self.consumed += chunk.len();
        Ok(chunk)
    }

    fn read(&mut self) -> Result<()> {
        self.text.drain(..std::mem::take(&mut self.consumed));
        let mut block = [0; READ_SIZE];
        let length = io::stdin().read(&mut block).context("standard input cannot be read")?;
        self.has_ended = length == 0;
        self.text.reserve(self.decoder.max_utf8_buffer_length(length).expect("a block is small"));
        let (_, _, is_malformed) =
            self.decoder.decode_to_string(&block[..length], &mut self.text, self.has_ended);
        // A model's output may be cut inside its last character, which then becomes U+FFFD.
        ensure!(!is_malformed || self.has_ended, "standard input is not UTF-8 text. Convert it to UTF-8.");
        Ok(())
    }
}
