//! Passes the chunks of one answer to the turns that they are for, and what those release to the client.

use std::time::Duration;

use crate::proxy::model::Model;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::exchange::Choice;
use super::outlet::Outlet;
use super::turn::Turn;
use super::upstream::Answer;
use super::{ChatError, Object, keep_passable, take};

/// How long, and for how many chunks, a stopped answer is still read.
const LAST_WORDS: Duration = Duration::from_millis(50);
const LAST_CHUNKS: usize = 8;

/// Reads an answer until it ends, or until the guard has stopped what is left of it. Gives how many choices it had.
pub(super) async fn relay(
    mut answer: Answer<'_>,
    turns: &mut [Turn<'_>],
    choices: &mut [Choice],
    outlet: &mut Outlet,
    model: &Model,
) -> Result<usize, ChatError> {
    let (mut answered, have_ended) = (0, |turns: &[Turn]| turns.iter().all(|turn| turn.outcome.has_ended()));
    // Once every choice has ended, only the usage can be lost.
    while let Some(mut chunk) =
        answer.next().await.or_else(|error| have_ended(turns).then_some(None).ok_or(error))?
    {
        let parts = match take(&mut chunk, "choices") {
            Some(Value::Array(parts)) => parts,
            Some(_) => return Err(ChatError::broken("whose `choices` is not a list")),
            None => Vec::new(),
        };
        outlet.note(chunk, model);
        for part in parts {
            let (index, mut part) = numbered(part, turns.len())?;
            answered = answered.max(index + 1);
            if turns[index].is_over() {
                continue;
            }
            let mut deltas = turns[index].take(&mut part).await?;
            keep_passable(&mut part, model);
            deltas.extend((deltas.is_empty() && !part.is_empty()).then(|| json!({})));
            for delta in deltas {
                choices[index].send(outlet, delta, std::mem::take(&mut part)).await;
            }
        }
        if have_ended(turns) && turns.iter().any(|turn| turn.outcome.finish_reason.is_none()) {
            let _ = timeout(LAST_WORDS, last_usage(&mut answer, outlet, model)).await;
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
            choice.send(outlet, delta, Object::new()).await;
        }
    }
    Ok(answered)
}

/// A stop often comes with a call's end, and so just before the usage.
async fn last_usage(answer: &mut Answer<'_>, outlet: &mut Outlet, model: &Model) {
    for _ in 0..LAST_CHUNKS {
        let Ok(Some(mut chunk)) = answer.next().await else { return };
        chunk.retain(|key, _| key == "usage");
        outlet.note(chunk, model);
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
