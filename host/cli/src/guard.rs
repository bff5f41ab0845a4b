//! `toolcell guard`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::value::RawValue;
use toolcell::{Error, ErrorKind, GuardOptions, GuardStream, Scope, StreamEvent};
use toolcell_server::internal::Model;

use crate::args::guard::{Guard, Mode};
use crate::commands::{log_diagnostics, read_arguments};
use crate::output::print;

const BLOCK: usize = 64 << 10;

#[derive(Default, Serialize)]
struct Outcome {
    content: String,
    reasoning: String,
    calls: Vec<Released>,
    hint: Option<String>,
    stop: Option<String>,
    /// The id, the name and the arguments of those that have not passed yet.
    #[serde(skip)]
    open: BTreeMap<u32, (Option<String>, String, String)>,
}

#[derive(Serialize)]
struct Released {
    id: Option<String>,
    name: String,
    arguments: Box<RawValue>,
}

/// Standard input as text, a piece at a time.
#[derive(Default)]
struct Chunks {
    text: String,
    at: usize,
    /// The start of a character.
    partial: Vec<u8>,
    has_begun: bool,
    has_ended: bool,
}

pub async fn run(scope: &Scope, arguments: Guard) -> Result<()> {
    let (options, catalog) = (options(&arguments)?, scope.catalog().await);
    log_diagnostics(&catalog);
    let mut stream = catalog.guard(options).await?;
    let (mut chunks, mut outcome) = (Chunks::default(), Outcome::default());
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

pub fn is_unknown_format(error: &Error) -> bool {
    error.fields().iter().any(|field| field.pointer == "/format")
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
    options = cwd.iter().fold(options, |options, cwd| options.set("cwd", cwd.to_string_lossy()));
    options = arguments.set.iter().fold(options, |options, (key, value)| options.set(key, value.clone()));
    Ok(arguments.detector.iter().fold(options, |options, name| options.then(name)))
}

/// The file may be a pipe.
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
                    self.calls.push(Released { id, name, arguments });
                }
            }
            StreamEvent::Hint(hint) => self.hint = Some(hint),
            StreamEvent::Stop(reason) => self.stop = Some(reason),
            _ => {}
        }
        Ok(())
    }
}

impl Chunks {
    /// Empty at the end. Without a size, it gives what has arrived.
    fn next(&mut self, size: Option<usize>) -> Result<&str> {
        while self.text.len() - self.at < size.unwrap_or(1) && !self.has_ended {
            self.read()?;
        }
        let rest = &self.text[self.at..];
        let chunk = &rest[..rest.ceil_char_boundary(size.unwrap_or(rest.len()))];
        self.at += chunk.len();
        Ok(chunk)
    }

    fn read(&mut self) -> Result<()> {
        self.text.drain(..std::mem::take(&mut self.at));
        let mut block = [0; BLOCK];
        let length = io::stdin().read(&mut block).context("standard input cannot be read")?;
        self.partial.extend_from_slice(&block[..length]);
        // A model's output may well be cut inside a character.
        self.has_ended = length == 0;
        let whole = match str::from_utf8(&self.partial) {
            Ok(text) => text.len(),
            Err(error) if error.error_len().is_none() => {
                if self.has_ended {
                    self.partial.len()
                } else {
                    error.valid_up_to()
                }
            }
            Err(_) => bail!("standard input is not UTF-8 text. Convert it to UTF-8."),
        };
        let text = String::from_utf8_lossy(&self.partial[..whole]);
        self.text.push_str(if self.has_begun { &text } else { text.trim_start_matches('\u{feff}') });
        self.has_begun |= whole > 0;
        self.partial.drain(..whole);
        Ok(())
    }
}
