//! The ways in which a catalog's tools are put before a model.

use std::fmt;
use std::ops::BitOr;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::text::{clip, one_line};
use crate::model::{Error, Result};

const WAYS: [(&str, Offer); 3] = [("tools", Offer::TOOLS), ("search", Offer::SEARCH), ("code", Offer::CODE)];

/// What a catalog lists: any of [`TOOLS`](Self::TOOLS), [`SEARCH`](Self::SEARCH) and [`CODE`](Self::CODE). See
/// [`Catalog::offering`](crate::Catalog::offering).
///
/// ```
/// use toolcell_catalog::Offer;
///
/// assert_eq!("search, code".parse::<Offer>().unwrap(), Offer::SEARCH | Offer::CODE);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Offer(u8);

impl Offer {
    /// Each tool by itself. This is the default.
    pub const TOOLS: Self = Self(1);
    /// `search_tools` and `call_tool`.
    pub const SEARCH: Self = Self(2);
    /// `search_tools` and `run_code`.
    pub const CODE: Self = Self(4);

    /// Whether all of `other` is offered.
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    fn names(self) -> impl Iterator<Item = &'static str> {
        WAYS.into_iter().filter(move |(_, way)| self.contains(*way)).map(|(name, _)| name)
    }
}

impl Default for Offer {
    fn default() -> Self {
        Self::TOOLS
    }
}

impl BitOr for Offer {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Reads names that are separated by commas, such as `tools,code`.
impl FromStr for Offer {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refused = |name: &str| {
            let name = one_line(&clip(name, 40));
            Error::invalid(format!("takes one or more of tools, search and code, and not '{name}'"))
        };
        let mut offer = None;
        for name in text.split([',', ' ']).filter(|name| !name.is_empty()) {
            let way = WAYS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
            let (_, way) = *way.ok_or_else(|| refused(name))?;
            offer = Some(offer.unwrap_or(way) | way);
        }
        offer.ok_or_else(|| refused(""))
    }
}

impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.names()).join(","))
    }
}

impl fmt::Debug for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Offer({self})")
    }
}

/// Writes a list of names.
impl Serialize for Offer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.names())
    }
}

/// Reads a list of names, or one text.
impl<'de> Deserialize<'de> for Offer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = r#"must list one or more of "tools", "search" and "code""#)]
        enum Written {
            Text(String),
            List(Vec<String>),
        }

        let text = match Written::deserialize(deserializer)? {
            Written::Text(text) => text,
            Written::List(names) => names.join(","),
        };
        text.parse().map_err(serde::de::Error::custom)
    }
}
