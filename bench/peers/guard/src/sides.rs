//! The parsers under comparison. Each reads whole responses, and the arguments that it finds are checked.

use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};
use dynamo_parsers_v2::{UnifiedParserEvent, UnifiedParserInit, UnifiedParserOutput};
use serde_json::{Value, json};
use stream_guard::{Event, Guard};
use tool_parser::{ParserFactory, ToolParser};
use toolcell::{GuardOptions, Scope, StreamEvent};

use crate::work::{TOOL, Work, schema};

/// The time limit for one response. A peer that rereads its buffer for each chunk needs hours for a megabyte.
const TIMEOUT: Duration = Duration::from_millis(500);

/// The number of chunks that a side has read of a response.
pub type Read = Result<usize>;

fn tools() -> Value {
    json!([{"type": "function", "function": {"name": TOOL, "parameters": schema()}}])
}

/// Reads a response through the guard's public API, with nothing switched off.
pub async fn guard(
    scope: &Scope,
    format: &str,
    mode: &str,
    chunks: &[String],
    mut take: impl FnMut(StreamEvent),
) -> Result<()> {
    let mut stream = scope.guard(GuardOptions::new().format(format).tools(tools()).set("mode", mode)).await?;
    for chunk in chunks {
        stream.feed_text(chunk).await?.into_iter().for_each(&mut take);
    }
    stream.finish().await?.into_iter().for_each(take);
    Ok(())
}

pub async fn sandboxed(scope: &Scope, work: &Work, mode: &str) -> Read {
    let mut arguments = String::new();
    let take = |event| {
        if let StreamEvent::CallArgs { fragment, .. } = event {
            arguments.push_str(&fragment);
        }
    };
    guard(scope, work.format.name, mode, &work.chunks, take).await?;
    work.check("the guard", &arguments).map(|()| work.chunks.len())
}

pub fn native(work: &Work) -> Read {
    let options = json!({"format": work.format.name, "tools": tools()}).to_string();
    let (mut guard, mut arguments) = (Guard::open(&options).map_err(Error::msg)?, String::new());
    let mut take = |event| {
        if let Event::CallArgs(fragment) = event {
            arguments.push_str(&fragment.text);
        }
    };
    work.chunks.iter().for_each(|chunk| guard.feed_text(chunk).into_iter().for_each(&mut take));
    guard.finish().into_iter().for_each(take);
    work.check("the native guard", &arguments).map(|()| work.chunks.len())
}

/// The `tool-parser` parser. It is made once, since its constructors compile regular expressions.
pub struct ToolParserSide(Box<dyn ToolParser>);

impl ToolParserSide {
    pub fn new(name: &str) -> Result<Self> {
        ParserFactory::new().registry().create_parser(name).map(Self).context("tool-parser lacks the format")
    }

    pub async fn read(&mut self, work: &Work) -> Read {
        let tools: Vec<openai_protocol::common::Tool> = serde_json::from_value(tools())?;
        let (began, mut arguments) = (Instant::now(), String::new());
        self.0.reset();
        for (read, chunk) in work.chunks.iter().enumerate() {
            if gives_up(read, began) {
                return Ok(read);
            }
            arguments.extend(
                self.0.parse_incremental(chunk, &tools).await?.calls.into_iter().map(|it| it.parameters),
            );
        }
        arguments.extend(self.0.get_unstreamed_tool_args().into_iter().flatten().map(|it| it.parameters));
        work.check("tool-parser", &arguments).map(|()| work.chunks.len())
    }
}

pub fn dynamo(work: &Work, family: &str) -> Read {
    let tool =
        dynamo_parsers_v2::Tool { name: TOOL.into(), description: None, parameters: schema(), strict: None };
    let mut parser = dynamo_parsers_v2::create_unified_parser_for_family(family, &[tool])?;
    parser.initialize_request(UnifiedParserInit::default())?;
    let (began, mut output, mut arguments) = (Instant::now(), UnifiedParserOutput::default(), String::new());
    let mut take = |event| {
        if let UnifiedParserEvent::ToolCall(delta) = event {
            arguments.push_str(&delta.arguments);
        }
    };
    for (read, chunk) in work.chunks.iter().enumerate() {
        if gives_up(read, began) {
            return Ok(read);
        }
        parser.parse_into(chunk, &mut output)?;
        output.events.drain(..).for_each(&mut take);
    }
    parser.finish()?.events.into_iter().for_each(take);
    work.check("dynamo-parsers-v2", &arguments).map(|()| work.chunks.len())
}

/// A slow side gives up only past 16 KB, so that every side's answers are checked up to there.
fn gives_up(chunks: usize, began: Instant) -> bool {
    chunks > 5000 && chunks.is_multiple_of(256) && began.elapsed() > TIMEOUT
}
