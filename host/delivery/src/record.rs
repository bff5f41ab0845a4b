//! A data source, a configured tool or a status updater, as it is stored and as it is shown.

use std::time::Duration;

use easy_ext::ext;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcell::{Digest, Result, ScopeId};
use toolcell_catalog::internal::text::parse_duration;
use toolcell_store::Store;
use toolcell_store::internal::RecordsExt;

use crate::credentials::Credentials;
use crate::errors::{not_found, unreadable};
use crate::{CredentialsKey, PLUGIN, time};

/// The longest slug. With the plugin's name and a numeric suffix added, a tool's name still needs no shortening.
const MAX_SLUG: usize = 46;

/// The kinds of record. Each may refer to those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A system that tools belong to.
    DataSource,
    /// A tool that a connector serves.
    ConfiguredTool,
    /// Polls a provider, and brings messages up to date.
    StatusUpdater,
}

impl Kind {
    /// Every kind, each after the kinds that it may refer to.
    pub const ALL: &[Self] = &[Self::DataSource, Self::ConfiguredTool, Self::StatusUpdater];
}

/// Methods of [`Kind`] for Toolcell's own crates.
#[ext(KindExt)]
pub impl Kind {
    /// The kind's name in prose, such as `configured tool`.
    fn noun(self) -> &'static str {
        match self {
            Self::DataSource => "data source",
            Self::ConfiguredTool => "configured tool",
            Self::StatusUpdater => "status updater",
        }
    }

    /// The name of the kind's schema in [`shapes`](crate::internal::shapes).
    fn shape(self) -> String {
        String::from(match self {
            Self::DataSource => "DataSource",
            Self::ConfiguredTool => "ConfiguredTool",
            Self::StatusUpdater => "StatusUpdater",
        })
    }

    /// The keys that a list of records of this kind may be filtered on.
    fn filters(self) -> &'static [&'static str] {
        match self {
            Self::DataSource => &["name", "status"],
            Self::ConfiguredTool => &["name", "status", "intent", "data_source_id"],
            Self::StatusUpdater => &["name", "status", "updater_tool_id"],
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub id: String,
    pub kind: Kind,
    pub slug: String,
    pub created_ms: i64,
    pub updated_ms: i64,
    /// The record as the user defined it: an object that fits its schema, without credentials.
    pub definition: Value,
    #[serde(default)]
    pub prepared: Prepared,
    pub sealed: Option<String>,
    /// `None` in a record that was stored before creators were recorded.
    pub creator: Option<Creator>,
    #[serde(skip)]
    pub position: i64,
}

/// What made a record. A replacement does not change it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Creator {
    Api,
    Apply,
}

/// A connector's answer to `prepare`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Prepared {
    pub origin: Option<String>,
    /// How the server proves who it is, such as the fingerprints of its keys. Credentials are bound to it as they are
    /// to the origin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    pub auth: Value,
    pub parameters: Value,
    pub read_only: bool,
}

impl Record {
    /// The string at `pointer` in the definition, or an empty string if there is none.
    pub fn text(&self, pointer: &str) -> &str {
        self.definition.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    /// The duration at `pointer` in the definition, which was checked when the record was saved.
    pub fn duration(&self, pointer: &str) -> Duration {
        parse_duration(self.text(pointer), Duration::MAX).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.text("/name")
    }

    pub fn is_active(&self) -> bool {
        self.text("/status") == "active"
    }

    pub fn is_sender(&self) -> bool {
        is_sender(&self.definition)
    }

    pub fn senders(&self) -> impl Iterator<Item = &str> {
        self.definition["sender_tool_ids"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn refers_to(&self, id: &str) -> bool {
        [self.text("/data_source_id"), self.text("/updater_tool_id")]
            .into_iter()
            .chain(self.senders())
            .any(|it| it == id)
    }

    /// The associated data for encrypting the credentials, so that they decrypt for no other record or server.
    pub fn owner(&self, scope: &ScopeId) -> String {
        let owner = [scope.tenant().as_str(), scope.env().as_str(), &self.id].map(Value::from).into_iter();
        let server =
            [json!(self.prepared.origin)].into_iter().chain(self.prepared.identity.clone().map(Value::from));
        Value::from_iter(owner.chain(server)).to_string()
    }

    pub async fn credentials(&self, scope: &ScopeId, key: &CredentialsKey) -> Result<Credentials> {
        let Some(sealed) = &self.sealed else { return Ok(Credentials::new()) };
        serde_json::from_slice(&key.open(&self.owner(scope), sealed).await?).map_err(|_| unreadable())
    }

    pub fn to_json(&self) -> Value {
        let mut json = json!({"id": self.id, "slug": self.slug});
        if let Value::Object(members) = &self.definition {
            for (key, value) in members {
                json[key] = value.clone();
            }
        }
        if self.kind == Kind::ConfiguredTool {
            json["tool_name"] = format!("{PLUGIN}__{}", self.slug).into();
            json["origin"] = json!(self.prepared.origin);
        }
        json["checksum"] = checksum(&self.definition).into();
        json["created_at"] = json!(time::to_rfc3339(self.created_ms));
        json["updated_at"] = json!(time::to_rfc3339(self.updated_ms));
        json
    }
}

/// Whether each call of a tool gets a row in the message log.
pub(crate) fn is_sender(tool: &Value) -> bool {
    matches!(tool["intent"].as_str(), Some("sms" | "email" | "voice"))
}

/// A hash of a definition, in which the order of keys does not matter.
pub(crate) fn checksum(definition: &Value) -> String {
    let mut sorted = definition.clone();
    sorted.sort_all_objects();
    Digest::of(sorted.to_string()).to_string()
}

/// All of a scope's records, in the order of their creation.
pub(crate) struct Snapshot {
    pub revision: i64,
    pub records: Vec<Record>,
}

impl Snapshot {
    pub async fn read(store: &Store, scope: &ScopeId) -> Result<Self> {
        let (revision, rows) = store.records(scope).await?;
        let records = rows.into_iter().map(|row| {
            Ok(Record {
                position: row.position,
                ..serde_json::from_str(&row.document).map_err(|_| unreadable())?
            })
        });
        Ok(Self { revision, records: records.collect::<Result<_>>()? })
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(move |record| record.kind == kind)
    }

    pub fn get(&self, kind: Kind, id: &str) -> Result<&Record> {
        self.of_kind(kind).find(|it| it.id.eq_ignore_ascii_case(id)).ok_or_else(|| not_found(kind.noun(), id))
    }

    /// Whether a tool is active, and its data source too.
    pub fn is_live(&self, tool: &Record) -> bool {
        let source = Some(tool.text("/data_source_id")).filter(|id| !id.is_empty());
        tool.is_active()
            && source.is_none_or(|id| self.get(Kind::DataSource, id).is_ok_and(Record::is_active))
    }

    pub fn free_slug(&self, kind: Kind, name: &str) -> String {
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let mut stem = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
        stem.truncate(MAX_SLUG);
        let stem = Some(stem.trim_end_matches('-')).filter(|it| !it.is_empty()).unwrap_or("unnamed");
        let taken: std::collections::HashSet<_> = self.of_kind(kind).map(|it| it.slug.as_str()).collect();
        let mut slugs =
            (1..).map(|number| if number == 1 { stem.to_owned() } else { format!("{stem}-{number}") });
        slugs.find(|slug| !taken.contains(slug.as_str())).unwrap_or_default()
    }
}
