//! The three levels at which a plugin can be installed: for everyone, for a tenant, or for one scope.

use std::cmp::Ordering;

use toolcell_catalog::ScopeId;
use toolcell_catalog::internal::PluginLevel;

/// The tenant and environment of a caller who names none.
pub(crate) const DEFAULT: &str = "default";

/// A level that sorts as its folder's path would: directly before the levels that it contains.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Level(pub PluginLevel);

/// Identifies a plugin at one level.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PluginKey {
    pub level: Level,
    /// The plugin's name, in lower case.
    pub name: String,
}

impl Level {
    pub const EVERYONE: Self = Self(PluginLevel::Everyone);

    /// The levels that a scope sees, indexed by depth.
    pub fn visible_to(scope: &ScopeId) -> [Self; 3] {
        PluginLevel::visible_to(scope).map(Self)
    }

    /// The level's tenant and then its environment, as far as it has them.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.0.tenant().into_iter().chain(self.0.env())
    }

    /// 0 for everyone, 1 for a tenant and 2 for a scope.
    pub fn depth(&self) -> usize {
        self.ids().count()
    }

    /// The levels that contain this one, the widest first and itself last.
    pub fn lineage(&self) -> Vec<Self> {
        match &self.0 {
            PluginLevel::Everyone => vec![Self::EVERYONE],
            PluginLevel::Tenant(_) => vec![Self::EVERYONE, self.clone()],
            PluginLevel::Scope(scope) => Self::visible_to(scope).into(),
        }
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.ids().eq(other.ids().take(self.depth()))
    }
}

impl Ord for Level {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.0.tenant(), self.0.env()).cmp(&(other.0.tenant(), other.0.env()))
    }
}

impl PartialOrd for Level {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PluginKey {
    pub fn new(level: &Level, name: &str) -> Self {
        Self { level: level.clone(), name: name.to_lowercase() }
    }

    /// A plugin's key at each level that a scope sees, indexed by depth.
    pub fn visible_to(scope: &ScopeId, name: &str) -> [Self; 3] {
        Level::visible_to(scope).map(|level| Self { level, name: name.to_lowercase() })
    }
}
