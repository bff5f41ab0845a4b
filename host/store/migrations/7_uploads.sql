-- The files of data sources.
CREATE TABLE uploads (
    position {serial},
    source TEXT NOT NULL REFERENCES records (id) ON DELETE CASCADE,
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    -- UTF-8. As bytes, names sort alike in every database.
    name {bytes} NOT NULL,
    size BIGINT NOT NULL,
    content_type TEXT NOT NULL,
    -- Empty unless the file is text.
    charset TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    updated_ms BIGINT NOT NULL,
    -- The last column, so that SQLite reads the others without it.
    content {bytes} NOT NULL,
    UNIQUE (source, name)
);
CREATE INDEX uploads_by_tenant ON uploads (tenant, env, position);

-- An upload locks its tenant's row, so that two cannot both take the last room in a quota.
CREATE TABLE upload_locks (tenant TEXT PRIMARY KEY);
