//! gpt-oss. Its output is a series of messages, and begins inside the header of the first.

use crate::scan::{Format, Input, TextKind};

const START: &str = "<|start|>";
const CHANNEL: &str = "<|channel|>";
const CONSTRAIN: &str = "<|constrain|>";
const MESSAGE: &str = "<|message|>";
const OPENERS: &[&str] = &[START, CHANNEL, "<|end|>", "<|call|>", "<|return|>"];
const ENDS: &[&str] = OPENERS.split_at(2).1;
/// The most fields in a header: the role, the channel, the recipient and the content type, with room to spare.
const MAX_FIELDS: usize = 8;

pub(super) const FORMAT: Format = Format {
    name: "harmony",
    example: "<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>{...}<|call|>",
    read: |input| Box::pin(read(input)),
    openers: OPENERS,
    needs_no_opener: true,
    strays: &[CONSTRAIN, MESSAGE],
    thinking: &[],
    reasoning_ends: &["<|end|>"],
    ..Format::DEFAULT
};

#[derive(Default)]
struct Header {
    has_marker: bool,
    channel: Option<String>,
    recipient: Option<String>,
}

async fn read(input: &Input) -> Option<()> {
    if input.expect_any(ENDS).await.is_some() {
        return (!input.is_in_backticks().await).then(|| input.begin_message(TextKind::Content));
    }
    let mut header = Header::default();
    let is_whole = header.read(input).await.is_some();
    let tool = header.recipient.as_deref().map(|it| it.strip_prefix("functions.").unwrap_or(it));
    if !is_whole {
        let is_cut = input.hit_end() && (header.has_marker || tool != header.recipient.as_deref());
        is_cut.then(|| input.commit())?;
        input.copy_while(|_| true, |_| {}).await;
        return (tool.is_none() || !input.has_tools()).then_some(());
    }
    match (tool, header.channel.as_deref()) {
        (Some(tool), _) if input.has_tools() => {
            input.begin_call(tool, None);
            input.json_arguments(ENDS).await?;
            if input.close(ENDS).await {
                input.begin_text(TextKind::Content);
            }
        }
        (None, Some("analysis")) => input.begin_message(TextKind::Reasoning),
        _ => input.begin_message(TextKind::Content),
    }
    Some(())
}

impl Header {
    async fn read(&mut self, input: &Input) -> Option<()> {
        let mut has_type = false;
        for _ in 0..MAX_FIELDS {
            match input.expect_any(&[START, CHANNEL, CONSTRAIN, "to=", MESSAGE]).await {
                Some(MESSAGE) => return (self.has_marker || self.recipient.is_some()).then_some(()),
                Some("to=") => self.recipient = Some(input.name("<").await?),
                Some(marker) => {
                    self.has_marker = true;
                    if marker == CONSTRAIN {
                        input.skip_space().await;
                    }
                    let word = input.name("<").await?;
                    if marker == CHANNEL {
                        self.channel = Some(word);
                    }
                }
                // This is a content type without its marker. Allowing only one keeps prose from passing as a header.
                None if (self.recipient.is_some() || self.channel.is_some())
                    && !std::mem::replace(&mut has_type, true) =>
                {
                    input.name("<").await?;
                }
                None => return None,
            }
        }
        None
    }
}
