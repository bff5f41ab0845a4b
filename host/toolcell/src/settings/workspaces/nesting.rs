//! Refuses a workspace that another scope could read, or could move. It blocks on the file system.

use std::path::Path;

use toolcell_catalog::{Route, ScopeId};

use super::{Entry, TENANT};
use crate::folder::template;

/// Compares a scope's folder with all that an entry's could be.
pub(super) fn check(dir: &Path, scope: &ScopeId, is_shared: bool, other: &Entry) -> Result<(), &'static str> {
    let Some(fixed) = other.fixed_part() else { return Ok(()) };
    let varying = other.policy.dir.strip_prefix(&fixed).unwrap_or(Path::new(""));
    let (pattern, route) = (parts(&Route::of(&fixed).end().join(varying)), Route::of(dir));
    let overlaps = |path: &[String]| pattern.iter().zip(path).all(|(pattern, name)| fits(pattern, name));

    let own = parts(route.end());
    let is_its_own = match pattern.iter().position(|part| part.contains(TENANT)) {
        Some(at) => own.get(at) == Some(&template::spell(&pattern[at], scope)),
        None => other.owner == scope.tenant().as_str(),
    };
    if overlaps(&own) && !is_its_own && !is_shared && !other.shared {
        return Err(
            "its folder holds, or lies in, another tenant's workspace. Part them, or say `shared = true`.",
        );
    }
    let is_inside = |step: Vec<String>| step.len() > pattern.len() && overlaps(&step);
    if other.policy.write && other.policy.run && route.steps().map(|step| parts(step)).any(is_inside) {
        return Err(
            "its folder lies in another workspace, whose commands could put a link in its place. Part them.",
        );
    }
    Ok(())
}

pub(super) fn is_a_pattern(part: &str) -> bool {
    part.contains(TENANT) || part.contains("{env}")
}

fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('{').zip(pattern.rsplit_once('}')).filter(|_| is_a_pattern(pattern)) {
        Some(((start, _), (_, end))) => name.starts_with(start) && name.ends_with(end),
        None => pattern == name,
    }
}

fn parts(path: &Path) -> Vec<String> {
    path.iter().map(|part| part.to_string_lossy().into_owned()).collect()
}
