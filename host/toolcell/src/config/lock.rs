//! The part of `toolcell.lock` that a host reads: the descriptions and schemas that `toolcell pin` has recorded.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolcell_catalog::ScopeId;
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{Pins, PluginPins};

/// The file's name, at the top of a plugin folder.
pub const NAME: &str = "toolcell.lock";
/// The most bytes of the file.
pub const MAX_SIZE: u64 = 64 << 20;
/// The format of a file that pins tools. One that does not has version 1.
pub const VERSION_WITH_TOOLS: i64 = 2;

/// The pinned tools of each plugin, by its lower-case name after `tenants/TENANT/` or `tenants/TENANT/ENV/` or nothing.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct ToolPins(pub BTreeMap<String, Arc<PluginPins>>);

#[derive(Deserialize)]
struct Content {
    version: i64,
    #[serde(default)]
    tools: ToolPins,
}

impl ToolPins {
    /// Reads the pins from a lock file's text. A file that pins no tools concerns only `toolcell pull`, even if it is broken.
    pub(crate) fn of_lock(text: &str) -> Result<Self, String> {
        let mentions_tools =
            || text.lines().any(|line| line.trim_start_matches([' ', '[']).starts_with("tools"));
        match toml::from_str(text) {
            Ok(Content { version: 1..=VERSION_WITH_TOOLS, tools }) => Ok(tools),
            Ok(_) => Err("it is of a format that only a later Toolcell reads.".to_owned()),
            Err(error) if mentions_tools() => {
                let start = error.span().map_or(0, |span| span.start);
                let line = text.bytes().take(start).filter(|&byte| byte == b'\n').count() + 1;
                Err(format!("line {line}: {}.", one_line(&clip(error.message(), 300))))
            }
            Err(_) => Ok(Self::default()),
        }
    }

    /// Whether no tool is pinned.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The pins that hold in a scope: for each plugin, those of the nearest level that has any.
    pub(crate) fn of_scope(&self, scope: &ScopeId) -> Pins {
        let mut plugins = BTreeMap::new();
        let tenant = format!("tenants/{}/", scope.tenant());
        for folder in [String::new(), tenant.clone(), format!("{tenant}{}/", scope.env())] {
            let below =
                self.0.range(folder.clone()..).map_while(|(key, it)| Some((key.strip_prefix(&folder)?, it)));
            plugins.extend(
                below
                    .filter(|(name, _)| !name.contains('/'))
                    .map(|(name, it)| (name.to_lowercase(), it.clone())),
            );
        }
        Pins::Known(plugins)
    }
}
