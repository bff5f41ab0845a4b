//! Refuses a workspace that another scope could read, or could move. It blocks on the file system.

use std::path::{Path, PathBuf};

use toolcell::Workspace;
use toolcell_catalog::ScopeId;
use toolcell_catalog::internal::ResolvedPath;

use super::{Entry, TENANT};
use toolcell::internal::template;

/// Checks a scope's folder against every entry's, and makes those private that lie outside of it.
pub(super) fn keep_apart<'a>(
    policy: &mut Workspace,
    scope: &ScopeId,
    is_shared: bool,
    entries: impl Iterator<Item = &'a Entry>,
) -> Result<(), &'static str> {
    let route = ResolvedPath::of(&policy.dir);
    for other in entries {
        let Some((fixed, varying)) = split(&other.policy.dir) else { continue };
        let start = ResolvedPath::of(&fixed);
        check(&route, scope, is_shared, other, &parts(&start.end().join(varying)))?;
        if !start.end().starts_with(route.end()) {
            policy.private.push(fixed);
        }
    }
    Ok(())
}

/// The folder that holds all that a pattern can stand for, and the rest of it.
fn split(dir: &Path) -> Option<(PathBuf, PathBuf)> {
    let count = dir.iter().take_while(|part| !is_a_pattern(&part.to_string_lossy())).count();
    (count > 0).then(|| (dir.iter().take(count).collect(), dir.iter().skip(count).collect()))
}

/// `pattern` has the parts of the other entry's folder.
fn check(
    route: &ResolvedPath,
    scope: &ScopeId,
    is_shared: bool,
    other: &Entry,
    pattern: &[String],
) -> Result<(), &'static str> {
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

fn is_a_pattern(part: &str) -> bool {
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
