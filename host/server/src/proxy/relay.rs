//! Feeds the chunks of one upstream answer to their turns, and sends what the turns release to the client.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;

use super::choice::Choice;
use super::chunk_writer::ChunkWriter;
use super::model::Model;
use super::turn::Turn;
use super::upstream::Answer;
use super::{ChatError, Object, retain_forwardable, take};

/// How long, and for how many chunks, an answer that the guard has stopped is still read for its usage.
const USAGE_WAIT: Duration = Duration::from_millis(50);
const USAGE_CHUNKS: usize = 8;

/// Reads an answer until it ends, or until the guard has stopped the rest. Returns how many choices it had.
pub(super) async fn relay(
    mut answer: Answer<'_>,
    turns: &mut [Turn<'_>],
    choices: &mut [Choice],
    chunk_writer: &mut ChunkWriter,
    model: &Model,
) -> Result<usize, ChatError> {
    let have_ended = |turns: &[Turn]| turns.iter().all(|turn| turn.outcome.has_ended());
    let mut answered = 0;
    loop {
        let mut chunk = match answer.next().await {
            Ok(Some(chunk)) => chunk,
            Ok(None) => break,
            // An error after every choice has ended loses only the usage.
            Err(_) if have_ended(turns) => break,
            Err(error) => return Err(error),
        };
        let parts = match take(&mut chunk, "choices") {
            Some(Value::Array(parts)) => parts,
            Some(_) => return Err(ChatError::broken("whose `choices` is not a list")),
            None => Vec::new(),
        };
        chunk_writer.record_fields(chunk, model);
        for part in parts {
            let (index, mut part) = numbered(part, turns.len())?;
            answered = answered.max(index + 1);
            if turns[index].is_over() {
                continue;
            }
            let mut deltas = turns[index].take(&mut part).await?;
            retain_forwardable(&mut part, model);
            if deltas.is_empty() && !part.is_empty() {
                deltas.push(json!({}));
            }
            for delta in deltas {
                choices[index].send(chunk_writer, delta, std::mem::take(&mut part)).await;
            }
        }
        if have_ended(turns) && turns.iter().any(|turn| turn.outcome.finish_reason.is_none()) {
            let _ = timeout(USAGE_WAIT, last_usage(&mut answer, chunk_writer, model)).await;
            break;
        }
    }
    if answered == 0 {
        return Err(ChatError::upstream("ended its answer without a choice"));
    }
    if !answer.is_done && !have_ended(turns) {
        return Err(ChatError::upstream("broke off before its answer was whole"));
    }
    for (turn, choice) in turns[..answered].iter_mut().zip(choices).filter(|(turn, _)| !turn.is_over()) {
        for delta in turn.finish().await? {
            choice.send(chunk_writer, delta, Object::new()).await;
        }
    }
    Ok(answered)
}

/// Reads on for the usage. The guard often stops at the end of a call, which is just before the usage.
async fn last_usage(answer: &mut Answer<'_>, chunk_writer: &mut ChunkWriter, model: &Model) {
    for _ in 0..USAGE_CHUNKS {
        let Ok(Some(mut chunk)) = answer.next().await else { return };
        chunk.retain(|key, _| key == "usage");
        chunk_writer.record_fields(chunk, model);
    }
}

fn numbered(part: Value, choices: usize) -> Result<(usize, Object), ChatError> {
    let Value::Object(mut part) = part else {
        return Err(ChatError::broken("whose choice is not an object"));
    };
    match take(&mut part, "index").map_or(Some(0), |it| it.as_u64()?.try_into().ok()) {
        Some(index) if index < choices => Ok((index, part)),
        _ => Err(ChatError::broken("for a choice that was not asked for")),
    }
}
