CREATE INDEX keys_by_tenant ON keys (({tenant of key}));

ALTER TABLE messages ADD COLUMN end_user TEXT;

-- For a user's row: when all that was spent has refilled, so that the row can go.
ALTER TABLE accounts ADD COLUMN refilled_ms BIGINT;
CREATE INDEX accounts_by_time ON accounts (refilled_ms) WHERE refilled_ms IS NOT NULL;

-- 1 once an erasure has deleted keys. A database that has lost all of them must not open the server to everyone.
ALTER TABLE clock ADD COLUMN had_keys BIGINT NOT NULL DEFAULT 0;
-- The latest change that deleted plugins without leaving rows that say so. Nodes then read everything again.
ALTER TABLE clock ADD COLUMN purged BIGINT NOT NULL DEFAULT 0;

-- Only the tenants for which an admin has set something.
CREATE TABLE tenants (
    tenant TEXT PRIMARY KEY,
    revision BIGINT NOT NULL UNIQUE,
    suspended BIGINT NOT NULL,
    -- JSON.
    quotas TEXT NOT NULL
);

-- Tells the nodes what to forget. The tenant and the user are hashes.
CREATE TABLE erasures (
    revision BIGINT PRIMARY KEY,
    tenant TEXT NOT NULL,
    end_user TEXT,
    time_ms BIGINT NOT NULL
);

-- A row is deleted by the call that uses it. An empty user stands for none.
CREATE TABLE approvals (
    position {serial},
    id TEXT NOT NULL UNIQUE,
    -- A hash of the caller, the tool and the arguments.
    digest TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    end_user TEXT NOT NULL,
    status TEXT NOT NULL,
    decided_by TEXT,
    expires_ms BIGINT NOT NULL,
    size BIGINT NOT NULL,
    -- JSON: the tool, and who asked.
    document TEXT NOT NULL,
    arguments TEXT NOT NULL
);
CREATE INDEX approvals_by_scope ON approvals (tenant, env, position);
CREATE INDEX approvals_by_time ON approvals (expires_ms);

-- An empty user stands for the scope.
CREATE TABLE secrets (
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    end_user TEXT NOT NULL,
    name TEXT NOT NULL,
    -- Random, and new with each change.
    version TEXT NOT NULL,
    -- Until when one node may get a new token.
    lease_ms BIGINT NOT NULL,
    -- While the user has yet to consent: a hash of the link's id, and when the link expires.
    consent TEXT UNIQUE,
    expires_ms BIGINT,
    -- JSON: what may be shown of the secret.
    about TEXT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (tenant, env, end_user, name)
);
CREATE INDEX secrets_by_time ON secrets (expires_ms) WHERE expires_ms IS NOT NULL;
