//! An entry of a sidecar's `databases`.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toolcell_catalog::internal::check_name;
use toolcell_catalog::{DatabaseGrant, HostPattern};

use super::values::{self, SecretTable};
use crate::config::toml::{Integer, Time};

/// A granted database. The source of its URL may have `{tenant}` and `{env}` in it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "DatabaseTable")]
pub(crate) struct Database {
    pub grant: DatabaseGrant,
    pub shared: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DatabaseTable {
    name: Option<String>,
    #[serde(deserialize_with = "values::template")]
    env: Option<String>,
    #[serde(deserialize_with = "values::host_path")]
    file: Option<String>,
    #[serde(deserialize_with = "values::template")]
    vault: Option<String>,
    stored: Option<String>,
    /// The stored secret's name, if it is not the database's.
    secret: Option<String>,
    #[serde(deserialize_with = "values::hosts")]
    hosts: Option<Vec<HostPattern>>,
    write: bool,
    shared: bool,
    rows: Option<Integer<1, 1_000_000>>,
    timeout: Option<Time>,
}

impl TryFrom<DatabaseTable> for Database {
    type Error = String;

    fn try_from(table: DatabaseTable) -> Result<Self, String> {
        const FORM: &str = r#"takes entries such as { name = "orders", env = "ORDERS_URL" }, with the URL in `env`, `file` or `stored`"#;
        let DatabaseTable { name, env, file, vault, stored, secret, hosts, write, shared, rows, timeout } =
            table;
        let name = name.ok_or(FORM)?;
        check_name(&name)
            .map_err(|error| format!("has a bad name: {}", error.message().trim_end_matches('.')))?;
        if secret.is_some() && stored.is_none() {
            return Err("has a `secret`, which goes with `stored`".to_owned());
        }
        if [&env, &file].into_iter().flatten().any(|it| it.contains("://")) {
            return Err(
                "must name the variable or the file that holds the URL, and not have the URL itself".into()
            );
        }
        let secret = stored.as_ref().map(|_| secret.unwrap_or_else(|| name.clone()));
        let table = SecretTable { env, file, vault, stored, name: secret, ..SecretTable::default() };
        let mut grant = DatabaseGrant::new(name, values::Secret::try_from(table)?.source.ok_or(FORM)?);
        (grant.hosts, grant.write, grant.timeout) = (hosts, write, timeout.map(|it| it.0));
        grant.rows = rows.map_or(grant.rows, |it| it.0 as usize);
        Ok(Self { grant, shared })
    }
}

pub(super) fn list<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Vec<Database>>, D::Error> {
    let databases = Vec::<Database>::deserialize(value)?;
    let mut names = std::collections::HashSet::new();
    match databases.iter().find(|it| !names.insert(&it.grant.name)) {
        Some(second) => Err(Error::custom(format!("has two entries named '{}'", second.grant.name))),
        None => Ok(Some(databases)),
    }
}
