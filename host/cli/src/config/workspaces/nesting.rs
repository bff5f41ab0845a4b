//! Refuses a workspace that another scope could read or move. These checks block on the file system.

use std::path::{Path, PathBuf};

use toolcell::Workspace;
use toolcell::internal::template;
use toolcell_catalog::ScopeId;
use toolcell_catalog::internal::ResolvedPath;

use super::{Entry, TENANT};

/// Checks a scope's folder against every entry's, and adds the entries' folders outside it to `policy.private`.
pub(super) fn isolate<'a>(
    policy: &mut Workspace,
    scope: &ScopeId,
    is_shared: bool,
    entries: impl Iterator<Item = &'a Entry>,
) -> Result<(), &'static str> {
    let resolved = ResolvedPath::of(&policy.dir);
    for other in entries {
        let Some((fixed, varying)) = split(&other.policy.dir) else { continue };
        let start = ResolvedPath::of(&fixed);
        check(&resolved, scope, is_shared, other, &parts(&start.end().join(varying)))?;
        if !start.end().starts_with(resolved.end()) {
            policy.private.push(fixed);
        }
    }
    Ok(())
}

/// Splits a path before its first part with a placeholder. Returns `None` if nothing comes before that part.
fn split(dir: &Path) -> Option<(PathBuf, PathBuf)> {
    let count = dir.iter().take_while(|part| !is_a_pattern(&part.to_string_lossy())).count();
    (count > 0).then(|| (dir.iter().take(count).collect(), dir.iter().skip(count).collect()))
}

/// Checks a scope's folder against one entry. `pattern` holds the parts of that entry's folder.
fn check(
    resolved: &ResolvedPath,
    scope: &ScopeId,
    is_shared: bool,
    other: &Entry,
    pattern: &[String],
) -> Result<(), &'static str> {
    let overlaps =
        |path: &[String]| pattern.iter().zip(path).all(|(pattern, name)| matches_part(pattern, name));

    let own = parts(resolved.end());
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
    if other.policy.write && other.policy.run && resolved.steps().map(|step| parts(step)).any(is_inside) {
        return Err(
            "its folder lies in another workspace, whose commands could put a link in its place. Part them.",
        );
    }
    Ok(())
}

fn is_a_pattern(part: &str) -> bool {
    part.contains(TENANT) || part.contains("{env}")
}

fn matches_part(pattern: &str, name: &str) -> bool {
    match (pattern.split_once('{'), pattern.rsplit_once('}')) {
        (Some((start, _)), Some((_, end))) if is_a_pattern(pattern) => {
            name.starts_with(start) && name.ends_with(end)
        }
        _ => pattern == name,
    }
}

fn parts(path: &Path) -> Vec<String> {
    path.iter().map(|part| part.to_string_lossy().into_owned()).collect()
}
