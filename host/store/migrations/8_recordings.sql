-- The recordings of failed calls, encrypted.
CREATE TABLE recordings (
    position {serial},
    id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    end_user TEXT,
    created_ms BIGINT NOT NULL,
    expires_ms BIGINT NOT NULL,
    size BIGINT NOT NULL,
    -- The last column, so that SQLite reads the others without it.
    sealed TEXT NOT NULL
);
CREATE INDEX recordings_by_tenant ON recordings (tenant, env, position);
CREATE INDEX recordings_by_expiry ON recordings (expires_ms);
