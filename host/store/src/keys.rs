//! Who may use a server. Only a token's hash is stored.

mod cache;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use easy_ext::ext;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;
use toolcell_catalog::internal::DigestExt;
use toolcell_catalog::{Digest, Error, ErrorKind, Result, ScopeId};

pub(crate) use self::cache::KeyCache;
use crate::database::{failed, outage};
use crate::outage::{Health, HealthExt};
use crate::sql;
use crate::{Store, milliseconds};

/// How long an answer about keys is reused. Whoever changes them waits this long, so the change holds in
/// every process by the time that it returns.
const FRESH_FOR: Duration = Duration::from_millis(200);

/// What a key's holder may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// List and call its scope's tools, and read its context.
    Call,
    /// Also read its scope's audit trail.
    Manage,
    /// Everything, in every scope.
    Admin,
}

/// What a key is for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyPermissions {
    /// A note for people.
    pub name: String,
    /// The tools that it is narrowed to, as entries of a [`ToolFilter`](toolcell_catalog::ToolFilter).
    pub tools: Option<Vec<String>>,
    role: Role,
    scope: Option<ScopeId>,
}

/// A key, without its token.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Key {
    /// Names it in lists and in the audit trail. It is no secret.
    pub id: String,
    /// What it is for.
    pub terms: KeyPermissions,
    /// When it was made.
    pub created: SystemTime,
    /// When it was revoked, if it was.
    pub revoked: Option<SystemTime>,
}

#[derive(Serialize, Deserialize)]
struct StoredTerms {
    name: String,
    role: Role,
    scope: Option<(String, String)>,
    tools: Option<Vec<String>>,
}

impl Role {
    /// Whether it may do all that `other` may.
    pub fn includes(self, other: Self) -> bool {
        match self {
            Self::Call => other == Self::Call,
            Self::Manage => matches!(other, Self::Call | Self::Manage),
            Self::Admin => true,
        }
    }

    /// The role as it is spelled in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::Manage => "manage",
            Self::Admin => "admin",
        }
    }
}

impl KeyPermissions {
    /// For every scope and route.
    pub fn admin() -> Self {
        Self { name: String::new(), tools: None, role: Role::Admin, scope: None }
    }

    /// For one scope alone, where the most that it can have is [`Role::Manage`].
    pub fn tenant(scope: ScopeId, role: Role) -> Self {
        let role = if Role::Manage.includes(role) { role } else { Role::Manage };
        Self { role, scope: Some(scope), ..Self::admin() }
    }

    /// What its holder may do.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The one scope that it opens, unless it is an admin's.
    pub fn scope(&self) -> Option<&ScopeId> {
        self.scope.as_ref()
    }
}

impl Store {
    /// Makes a key, and gives its token, which cannot be had again.
    pub async fn create_key(&self, terms: KeyPermissions) -> Result<(Key, String)> {
        let id = random_hex::<6>()?;
        let token = format!("tc_{id}_{}", random_hex::<32>()?);
        let KeyPermissions { name, tools, role, scope } = terms;
        let scope = scope.map(|scope| (scope.tenant().to_string(), scope.env().to_string()));
        let row =
            sql::query("INSERT INTO keys (id, hash, created_ms, terms) VALUES ($1, $2, $3, $4) RETURNING *")
                .bind(id)
                .bind(Digest::of(&token).to_string())
                .bind(milliseconds(SystemTime::now()))
                .bind(serde_json::json!(StoredTerms { name, role, scope, tools }).to_string())
                .fetch_all(&self.database().await?.writers);
        let key = key(&row.await.map_err(failed)?.pop().ok_or_else(|| failed(sqlx::Error::RowNotFound))?)?;
        tokio::time::sleep(FRESH_FOR).await;
        Ok((key, token))
    }

    /// Every key, revoked ones included, the oldest first.
    pub async fn keys(&self) -> Result<Vec<Key>> {
        let rows = sql::query("SELECT * FROM keys ORDER BY created_ms, id")
            .fetch_all(&self.database().await?.readers);
        rows.await.map_err(failed)?.iter().map(key).collect()
    }

    /// Revokes the key with this id or token. None if there is no such key.
    pub async fn revoke_key(&self, id: &str) -> Result<Option<Key>> {
        let (mut change, revision) = self.begin_change().await?;
        let revoke = "UPDATE keys SET revoked_ms = COALESCE(revoked_ms, $1), revision = $4 \
                      WHERE id = $2 OR hash = $3 RETURNING *";
        let rows = sql::query(revoke)
            .bind(milliseconds(SystemTime::now()))
            .bind(id)
            .bind(Digest::of(id).to_string())
            .bind(revision)
            .fetch_all(&mut *change);
        let revoked = rows.await.map_err(failed)?.first().map(key).transpose()?;
        change.commit().await?;
        tokio::time::sleep(FRESH_FOR).await;
        Ok(revoked)
    }

