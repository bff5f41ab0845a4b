CREATE TABLE keys (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    created_ms BIGINT NOT NULL,
    revoked_ms BIGINT,
    -- JSON: its name, role, scope and tools.
    terms TEXT NOT NULL
);

CREATE TABLE buckets (
    id {serial},
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    plugin TEXT NOT NULL,
    used BIGINT NOT NULL,
    UNIQUE (tenant, env, plugin)
);

CREATE TABLE entries (
    bucket BIGINT NOT NULL REFERENCES buckets (id),
    key {bytes} NOT NULL,
    value {bytes} NOT NULL,
    PRIMARY KEY (bucket, key)
);

-- A row has entries of one scope that were written together, since a row for each would cost more than its call.
CREATE TABLE audit (
    id {serial},
    -- Of the latest.
    time_ms BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    -- A JSON array, the oldest first.
    entries TEXT NOT NULL
);

CREATE INDEX audit_by_scope ON audit (tenant, env, id);
CREATE INDEX audit_by_time ON audit (time_ms);
