PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'keys, values and audit','2026-12-29 05:38:17',1,X'35649BE72B63AF3F60ACA8159030A8CBBCBB77B7470A282C3DB18B4FF6700371A5B9E7A68107CBF93CB29E11F80BAA8F',3390290);
INSERT INTO "_sqlx_migrations" VALUES(2,'delivery','2026-12-29 05:38:17',1,X'7E68B97C6512B98E287A1265CD0393FAADCCDBBD25BDD1CF4F8474A988434AE99769F2630B192C6D8FEB179F7DF8352E',4234914);
INSERT INTO "_sqlx_migrations" VALUES(3,'stored plugins, quotas and usage','2026-12-29 05:38:17',1,X'F8E153683FDC5E87180579172B4923F2E0EE55DB9B0CC3C3DDF27433988EA9A849791D89A88FAC8FE6BCF2F4185CDFAF',3945137);
CREATE TABLE accounts (
    tenant TEXT PRIMARY KEY,
    -- JSON.
    document TEXT NOT NULL
);
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time_ms BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    -- JSON.
    record TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1798522698804,'acme','prod','{"id":0,"time_ms":1798522698804,"tenant":"acme","env":"prod","user":"6d8f4feb5486","plugin":"notes","plugin_digest":"43becc67f2684c29031db5d65ff09e37c8b14054d69aa0e665597782800d15dd","operation":"save","argument_digest":"a0fdda9ad6ed4bbdeaa4357898bb1f75e827894919e465bc668cec46790d6736","call_id":null,"nested":false,"outcome":"ok","fuel":9853,"duration_us":9036,"peak_memory":1115200,"refusals":[]}');
