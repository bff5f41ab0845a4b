//! API keys, which say who may use a server. Only the hash of a key's token is stored.

mod cache;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use easy_ext::ext;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::Row;
use sqlx::any::AnyRow;
use toolcell_catalog::internal::{DigestExt, PluginLevel, check_user};
use toolcell_catalog::{Digest, Error, ErrorKind, Offer, Result, ScopeId, TenantId};

pub(crate) use self::cache::KeyCache;
use crate::audit::AuditExt;
use crate::database::{failed, outage};
use crate::outage::{Health, HealthExt};
use crate::sql;
use crate::{Change, Store, milliseconds, rfc3339};

/// How long a cached key lookup is reused. Whoever changes a key waits this long, so the change holds in every process
/// by the time that the method returns.
const FRESH_FOR: Duration = Duration::from_millis(200);

/// The longest time that a key with an expiry may be made for.
pub const MAX_KEY_LIFETIME: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

/// What a key's holder may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// May list and call its scope's tools, and read its context.
    Call,
    /// May also read its scope's audit trail, decide its approvals, and manage its secrets and configured tools.
    Manage,
    /// May do everything, in every scope.
    Admin,
    /// May read the server's metrics, and nothing else.
    Metrics,
}

/// A key's name, role, scope and tools.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Terms {
    /// A note for people.
    pub name: String,
    /// The tools that the key is narrowed to, as entries of a [`ToolFilter`](toolcell_catalog::ToolFilter).
    pub tools: Option<Vec<String>>,
    /// How the key's tools are offered, if not as the server offers them.
    pub offer: Option<Offer>,
    /// The end user that all of the key's calls are for.
    pub user: Option<String>,
    /// When the key stops working.
    pub expires: Option<SystemTime>,
    role: Role,
    scope: Option<ScopeId>,
}

/// A key, without its token.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Key {
    /// Names the key in lists and in the audit trail. The id is not secret.
    pub id: String,
    /// What the key permits.
    pub terms: Terms,
    /// When the key was made.
    pub created: SystemTime,
    /// When the key was revoked, if it was.
    pub revoked: Option<SystemTime>,
}

#[derive(Serialize, Deserialize)]
struct StoredPermissions {
    name: String,
    role: Role,
    scope: Option<(String, String)>,
    tools: Option<Vec<String>>,
    offer: Option<Offer>,
    user: Option<String>,
    expires_ms: Option<i64>,
}

impl Role {
    /// Whether this role may do all that `other` may.
    pub fn includes(self, other: Self) -> bool {
        match self {
            Self::Call | Self::Metrics => other == self,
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
            Self::Metrics => "metrics",
        }
    }
}

impl Terms {
    /// An admin's permissions, which cover every scope and route.
    pub fn admin() -> Self {
        Self {
            name: String::new(),
            tools: None,
            offer: None,
            user: None,
            expires: None,
            role: Role::Admin,
            scope: None,
        }
    }

    /// Permissions for the server's metrics alone.
    pub fn metrics() -> Self {
        Self { role: Role::Metrics, ..Self::admin() }
    }

    /// Permissions for one scope. [`Role::Admin`] is lowered to [`Role::Manage`].
    pub fn tenant(scope: ScopeId, role: Role) -> Self {
        let role = if role == Role::Admin { Role::Manage } else { role };
        Self { role, scope: Some(scope), ..Self::admin() }
    }

    /// What the key's holder may do.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The one scope that the key opens, or `None` for a key of the whole server.
    pub fn scope(&self) -> Option<&ScopeId> {
        self.scope.as_ref()
    }
}

