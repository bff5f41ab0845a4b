//! Gives each call an id that the model's chat template accepts in the next request.

use foldhash::HashSet;

use crate::options::Options;

#[derive(Clone, Copy, Default)]
pub(crate) enum IdShape {
    /// `call_` and 24 letters or digits.
    #[default]
    OpenAi,
    NineCharacters,
    /// `functions.NAME:COUNT`, counted over the whole conversation.
    NameAndCount,
}

pub(super) struct CallIds {
    shape: IdShape,
    random: fastrand::Rng,
    count: u64,
    taken: HashSet<String>,
}

impl CallIds {
    pub fn new(shape: IdShape, options: &Options) -> Self {
        let random = fastrand::Rng::with_seed(options.seed);
        Self {
            shape,
            random,
            count: options.calls_before.into(),
            taken: options.earlier_ids.iter().cloned().collect(),
        }
    }

    /// Keeps the call's own id, unless an earlier call has the same: a client could not tell their results apart.
    pub fn assign(&mut self, given: Option<String>, tool: &str) -> String {
        let mut id = given.unwrap_or_default();
        let mut count = self.count;
        self.count += 1;
        while id.is_empty() || !self.taken.insert(id.clone()) {
            id = match self.shape {
                IdShape::OpenAi => format!("call_{}", self.characters(24)),
                IdShape::NineCharacters => self.characters(9),
                IdShape::NameAndCount => format!("functions.{tool}:{count}"),
            };
            count += 1;
        }
        id
    }

    fn characters(&mut self, length: usize) -> String {
        (0..length).map(|_| self.random.alphanumeric()).collect()
    }
}
