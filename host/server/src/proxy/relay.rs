//! Passes the chunks of one answer to the turns that they are for, and what those release to the client.

use serde_json::{Value, json};

use super::exchange::Choice;
use super::outlet::Outlet;
use super::turn::Turn;
use super::upstream::Answer;
use super::{ChatError, Object, take};

/// These spell out the model's own text, some of which a detector is there to hide.
const REVEALING: [&str; 3] = ["logprobs", "token_ids", "tokens"];

/// Reads an answer until it ends, or until the guard has stopped what is left of it. Gives how many choices it had.
pub(super) async fn relay(
    mut answer: Answer<'_>,
    turns: &mut [Turn<'_>],
    choices: &mut [Choice],
    outlet: &mut Outlet,
    may_reveal: bool,
) -> Result<usize, ChatError> {
    let mut answered = 0;
    loop {
        let next = answer.next().await;
        // Once every choice has ended, only the usage can be lost.
        let is_whole = answered > 0 && turns[..answered].iter().all(|turn| turn.outcome.has_ended());
        let Some(mut chunk) = next.or_else(|error| if is_whole { Ok(None) } else { Err(error) })? else {
            break;
        };
        let parts = match take(&mut chunk, "choices") {
            Some(Value::Array(parts)) => parts,
            Some(_) => return Err(ChatError::upstream("sent a broken event, whose `choices` is not a list")),
            None => Vec::new(),
        };
        outlet.note(chunk);
        for part in parts {
            let Value::Object(mut part) = part else {
                return Err(ChatError::upstream("sent a broken event, whose choice is not an object"));
            };
            let index = take(&mut part, "index")
                .map_or(Some(0), |it| it.as_u64()?.try_into().ok())
                .filter(|it| *it < turns.len());
            let index = index.ok_or_else(|| {
                ChatError::upstream("sent a broken event, for a choice that was not asked for")
            })?;
            answered = answered.max(index + 1);
            if turns[index].outcome.has_ended() {
                continue;
            }
            let mut deltas = turns[index].take(&mut part).await?;
            part.retain(|key, value| !value.is_null() && (may_reveal || !REVEALING.contains(&key.as_str())));
            deltas.extend((deltas.is_empty() && !part.is_empty()).then(|| json!({})));
            for delta in deltas {
                choices[index].send(outlet, delta, std::mem::take(&mut part)).await;
            }
        }
        if turns.iter().all(|turn| turn.outcome.has_ended())
            && turns.iter().any(|turn| turn.outcome.finish_reason.is_none())
        {
            return Ok(answered);
        }
    }
    if answered == 0 {
        return Err(ChatError::upstream("ended its answer without a choice"));
    }
    for (turn, choice) in
        turns[..answered].iter_mut().zip(choices).filter(|(turn, _)| !turn.outcome.has_ended())
    {
        if !answer.is_done {
            return Err(ChatError::upstream("broke off before its answer was whole"));
        }
        for delta in turn.finish("stop".to_owned()).await? {
            choice.send(outlet, delta, Object::new()).await;
        }
    }
    Ok(answered)
}
