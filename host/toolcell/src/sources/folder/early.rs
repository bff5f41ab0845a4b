//! What a scope gets from a watched folder before its first load has ended: all but the large plugins that are
//! still compiling.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};
use toolcell_catalog::internal::{CODE_EXEC, RUN_CODE, STREAM_GUARD};
use toolcell_catalog::{BoxError, ScopeId};

use super::Folder;
use super::layout::File;
use super::selection::Selection;
use super::tree::Tree;
use crate::offer::levels::PluginKey;

/// How long a first catalog waits for large plugins. This is enough to load one from the compile cache.
const LARGE_PLUGIN_WAIT: Duration = Duration::from_secs(1);

impl Folder {
    /// Reads what a scope sees, without waiting long for large plugins. The scope is invalidated as each of those
    /// loads.
    pub(super) async fn read_early(&self, scope: &ScopeId) -> Result<Tree, BoxError> {
        let mut tree = self.scan(Some(scope)).await?;
        let deadline = Instant::now() + LARGE_PLUGIN_WAIT;
        let files = Selection::make(&tree, scope, self.0.focus.plugin.as_deref()).files();
        let (late, rest) =
            spawn_blocking(|| files.into_iter().partition::<BTreeMap<_, _>, _>(may_be_late)).await?;
        let mut late = self.load(late);
        let in_time = async {
            let mut outcomes = Vec::new();
            loop {
                match timeout_at(deadline, late.next()).await {
                    Ok(Some(outcome)) => outcomes.push(outcome),
                    ended => return (outcomes, ended.is_ok()),
                }
            }
        };
        let ((large, is_complete), small) = tokio::join!(in_time, self.load(rest).collect::<Vec<_>>());
        tree.outcomes.extend(small.into_iter().chain(large));
        tree.is_early = !is_complete;
        if !is_complete {
            let (context, scope) = (self.0.context.clone(), scope.clone());
            tokio::spawn(late.for_each(move |_| {
                context.invalidate(Some(&scope));
                std::future::ready(())
            }));
        }
        Ok(tree)
    }
}

/// Whether a catalog may go without this plugin for now. A bundled plugin must not stand in for its replacement.
fn may_be_late((key, file): &(PluginKey, File)) -> bool {
    file.is_large() && ![CODE_EXEC, RUN_CODE, STREAM_GUARD].contains(&&*key.name.replace('_', "-"))
}
