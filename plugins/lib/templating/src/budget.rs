//! The limits of one render.

use toolcell_sdk::Value;

/// The size limit for the output, and for any text or list that a filter makes.
pub const MAX_BYTES: usize = 16 << 20;
/// Roughly how many bytes a value takes besides its text.
pub const VALUE_BYTES: usize = 32;
/// Each tag, output, text, filter, comparison and loop iteration counts as one step.
const MAX_STEPS: usize = 1_000_000;
/// The total bytes that a render may read and create. This bounds the time of filters and the memory of variables.
const MAX_HANDLED_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Budget {
    steps: usize,
    bytes: usize,
}

impl Budget {
    pub fn spend_steps(&mut self, steps: usize) -> Result<(), String> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS {
            return Err(format!("the template takes more than {MAX_STEPS} steps; make its loops shorter"));
        }
        Ok(())
    }

    pub fn spend_bytes(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MAX_HANDLED_BYTES {
            let limit = MAX_HANDLED_BYTES >> 20;
            return Err(format!("the template handles more than {limit} MiB; do less inside its loops"));
        }
        Ok(())
    }

    pub fn spend_on(&mut self, value: &Value) -> Result<(), String> {
        self.spend_bytes(estimated_bytes(value))
    }
}

pub fn check_size(bytes: usize) -> Result<(), String> {
    if bytes > MAX_BYTES {
        return Err(format!("the result is larger than {} MiB; leave some of it out", MAX_BYTES >> 20));
    }
    Ok(())
}

pub fn estimated_bytes(value: &Value) -> usize {
    VALUE_BYTES
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(estimated_bytes).sum(),
            Value::Object(members) => {
                members.iter().map(|(name, value)| name.len() + estimated_bytes(value)).sum()
            }
            _ => 0,
        }
}
