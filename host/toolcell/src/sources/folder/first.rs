//! What a scope gets from a watched folder before its first load has ended: all but the large plugins that are
//! still compiling.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};
use toolcell_catalog::internal::{CODE_EXEC, STREAM_GUARD};
use toolcell_catalog::{BoxError, ScopeId};

use super::Folder;
use super::layout::File;
use super::plan::Plan;
use super::tree::Tree;
use crate::offer::levels::PluginKey;

/// Enough to load a large plugin from the compile cache.
const PATIENCE: Duration = Duration::from_secs(1);

impl Folder {
    /// The scope is invalidated when what is missing has loaded.
    pub(super) async fn read_early(&self, scope: &ScopeId) -> Result<Tree, BoxError> {
        let (mut tree, give_up) = (self.scan(Some(scope)).await?, Instant::now() + PATIENCE);
        let files = Plan::make(&tree, scope, self.0.focus.plugin.as_deref()).files();
        let (late, rest) =
            spawn_blocking(|| files.into_iter().partition::<BTreeMap<_, _>, _>(may_be_late)).await?;
        let mut late = self.load(late);
        let in_time = async {
            let mut outcomes = Vec::new();
            loop {
                match timeout_at(give_up, late.next()).await {
                    Ok(Some(outcome)) => outcomes.push(outcome),
                    ended => return (outcomes, ended.is_ok()),
                }
            }
        };
        let ((large, is_complete), small) = tokio::join!(in_time, self.load(rest).collect::<Vec<_>>());
        tree.outcomes.extend(small.into_iter().chain(large));
        tree.is_early = !is_complete;
        if !is_complete {
            let (base, scope) = (self.0.base.clone(), scope.clone());
            tokio::spawn(late.for_each(move |_| {
                base.invalidate(Some(&scope));
                std::future::ready(())
            }));
        }
        Ok(tree)
    }
}

/// A bundled plugin must not stand in for the one that replaces it.
fn may_be_late((key, file): &(PluginKey, File)) -> bool {
    file.is_large() && ![CODE_EXEC, STREAM_GUARD].contains(&&*key.name.replace('_', "-"))
}
