//! The names of tools, which allow fewer characters than an `operationId` does.

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use crate::paths::Route;

const MAX_NAME: usize = 128;
/// How much of a name is kept, so that with its hash it is as long as a name may be.
const KEPT_OF_NAME: usize = 119;

/// A name for each route, in their order. Where several would get one name, each whose id is not that very name gets
/// a hash, so that the order of the document does not matter.
pub fn of(routes: &[Route]) -> Vec<String> {
    let plain = Vec::from_iter(
        routes.iter().map(|route| route.id.as_deref().map_or_else(|| derived(route), plain_name)),
    );
    let (mut name_uses, mut id_uses) = (HashMap::<&str, usize>::default(), HashMap::<&str, usize>::default());
    for (route, name) in routes.iter().zip(&plain) {
        *name_uses.entry(name).or_default() += 1;
        if let Some(id) = &route.id {
            *id_uses.entry(id).or_default() += 1;
        }
    }
    let name = |(route, name): (&Route, &String)| {
        let unique_id = route.id.as_deref().filter(|id| id_uses[id] == 1);
        if name.len() <= MAX_NAME && (name_uses[name.as_str()] == 1 || unique_id == Some(name)) {
            return name.clone();
        }
        let hash = Sha256::digest(unique_id.map_or_else(|| route.to_string(), str::to_owned));
        format!("{name:.KEPT_OF_NAME$}_{:08x}", u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]))
    };
    routes.iter().zip(&plain).map(name).collect()
}

pub fn plain_name(name: &str) -> String {
    name.replace(is_forbidden, "_")
}

/// The name of an operation without an id: `get_pets_id` for `GET /pets/{id}`.
fn derived(route: &Route) -> String {
    let words = route.path.split(is_forbidden).filter(|word| !word.is_empty());
    Vec::from_iter([route.method].into_iter().chain(words)).join("_")
}

fn is_forbidden(character: char) -> bool {
    !character.is_ascii_alphanumeric() && character != '-'
}