    /// The key of a token, unless it is unknown or revoked. While a server's database is down, a key that it has
    /// seen holds for the [grace](Self::set_grace).
    pub async fn key_for(&self, token: &str) -> Result<Option<Arc<Key>>> {
        let (hash, now) = (Digest::of(token), Instant::now());
        match self.0.keys.get(hash) {
            Some((key @ Some(_), at)) if now < at + FRESH_FOR => Ok(key),
            known => Box::pin(self.check_key(hash, known.is_some(), now)).await,
        }
    }

    async fn check_key(&self, hash: Digest, is_known: bool, now: Instant) -> Result<Option<Arc<Key>>> {
        let reading = self.persistently(|| async {
            let row = sql::query("SELECT * FROM keys WHERE hash = $1 AND revoked_ms IS NULL")
                .bind(hash.to_string());
            let row = row.fetch_optional(&self.database().await?.readers).await.map_err(failed)?;
            row.as_ref().map(key).transpose()
        });
        match if is_known { self.unless_down(reading).await } else { reading.await } {
            Ok(key) => {
                let key = key.map(Arc::new);
                if key.is_some() || is_known {
                    self.0.keys.put(hash, key.clone(), now);
                }
                Ok(key)
            }
            Err(error) if self.health() == Health::Degraded => {
                self.0.keys.get(hash).map(|it| it.0).ok_or(error)
            }
            Err(error) => Err(error),
        }
    }

    /// So that a key which was revoked since it was last used does not hold in an outage.
    pub(crate) async fn forget_revoked_keys(&self, after: i64) -> Result<()> {
        if self.is_absent() || !self.0.keys.has_any() {
            return Ok(());
        }
        let revoked =
            sql::query_scalar("SELECT hash FROM keys WHERE revision > $1 ORDER BY revision").bind(after);
        let revoked: Vec<String> =
            revoked.fetch_all(&self.database().await?.readers).await.map_err(failed)?;
        let hashes = revoked.iter().filter_map(|hash| Digest::from_hex(hash));
        // One that is not known may be on its way in, if it is among the latest.
        let (count, now) = (revoked.len(), Instant::now());
        let is_wanted =
            |(place, hash): &(usize, Digest)| count - place <= 100 || self.0.keys.get(*hash).is_some();
        hashes.enumerate().filter(is_wanted).for_each(|(_, hash)| self.0.keys.put(hash, None, now));
        Ok(())
    }
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(KeysExt)]
pub impl Store {
    /// Whether a key has ever been made.
    async fn has_keys(&self) -> Result<bool> {
        let (cache, now) = (&self.0.keys, Instant::now());
        if !cache.has_any() && cache.had_none_at.lock().is_none_or(|at| at + FRESH_FOR <= now) {
            let any = || async {
                let any = sql::query("SELECT id FROM keys LIMIT 1");
                any.fetch_optional(&self.database().await?.readers).await.map_err(failed)
            };
            match Box::pin(self.persistently(any)).await? {
                Some(_) => cache.has_keys.store(true, Relaxed),
                None => *cache.had_none_at.lock() = Some(now),
            }
        }
        Ok(cache.has_any())
    }
}

fn read_terms(json: &str) -> Result<StoredTerms> {
    serde_json::from_str(json).map_err(|error| outage("has a key that cannot be read", &error))
}

/// The name in a key's stored terms.
pub(crate) fn name_in(terms: &str) -> Result<String> {
    read_terms(terms).map(|terms| terms.name)
}

fn key(row: &AnyRow) -> Result<Key> {
    let terms: String = row.try_get("terms").map_err(failed)?;
    let StoredTerms { name, role, scope, tools } = read_terms(&terms)?;
    let scope = scope.map(|(tenant, env)| ScopeId::new(tenant, env)).transpose()?;
    let time = |since_epoch: i64| UNIX_EPOCH + Duration::from_millis(since_epoch.unsigned_abs());
    Ok(Key {
        id: row.try_get("id").map_err(failed)?,
        terms: KeyPermissions { name, tools, role, scope },
        created: time(row.try_get("created_ms").map_err(failed)?),
        revoked: row.try_get::<Option<i64>, _>("revoked_ms").map_err(failed)?.map(time),
    })
}

/// A token is too random to guess, so a plain hash protects it as well as a slow one would.
pub(crate) fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::new(ErrorKind::Internal, format!("no random numbers: {error}")))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