INSERT INTO "audit" VALUES(2,1798522698806,'acme','prod','{"id":0,"time_ms":1798522698806,"tenant":"acme","env":"prod","user":"e0bc2f4d1bba","plugin":"notes","plugin_digest":"43becc67f2684c29031db5d65ff09e37c8b14054d69aa0e665597782800d15dd","operation":"get","argument_digest":"fe53d2b22a8fd6e0b2e8cc086d7447c8f9d30d58980e5792327a60945878ea8a","call_id":null,"nested":false,"outcome":"tool","fuel":9916,"duration_us":635,"peak_memory":1115200,"refusals":[]}');
INSERT INTO "audit" VALUES(3,1798522698807,'acme','prod','{"id":0,"time_ms":1798522698807,"tenant":"acme","env":"prod","user":"9e14c1ef6c57","plugin":"number","plugin_digest":"56653f599a9ab675f85b91d948786b61be5b335d504af22311649bbff01d57ea","operation":"run","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":2,"duration_us":116,"peak_memory":0,"refusals":[]}');
INSERT INTO "audit" VALUES(4,1798522698812,'initech','prod','{"id":0,"time_ms":1798522698812,"tenant":"initech","env":"prod","user":"478eca720d8e","plugin":"notes","plugin_digest":"43becc67f2684c29031db5d65ff09e37c8b14054d69aa0e665597782800d15dd","operation":"save","argument_digest":"a0fdda9ad6ed4bbdeaa4357898bb1f75e827894919e465bc668cec46790d6736","call_id":null,"nested":false,"outcome":"ok","fuel":9853,"duration_us":3477,"peak_memory":1115200,"refusals":[]}');
INSERT INTO "audit" VALUES(5,1798522704121,'acme','prod','{"id":0,"time_ms":1798522704121,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":55474,"duration_us":202,"peak_memory":1250536,"refusals":[]}');
INSERT INTO "audit" VALUES(6,1798522704121,'acme','prod','{"id":0,"time_ms":1798522704121,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"prepare","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":154921,"duration_us":92,"peak_memory":1250536,"refusals":[]}');
INSERT INTO "audit" VALUES(7,1798522704129,'acme','prod','{"id":0,"time_ms":1798522704129,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":54848,"duration_us":163,"peak_memory":1250536,"refusals":[]}');
INSERT INTO "audit" VALUES(8,1798522704129,'acme','prod','{"id":0,"time_ms":1798522704129,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"prepare","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":86842,"duration_us":94,"peak_memory":1250536,"refusals":[]}');
INSERT INTO "audit" VALUES(9,1798522708412,'acme','prod','{"id":0,"time_ms":1798522708412,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":20167,"duration_us":138,"peak_memory":1250200,"refusals":[]}');
INSERT INTO "audit" VALUES(10,1798522708412,'acme','prod','{"id":0,"time_ms":1798522708412,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":64477,"duration_us":115,"peak_memory":1250536,"refusals":[]}');
INSERT INTO "audit" VALUES(11,1798522708432,'acme','prod','{"id":0,"time_ms":1798522708432,"tenant":"acme","env":"prod","user":"478eca720d8e","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"5f8bb6678dbb05621d6adf6679b37e5a637d94686d68bf881045b1916b3be687","call_id":null,"nested":false,"outcome":"ok","fuel":124625,"duration_us":11367,"peak_memory":1250536,"refusals":[]}');
INSERT INTO "audit" VALUES(12,1798522708444,'acme','prod','{"id":0,"time_ms":1798522708444,"tenant":"acme","env":"prod","user":"478eca720d8e","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"c9598b81dff02fa5f78ddfe91d9fd37e6886b22eddb9fa2b4798d01536daf60f","call_id":null,"nested":false,"outcome":"ok","fuel":124138,"duration_us":10799,"peak_memory":1250536,"refusals":[]}');
INSERT INTO "audit" VALUES(13,1798522708456,'acme','prod','{"id":0,"time_ms":1798522708456,"tenant":"acme","env":"prod","user":"478eca720d8e","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"2b5800c7f17075197cde68d49d45cf9e11b6bd2fd9bc3f867a84cbc5098d0221","call_id":null,"nested":false,"outcome":"tool","fuel":135046,"duration_us":10774,"peak_memory":1250536,"refusals":[]}');
INSERT INTO "audit" VALUES(14,1798522708468,'acme','prod','{"id":0,"time_ms":1798522708468,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"poll","argument_digest":"ebb3bb898b6b8b7813eca24c35bc9c4ed3cc72b40aa4aebfd8829640d7bab04c","call_id":null,"nested":false,"outcome":"ok","fuel":133449,"duration_us":3033,"peak_memory":1250536,"refusals":[]}');
INSERT INTO "audit" VALUES(15,1798522708468,'acme','prod','{"id":0,"time_ms":1798522708468,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"render","argument_digest":"204b37a3c2361912c649e5569db7889374bc3d16059c41b2f02bcf81edd0107a","call_id":null,"nested":false,"outcome":"ok","fuel":54762,"duration_us":148,"peak_memory":1250200,"refusals":[]}');
CREATE TABLE buckets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    plugin TEXT NOT NULL,
    used BIGINT NOT NULL,
    UNIQUE (tenant, env, plugin)
);
INSERT INTO "buckets" VALUES(1,'acme','prod','notes',115);
INSERT INTO "buckets" VALUES(2,'initech','prod','notes',115);
CREATE TABLE clock (revision BIGINT NOT NULL);
INSERT INTO "clock" VALUES(11);
CREATE TABLE components (
    digest TEXT PRIMARY KEY,
    -- How many versions of plugins have it.
    uses BIGINT NOT NULL,
    wasm BLOB NOT NULL
);
INSERT INTO "components" VALUES('0a3d46baa655210d5a9c8bd623f856311f88814fd5d7fbd95078dda3a15b19a6',1,X'0061736D0D00010001220061736D010000000105016000017F03020100070501016600000A0601040041010B0204010000000705014000007906070100000100016608060100000000000B0901000372756E010000');
INSERT INTO "components" VALUES('56653f599a9ab675f85b91d948786b61be5b335d504af22311649bbff01d57ea',1,X'0061736D0D00010001220061736D010000000105016000017F03020100070501016600000A0601040041020B0204010000000705014000007906070100000100016608060100000000000B0901000372756E010000');
INSERT INTO "components" VALUES('adbb61f7c0fe52d2600eef8ce7819d4eca3d8549f0bd7c43e1f4b8d45980b4cc',1,X'0061736D0D00010001220061736D010000000105016000017F03020100070501016600000A0601040041030B0204010000000705014000007906070100000100016608060100000000000B0901000372756E010000');
CREATE TABLE credentials_key (fingerprint TEXT NOT NULL);
INSERT INTO "credentials_key" VALUES('e685e45bbf27b51fa33fc9f31424e654');
CREATE TABLE entries (
    bucket BIGINT NOT NULL REFERENCES buckets (id),
    key BLOB NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (bucket, key)
);
INSERT INTO "entries" VALUES(1,X'5468C3A9',X'7B2274657874223A2249742773206265737420617420383020C2B0432E5C6E53746565702062726965666C792E227D');
INSERT INTO "entries" VALUES(2,X'5468C3A9',X'7B2274657874223A2249742773206265737420617420383020C2B0432E5C6E53746565702062726965666C792E227D');
CREATE TABLE keys (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    created_ms BIGINT NOT NULL,
    revoked_ms BIGINT,
    -- JSON: its name, role, scope and tools.
    terms TEXT NOT NULL
, revision BIGINT);
INSERT INTO "keys" VALUES('478eca720d8e','f24aa4da852a554b9d30802d05b8d1339ee8989a59d4c06f3840b74fad327b0b',1798522697576,NULL,'{"name":"admin","role":"admin","scope":null,"tools":null}',NULL);
INSERT INTO "keys" VALUES('6d8f4feb5486','190e604bfa18569354cad944fb1ebb8af5ffdc28555de85a8d6d28d3d8df5639',1798522697812,NULL,'{"name":"manage","role":"manage","scope":["acme","prod"],"tools":null}',NULL);
INSERT INTO "keys" VALUES('e0bc2f4d1bba','f56144362e64eaa2cdba371271840f5d3d6e094e547958982ae5492c44fc31fc',1798522698049,NULL,'{"name":"narrowed","role":"call","scope":["acme","prod"],"tools":["notes__get"]}',NULL);
INSERT INTO "keys" VALUES('9e14c1ef6c57','db5a756b9df0c1be77748191f2c7d6d16afb671f944c0e3d173287a6402f89ea',1798522698285,1798522708545,'{"name":"revoked","role":"call","scope":["acme","prod"],"tools":null}',11);
CREATE TABLE messages (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    tool TEXT NOT NULL,
    status TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    -- Hashes: of the scope and the provider's id, and of the tool and the idempotency key. With one short column
    -- to look up, a planner without statistics cannot choose the wrong index.
    external TEXT,
    idempotency TEXT,
    -- Until when a pending message's sender is known to live.
    lease_ms BIGINT NOT NULL,
    version BIGINT NOT NULL,
    -- JSON.
    document TEXT NOT NULL
);
INSERT INTO "messages" VALUES(1,'58937f70-66cf-4605-b52d-71255d9324a6','acme','prod','057fee9e-2d36-4519-ac2d-ae36b98f99d1','delivered',1798522708421,'473139a78bfc2ebb52741449710364a3','5b3119e02876d7c6f8d709ee83eb7ce1',1798522718421,2,'{"channel":"sms","external_id":"first","idempotency_key":"first","to":"+14155550100","from":null,"subject":null,"body":"first","note":null,"error":null,"provider_status":"delivered","delivered_at":null,"details":{},"history":[{"external_id":"first","status":"delivered"}],"seen":["3dd772068059d1e2"],"updated_ms":1798522708468}');
INSERT INTO "messages" VALUES(2,'fa169841-f2eb-4a5c-85c4-560090cb9ceb','acme','prod','057fee9e-2d36-4519-ac2d-ae36b98f99d1','sent',1798522708433,'e3792a3964cb0dba919f275d38e0bf67','a28aae66c485100f625459b798f01f09',1798522718433,1,'{"channel":"sms","external_id":"second","idempotency_key":"second","to":"+14155550100","from":null,"subject":null,"body":"second","note":null,"error":null,"provider_status":null,"delivered_at":null,"details":{},"history":[],"seen":[],"updated_ms":1798522708439}');
INSERT INTO "messages" VALUES(3,'8882537d-9811-4316-9e2e-149d63f19f70','acme','prod','057fee9e-2d36-4519-ac2d-ae36b98f99d1','failed',1798522708445,NULL,'721aba0bd23e81bab252de4ef27e3e79',1798522718445,1,'{"channel":"sms","external_id":null,"idempotency_key":"refused","to":"+14155550100","from":null,"subject":null,"body":"refused","note":null,"error":"the API answered with status 400: {\"id\": \"refused\"}","provider_status":null,"delivered_at":null,"details":{},"history":[],"seen":[],"updated_ms":1798522708454}');
CREATE TABLE plugins (
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    -- In lower case.
    name TEXT NOT NULL,
    revision BIGINT NOT NULL UNIQUE,
    -- JSON: its name, versions and settings. NULL once it is deleted.
    document TEXT,
    PRIMARY KEY (tenant, env, name)
);
INSERT INTO "plugins" VALUES('','','number',3,'{"name":"number","versions":[{"digest":"56653f599a9ab675f85b91d948786b61be5b335d504af22311649bbff01d57ea","size":85,"signature":null,"stored_ms":1798522698734,"stored_by":"478eca720d8e"},{"digest":"0a3d46baa655210d5a9c8bd623f856311f88814fd5d7fbd95078dda3a15b19a6","size":85,"signature":null,"stored_ms":1798522698704,"stored_by":"478eca720d8e"}],"settings":"[descriptions]\nrun = \"Gives a number.\"\n"}');
INSERT INTO "plugins" VALUES('globex','prod','number',4,'{"name":"number","versions":[{"digest":"adbb61f7c0fe52d2600eef8ce7819d4eca3d8549f0bd7c43e1f4b8d45980b4cc","size":85,"signature":null,"stored_ms":1798522698764,"stored_by":"478eca720d8e"}],"settings":null}');
INSERT INTO "plugins" VALUES('','','deleted',6,NULL);
CREATE TABLE records (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    -- JSON. Credentials are encrypted.
    document TEXT NOT NULL
);
INSERT INTO "records" VALUES(1,'44342695-6a06-4415-8f9b-128377f7a37f','acme','prod','{"id":"44342695-6a06-4415-8f9b-128377f7a37f","kind":"data_source","slug":"provider","created_ms":1798522698814,"updated_ms":1798522698814,"definition":{"name":"provider","uri":"http://127.0.0.1:24817","description":"","status":"active"},"prepared":{"origin":null,"auth":null,"parameters":null,"read_only":false},"sealed":null}');
INSERT INTO "records" VALUES(2,'057fee9e-2d36-4519-ac2d-ae36b98f99d1','acme','prod','{"id":"057fee9e-2d36-4519-ac2d-ae36b98f99d1","kind":"configured_tool","slug":"send","created_ms":1798522704122,"updated_ms":1798522704122,"definition":{"name":"send","intent":"sms","body":{"tool_body_type":"rest_api","url":"http://127.0.0.1:24817/send","auth":{"type":"bearer"}},"data_source_id":"44342695-6a06-4415-8f9b-128377f7a37f","description":"","status":"active","timeout":"20s"},"prepared":{"origin":"http://127.0.0.1:24817","auth":{"as":"bearer","token":"/auth/token"},"parameters":{"type":"object","properties":{"to":{"type":"string","minLength":1,"description":"The recipient''s number, in E.164 form such as +14155550100."},"body":{"type":"string","minLength":1,"description":"The text of the message."},"from":{"type":"string","minLength":1,"description":"The sender, in place of the tool''s default."}},"required":["to","body"],"additionalProperties":false},"read_only":false},"sealed":"jiFPxpLE2HGMbNjZGDpzDgdP0I3WM32FrjSlg7X8/v87wsh2zS+eheEwqifhfUbuMFbcnvE/iwFg+IIWeeRnGJsEKis="}');
INSERT INTO "records" VALUES(3,'201056dc-4c0e-4666-95c9-222bfe410a23','acme','prod','{"id":"201056dc-4c0e-4666-95c9-222bfe410a23","kind":"configured_tool","slug":"events","created_ms":1798522704129,"updated_ms":1798522704129,"definition":{"name":"events","intent":"status_poller","body":{"tool_body_type":"rest_api","url":"http://127.0.0.1:24817/events","auth":{"type":"bearer"}},"data_source_id":"44342695-6a06-4415-8f9b-128377f7a37f","description":"","status":"active","timeout":"20s"},"prepared":{"origin":"http://127.0.0.1:24817","auth":{"as":"bearer","token":"/auth/token"},"parameters":{"type":"object","properties":{},"required":[],"additionalProperties":false},"read_only":true},"sealed":"bZC0K6am69dVpyxz3iEwBxEL6NrLoKpe4rNWfgaMVwvxEDMqjMVJssC2uXQjHrXtWzfU+p6fgsuUrcjXt7XWzE68Khs="}');
INSERT INTO "records" VALUES(4,'acde3ae6-813d-48bb-8949-41212f7945ac','acme','prod','{"id":"acde3ae6-813d-48bb-8949-41212f7945ac","kind":"status_updater","slug":"updater","created_ms":1798522708412,"updated_ms":1798522708412,"definition":{"name":"updater","status":"inactive","cron_expression":"*/5 * * * *","sender_tool_ids":["057fee9e-2d36-4519-ac2d-ae36b98f99d1"],"updater_tool_id":"201056dc-4c0e-4666-95c9-222bfe410a23","updater_body":{"updater_body_type":"restapi"},"message_config":{"type":"custom","body":"{\"external_id\": {{ id }}, \"status\": {{ state }}}"},"description":"","timezone":"UTC","overlap":"30m","max_age":"72h"},"prepared":{"origin":null,"auth":null,"parameters":null,"read_only":false},"sealed":null}');
CREATE TABLE revisions (
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    revision BIGINT NOT NULL UNIQUE,
    PRIMARY KEY (tenant, env)
);
INSERT INTO "revisions" VALUES('acme','prod',10);
CREATE TABLE runs (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    updater TEXT NOT NULL REFERENCES schedules (updater) ON DELETE CASCADE,
    -- JSON.
    document TEXT NOT NULL
);
INSERT INTO "runs" VALUES(1,'acde3ae6-813d-48bb-8949-41212f7945ac','{"id":"b2c525ab-bf79-47c2-b474-5fddddd1d714","trigger":"request","tick_at":null,"status":"success","error":null,"started_at":"2026-12-29T05:38:28.464Z","finished_at":"2026-12-29T05:38:28.472Z","window_start":"2026-12-26T05:08:28.412Z","pages":1,"events":1,"updated":1,"unchanged":0,"missed":0,"malformed":0,"skipped":0,"first_malformed":null}');
CREATE TABLE schedules (
    updater TEXT PRIMARY KEY REFERENCES records (id) ON DELETE CASCADE,
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    due_ms BIGINT NOT NULL,
    polled_ms BIGINT NOT NULL,
    lease_ms BIGINT NOT NULL,
    -- Rises with each lease, so that a node which lost its own can tell.
    fence BIGINT NOT NULL,
    -- JSON.
    last_run TEXT
);
INSERT INTO "schedules" VALUES('acde3ae6-813d-48bb-8949-41212f7945ac','acme','prod',9223372036854775807,1798522708464,0,2,'{"id":"b2c525ab-bf79-47c2-b474-5fddddd1d714","trigger":"request","tick_at":null,"status":"success","error":null,"started_at":"2026-12-29T05:38:28.464Z","finished_at":"2026-12-29T05:38:28.472Z","window_start":"2026-12-26T05:08:28.412Z","pages":1,"events":1,"updated":1,"unchanged":0,"missed":0,"malformed":0,"skipped":0,"first_malformed":null}');
CREATE TABLE usage (
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    -- Since 1970.
    minute BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    errors BIGINT NOT NULL,
    fuel BIGINT NOT NULL,
    duration_us BIGINT NOT NULL,
    max_duration_us BIGINT NOT NULL,
    PRIMARY KEY (tenant, env, minute)
);
INSERT INTO "usage" VALUES('acme','prod',29975378,14,2,1028520,46712,11367);
INSERT INTO "usage" VALUES('initech','prod',29975378,1,0,9853,3477,3477);
CREATE INDEX audit_by_scope ON audit (tenant, env, id);
CREATE INDEX audit_by_time ON audit (time_ms);
CREATE INDEX records_by_scope ON records (tenant, env, position);
CREATE INDEX schedules_by_time ON schedules (due_ms);
CREATE INDEX schedules_by_scope ON schedules (tenant, env);
CREATE INDEX runs_by_updater ON runs (updater, position);
CREATE INDEX messages_by_scope ON messages (tenant, env, position);
CREATE INDEX messages_by_status ON messages (tenant, env, status, position);
CREATE INDEX messages_by_tool ON messages (tool, position);
CREATE INDEX messages_by_external ON messages (external);
CREATE UNIQUE INDEX messages_by_idempotency ON messages (idempotency) WHERE idempotency IS NOT NULL;
CREATE INDEX messages_pending ON messages (lease_ms) WHERE status = 'pending';
CREATE INDEX messages_sent ON messages (tool, created_ms, position) WHERE status = 'sent';
CREATE INDEX keys_by_revision ON keys (revision) WHERE revision IS NOT NULL;
CREATE INDEX usage_by_time ON usage (minute);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('buckets',2);
INSERT INTO "sqlite_sequence" VALUES('records',4);
INSERT INTO "sqlite_sequence" VALUES('audit',15);
INSERT INTO "sqlite_sequence" VALUES('messages',3);
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;