impl Store {
    /// Makes a key, and returns it with its token. The token cannot be retrieved later.
    pub async fn create_key(&self, terms: Terms) -> Result<(Key, String)> {
        let id = random_hex::<6>()?;
        let token = format!("tc_{id}_{}", random_hex::<32>()?);
        let Terms { name, tools, offer, user, expires, role, scope } = terms;
        user.as_deref().map(check_user).transpose()?;
        let expires_ms = expires.map(milliseconds);
        let scope = scope.map(|scope| (scope.tenant().to_string(), scope.env().to_string()));
        let row =
            sql::query("INSERT INTO keys (id, hash, created_ms, terms) VALUES ($1, $2, $3, $4) RETURNING *")
                .bind(id)
                .bind(Digest::of(&token).to_string())
                .bind(milliseconds(SystemTime::now()))
                .bind(
                    json!(StoredPermissions { name, role, scope, tools, offer, user, expires_ms })
                        .to_string(),
                )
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

    /// Revokes the key with this id or token. Returns `None` if there is no such key.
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

    /// The key of a token, unless it is unknown, expired or revoked. While the database is down, a key that this process has
    /// seen stays valid for the [grace period](Self::set_grace).
    pub async fn key_for(&self, token: &str) -> Result<Option<Arc<Key>>> {
        let hash = Digest::of(token);
        let now = Instant::now();
        let key = match self.0.keys.get(hash) {
            Some((key @ Some(_), at)) if now < at + FRESH_FOR => key,
            known => Box::pin(self.check_key(hash, known.is_some(), now)).await?,
        };
        Ok(key.filter(|key| !key.is_expired()))
    }

    async fn check_key(&self, hash: Digest, is_known: bool, now: Instant) -> Result<Option<Arc<Key>>> {
        let reading = self.with_retries(|| async {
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

    /// Marks keys as revoked in the cache, so that one which was revoked since its last use is not accepted in an
    /// outage.
    pub(crate) async fn forget_revoked_keys(&self, after: i64) -> Result<()> {
        if self.is_absent() || !self.0.keys.has_any() {
            return Ok(());
        }
        let revoked =
            sql::query_scalar("SELECT hash FROM keys WHERE revision > $1 ORDER BY revision").bind(after);
        let revoked: Vec<String> =
            revoked.fetch_all(&self.database().await?.readers).await.map_err(failed)?;
        let hashes = revoked.iter().filter_map(|hash| Digest::from_hex(hash));
        // The latest revocations are cached even for unknown keys, since a lookup of one may still be in flight.
        let count = revoked.len();
        let now = Instant::now();
        for (index, hash) in hashes.enumerate() {
            if count - index <= 100 || self.0.keys.get(hash).is_some() {
                self.0.keys.put(hash, None, now);
            }
        }
        Ok(())
    }
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(KeysExt)]
pub impl Store {
    /// The keys of one tenant, or of the whole server, whose id sorts after `after`.
    async fn keys_after(&self, tenant: Option<&TenantId>, after: &str, limit: u16) -> Result<Vec<Key>> {
        let database = self.database().await?;
        let of_tenant = tenant.map_or("$1 = ''", |_| "{tenant of key} = $1");
        let select =
            database.query(&format!("SELECT * FROM keys WHERE {of_tenant} AND id > $2 ORDER BY id LIMIT $3"));
        let select = select
            .bind(tenant.map_or("", TenantId::as_str))
            .bind(after.replace('\0', ""))
            .bind(i64::from(limit));
        select.fetch_all(&database.readers).await.map_err(failed)?.iter().map(key).collect()
    }

    /// Records in the audit trail that someone created or revoked a key.
    async fn record_key_change(&self, action: &str, key: &Key, by: Option<&str>) {
        let level = key.terms.scope().cloned().map_or(PluginLevel::Everyone, PluginLevel::Scope);
        let change =
            Change::new(action, "key", &key.terms.name, Some(&key.id)).of_user(key.terms.user.as_deref());
        self.record_changes(&level, by, [change]).await;
    }

    /// Whether a key has ever been made.
    async fn has_keys(&self) -> Result<bool> {
        let cache = &self.0.keys;
        let now = Instant::now();
        if !cache.has_any() && cache.had_none_at.lock().is_none_or(|at| at + FRESH_FOR <= now) {
            let any = || async {
                let any = sql::query(
                    "SELECT revision FROM clock WHERE had_keys = 1 OR EXISTS (SELECT 1 FROM keys)",
                );
                any.fetch_optional(&self.database().await?.readers).await.map_err(failed)
            };
            match Box::pin(self.with_retries(any)).await? {
                Some(_) => cache.has_keys.store(true, Relaxed),
                None => *cache.had_none_at.lock() = Some(now),
            }
        }
        Ok(cache.has_any())
    }
}

/// Methods of [`Key`] for Toolcell's own crates.
#[ext(KeyExt)]
pub impl Key {
    /// Whether the key's time has run out.
    fn is_expired(&self) -> bool {
        self.terms.expires.is_some_and(|expires| expires <= SystemTime::now())
    }

    /// The key as commands and routes show it.
    fn to_json(&self) -> Value {
        let (terms, time) = (&self.terms, |time| rfc3339(milliseconds(time)));
        json!({
            "id": self.id,
            "name": terms.name,
            "role": terms.role(),
            "tenant": terms.scope().map(|it| it.tenant().as_str()),
            "env": terms.scope().map(|it| it.env().as_str()),
            "user": terms.user,
            "tools": terms.tools,
        "offer": terms.offer,
            "created": time(self.created),
            "expires": terms.expires.map(time),
            "revoked": self.revoked.map(time),
        })
    }
}

fn read_permissions(json: &str) -> Result<StoredPermissions> {
    serde_json::from_str(json).map_err(|error| outage("has a key that cannot be read", &error))
}

/// Reads the name from a key's stored permissions.
pub(crate) fn stored_name(terms: &str) -> Result<String> {
    read_permissions(terms).map(|terms| terms.name)
}

fn key(row: &AnyRow) -> Result<Key> {
    let terms: String = row.try_get("terms").map_err(failed)?;
    let StoredPermissions { name, role, scope, tools, offer, user, expires_ms } = read_permissions(&terms)?;
    let scope = scope.map(|(tenant, env)| ScopeId::new(tenant, env)).transpose()?;
    let time = |since_epoch: i64| UNIX_EPOCH + Duration::from_millis(since_epoch.unsigned_abs());
    Ok(Key {
        id: row.try_get("id").map_err(failed)?,
        terms: Terms { name, tools, offer, user, expires: expires_ms.map(time), role, scope },
        created: time(row.try_get("created_ms").map_err(failed)?),
        revoked: row.try_get::<Option<i64>, _>("revoked_ms").map_err(failed)?.map(time),
    })
}

/// Random bytes in hex. A token made of them cannot be guessed, so a plain hash protects it as well as a slow one
/// would.
pub(crate) fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::new(ErrorKind::Internal, format!("no random numbers: {error}")))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
