//! Decides which of two tools keeps an id or a name that both want.

use foldhash::HashMap;

use crate::call::{Diagnostic, Tool};

/// Drops the tools that clash, and returns the rest sorted by id. The earlier of two tools stays, except that a
/// bare name never displaces another plugin's prefixed one, so that no plugin can pose as another.
pub(super) fn without_clashes(offered: Vec<(Tool, String)>, diagnostics: &mut Vec<Diagnostic>) -> Vec<Tool> {
    // Tools with the same id all take the first one's sort key, so that they keep their order.
    let mut prefixed = HashMap::default();
    for (tool, _) in &offered {
        prefixed.entry(tool.id()).or_insert(tool.is_prefixed());
    }
    let mut in_order = Vec::from_iter(&offered);
    in_order.sort_by_cached_key(|(tool, _)| !prefixed[tool.id()]);
    let (mut ids, mut names, mut kept) = (HashMap::default(), HashMap::default(), Vec::new());
    for entry @ (tool, origin) in in_order {
        if let Some((rival, its_origin)) = ids.get(tool.id()).or(names.get(tool.name())).copied() {
            let (id, name, rival) = (tool.id(), tool.name(), Tool::id(rival));
            let or_prefix = if id == rival { "" } else { ", or keep `prefix = true`" };
            let message = format!(
                "'{id}' is left out, since its name '{name}' clashes with '{rival}' from {its_origin}. \
                     Rename one of them{or_prefix}."
            );
            diagnostics.push(Diagnostic::error(origin, message).about(id.plugin()));
        } else {
            let entry = (&entry.0, &entry.1);
            ids.insert(tool.id(), entry);
            names.insert(tool.name(), entry);
            kept.push(tool.clone());
        }
    }
    kept.sort_by(|one, other| one.id().cmp(other.id()));
    kept
}
