//! Reads a call that is one JSON object, with the keys `name` and `arguments` in any order.

use super::Input;
use crate::json;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Envelope {
    /// A marker has said that a call follows.
    Marked,
    /// Like `Marked`, but the object may end in an `id`, for which the call must wait.
    WithId,
    /// There is no marker, so the object is a call only if it names a declared tool and has arguments for it.
    Bare,
}

#[derive(Default)]
struct Parts {
    name: Option<String>,
    id: Option<String>,
    /// Arguments that arrived before the name or id that the call needs in order to begin.
    early_arguments: String,
    /// The other members, with the JSON of each value.
    others: Vec<(String, String)>,
    has_arguments: bool,
    has_begun: bool,
}

/// A bare object that turns out to be no call fails before anything is committed.
pub(crate) async fn read(input: &Input, envelope: Envelope) -> Option<()> {
    input.expect("{").await?;
    // In backticks, the object may be a sketch such as `{...}`.
    if envelope != Envelope::Bare && !input.is_in_code() {
        input.commit();
    }
    let mut parts = Parts::default();
    loop {
        let key = string(input).await?;
        input.expect(":").await?;
        match key.as_str() {
            "name" if parts.name.is_none() => {
                let name = string(input).await?;
                (envelope != Envelope::Bare || input.is_declared(&name)).then_some(())?;
                parts.name = Some(name);
            }
            "id" if envelope == Envelope::WithId => {
                parts.id = serde_json::from_str(&value(input).await?).ok()
            }
            "arguments" | "parameters" if !parts.has_arguments => {
                parts.has_arguments = true;
                parts.begin_early(input, envelope);
                let kept = &mut parts.early_arguments;
                match (parts.has_begun, envelope) {
                    (true, _) => input.copy_json(|fragment| input.write(fragment)).await?,
                    (_, Envelope::Bare) => input.copy_json(|fragment| kept.push_str(fragment)).await?,
                    _ => input.copy_json(|fragment| input.keep(kept, fragment)).await?,
                }
            }
            // The key is repeated, and choosing one of the values would be a guess.
            "name" | "arguments" | "parameters" => return None,
            _ => {
                let value = value(input).await?;
                parts.others.push((key, value));
            }
        }
        if input.expect_any(&[",", "}"]).await? == "}" {
            break;
        }
    }
    if !parts.has_begun {
        let name = parts.name.take()?;
        let arguments = match parts.has_arguments {
            true => parts.early_arguments,
            false => flat_arguments(input, envelope, &name, parts.others)?,
        };
        input.begin_call(&name, parts.id);
        input.write(&arguments);
    }
    input.end_call();
    Some(())
}

/// The arguments of a call that has its parameters beside its name.
fn flat_arguments(
    input: &Input,
    envelope: Envelope,
    tool: &str,
    mut members: Vec<(String, String)>,
) -> Option<String> {
    members.retain(|(key, value)| (&**key, &**value) != ("type", "\"function\""));
    let (declared, unknown): (Vec<_>, Vec<_>) =
        members.into_iter().partition(|(key, _)| input.has_parameter(tool, key));
    // An object under a key such as `args` holds arguments, and the call would mean something else without them.
    let has_object = unknown.iter().any(|(_, value)| value.starts_with('{') && value.contains(':'));
    let is_call = match envelope {
        Envelope::Bare => !declared.is_empty() && unknown.is_empty(),
        _ => !has_object || !declared.is_empty() || !input.is_declared(tool),
    };
    let mut object = String::from("{");
    for (position, (key, value)) in declared.iter().enumerate() {
        json::write_key(key, position == 0, &mut object);
        object.push_str(value);
    }
    is_call.then(|| object + "}")
}

impl Parts {
    fn begin_early(&mut self, input: &Input, envelope: Envelope) {
        if let Some(name) = &self.name
            && (envelope != Envelope::WithId || self.id.is_some())
        {
            input.begin_call(name, self.id.take());
            self.has_begun = true;
        }
    }
}

async fn string(input: &Input) -> Option<String> {
    input.ahead(input.expect("\"")).await?;
    serde_json::from_str(&value(input).await?).ok()
}

async fn value(input: &Input) -> Option<String> {
    let mut text = String::new();
    input.copy_json(|piece| text.push_str(piece)).await.map(|()| text)
}
