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
INSERT INTO "_sqlx_migrations" VALUES(1,'keys, values and audit','2026-12-29 20:05:34',1,X'0422332EBF1491919D4BD35416051A76CEC2D70999C6168E560DAA82ACAD7408D402D2D30E47BF02E26B5348A114387C',1338315);
INSERT INTO "_sqlx_migrations" VALUES(2,'delivery','2026-12-29 20:05:34',1,X'7E68B97C6512B98E287A1265CD0393FAADCCDBBD25BDD1CF4F8474A988434AE99769F2630B192C6D8FEB179F7DF8352E',1930348);
INSERT INTO "_sqlx_migrations" VALUES(3,'stored plugins, quotas and usage','2026-12-29 20:05:34',1,X'F8E153683FDC5E87180579172B4923F2E0EE55DB9B0CC3C3DDF27433988EA9A849791D89A88FAC8FE6BCF2F4185CDFAF',1563991);
CREATE TABLE accounts (
    tenant TEXT PRIMARY KEY,
    -- JSON.
    document TEXT NOT NULL
);
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Of the latest.
    time_ms BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    -- A JSON array, the oldest first.
    entries TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1798574735963,'acme','prod','[{"id":0,"time_ms":1798574735959,"tenant":"acme","env":"prod","user":"efd8bd4ffb5e","plugin":"notes","plugin_digest":"c2a8ecaa4a94e78a99cb29ab6f078c5cdb34ed687208bc4f075ee1ee9bd28c19","operation":"save","argument_digest":"a0fdda9ad6ed4bbdeaa4357898bb1f75e827894919e465bc668cec46790d6736","call_id":null,"nested":false,"outcome":"ok","fuel":9853,"duration_us":3666,"peak_memory":1115200,"refusals":[]},{"id":0,"time_ms":1798574735962,"tenant":"acme","env":"prod","user":"c0d7379eeacb","plugin":"notes","plugin_digest":"c2a8ecaa4a94e78a99cb29ab6f078c5cdb34ed687208bc4f075ee1ee9bd28c19","operation":"get","argument_digest":"fe53d2b22a8fd6e0b2e8cc086d7447c8f9d30d58980e5792327a60945878ea8a","call_id":null,"nested":false,"outcome":"tool","fuel":9916,"duration_us":737,"peak_memory":1115200,"refusals":[]},{"id":0,"time_ms":1798574735963,"tenant":"acme","env":"prod","user":"65830bfbbe06","plugin":"number","plugin_digest":"56653f599a9ab675f85b91d948786b61be5b335d504af22311649bbff01d57ea","operation":"run","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":2,"duration_us":99,"peak_memory":0,"refusals":[]}]');
INSERT INTO "audit" VALUES(2,1798574735967,'initech','prod','[{"id":0,"time_ms":1798574735967,"tenant":"initech","env":"prod","user":"91d2a66c1005","plugin":"notes","plugin_digest":"c2a8ecaa4a94e78a99cb29ab6f078c5cdb34ed687208bc4f075ee1ee9bd28c19","operation":"save","argument_digest":"a0fdda9ad6ed4bbdeaa4357898bb1f75e827894919e465bc668cec46790d6736","call_id":null,"nested":false,"outcome":"ok","fuel":9853,"duration_us":2336,"peak_memory":1115200,"refusals":[]}]');
INSERT INTO "audit" VALUES(3,1798574738008,'acme','prod','[{"id":0,"time_ms":1798574737998,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":55404,"duration_us":365,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574737998,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"prepare","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":154921,"duration_us":125,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574738008,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":54848,"duration_us":249,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574738008,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"prepare","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":86801,"duration_us":99,"peak_memory":1250536,"refusals":[]}]');
INSERT INTO "audit" VALUES(4,1798574739435,'acme','prod','[{"id":0,"time_ms":1798574739393,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":20167,"duration_us":135,"peak_memory":1250200,"refusals":[]},{"id":0,"time_ms":1798574739393,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":64477,"duration_us":110,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574739413,"tenant":"acme","env":"prod","user":"91d2a66c1005","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"5f8bb6678dbb05621d6adf6679b37e5a637d94686d68bf881045b1916b3be687","call_id":null,"nested":false,"outcome":"ok","fuel":124584,"duration_us":13369,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574739421,"tenant":"acme","env":"prod","user":"91d2a66c1005","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"c9598b81dff02fa5f78ddfe91d9fd37e6886b22eddb9fa2b4798d01536daf60f","call_id":null,"nested":false,"outcome":"ok","fuel":124096,"duration_us":6416,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574739428,"tenant":"acme","env":"prod","user":"91d2a66c1005","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"2b5800c7f17075197cde68d49d45cf9e11b6bd2fd9bc3f867a84cbc5098d0221","call_id":null,"nested":false,"outcome":"tool","fuel":135046,"duration_us":5531,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574739435,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"poll","argument_digest":"677fd84eb5712075928b108f295c5585303e853b59f655f4b7d4c32676affbdf","call_id":null,"nested":false,"outcome":"ok","fuel":133450,"duration_us":2821,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574739435,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"render","argument_digest":"368c37448a7d934545d8392fe7e81db2bcbf53e15464f6a0a17eb20f2a46c0cf","call_id":null,"nested":false,"outcome":"ok","fuel":54762,"duration_us":185,"peak_memory":1250200,"refusals":[]}]');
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
INSERT INTO "keys" VALUES('91d2a66c1005','f9d10e6bc630d269cc2a653f08dfba7bb425b5be9be8f18e44dd9af7e48c6215',1798574734933,NULL,'{"name":"admin","role":"admin","scope":null,"tools":null}',NULL);
INSERT INTO "keys" VALUES('efd8bd4ffb5e','f3612a0407371955a52aa5fdb53932e424c09c27f1de87c80581400344fa1d8d',1798574735151,NULL,'{"name":"manage","role":"manage","scope":["acme","prod"],"tools":null}',NULL);
INSERT INTO "keys" VALUES('c0d7379eeacb','8e6b26cab95bcdefcefe25c2207c70ac051d4128065f62b2d701e0c6753bd893',1798574735370,NULL,'{"name":"narrowed","role":"call","scope":["acme","prod"],"tools":["notes__get"]}',NULL);
INSERT INTO "keys" VALUES('65830bfbbe06','bbdc387bf18dcac579b42e60f82011d0a48d2d9046206c442b85513bd007f45c',1798574735591,1798574739484,'{"name":"revoked","role":"call","scope":["acme","prod"],"tools":null}',11);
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
INSERT INTO "messages" VALUES(1,'8135d610-e75a-4e58-b8ec-e4db279135fe','acme','prod','3b194c2b-8e7a-472f-849e-1411bd958bef','delivered',1798574739400,'473139a78bfc2ebb52741449710364a3','4c1a74c95d58fceb69b8c8f1c411ae19',1798574749400,2,'{"channel":"sms","external_id":"first","idempotency_key":"first","to":"+14155550100","from":null,"subject":null,"body":"first","note":null,"error":null,"provider_status":"delivered","delivered_at":null,"details":{},"history":[{"external_id":"first","status":"delivered"}],"seen":["3dd772068059d1e2"],"updated_ms":1798574739435}');
INSERT INTO "messages" VALUES(2,'aec0f0f4-d110-4d64-8471-68fdcd9b2b81','acme','prod','3b194c2b-8e7a-472f-849e-1411bd958bef','sent',1798574739415,'e3792a3964cb0dba919f275d38e0bf67','aba4f6e19d5151c603e97da5490203dd',1798574749415,1,'{"channel":"sms","external_id":"second","idempotency_key":"second","to":"+14155550100","from":null,"subject":null,"body":"second","note":null,"error":null,"provider_status":null,"delivered_at":null,"details":{},"history":[],"seen":[],"updated_ms":1798574739420}');
INSERT INTO "messages" VALUES(3,'b20c1697-72ac-4d01-94ea-cf6544786b5d','acme','prod','3b194c2b-8e7a-472f-849e-1411bd958bef','failed',1798574739422,NULL,'7a752d2b634e4487e6a2758d64288924',1798574749423,1,'{"channel":"sms","external_id":null,"idempotency_key":"refused","to":"+14155550100","from":null,"subject":null,"body":"refused","note":null,"error":"the API answered with status 400: {\"id\": \"refused\"}","provider_status":null,"delivered_at":null,"details":{},"history":[],"seen":[],"updated_ms":1798574739426}');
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
INSERT INTO "plugins" VALUES('','','number',3,'{"name":"number","versions":[{"digest":"56653f599a9ab675f85b91d948786b61be5b335d504af22311649bbff01d57ea","size":85,"signature":null,"stored_ms":1798574735907,"stored_by":"91d2a66c1005"},{"digest":"0a3d46baa655210d5a9c8bd623f856311f88814fd5d7fbd95078dda3a15b19a6","size":85,"signature":null,"stored_ms":1798574735889,"stored_by":"91d2a66c1005"}],"settings":"[descriptions]\nrun = \"Gives a number.\"\n"}');
INSERT INTO "plugins" VALUES('globex','prod','number',4,'{"name":"number","versions":[{"digest":"adbb61f7c0fe52d2600eef8ce7819d4eca3d8549f0bd7c43e1f4b8d45980b4cc","size":85,"signature":null,"stored_ms":1798574735930,"stored_by":"91d2a66c1005"}],"settings":null}');
INSERT INTO "plugins" VALUES('','','deleted',6,NULL);
CREATE TABLE records (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    env TEXT NOT NULL,
    -- JSON. Credentials are encrypted.
    document TEXT NOT NULL
);
INSERT INTO "records" VALUES(1,'36d64f57-3228-4cd4-9f8b-360dc72c2a11','acme','prod','{"id":"36d64f57-3228-4cd4-9f8b-360dc72c2a11","kind":"data_source","slug":"provider","created_ms":1798574735970,"updated_ms":1798574735970,"definition":{"name":"provider","uri":"http://127.0.0.1:24817","description":"","status":"active"},"prepared":{"origin":null,"auth":null,"parameters":null,"read_only":false},"sealed":null}');
INSERT INTO "records" VALUES(2,'3b194c2b-8e7a-472f-849e-1411bd958bef','acme','prod','{"id":"3b194c2b-8e7a-472f-849e-1411bd958bef","kind":"configured_tool","slug":"send","created_ms":1798574737998,"updated_ms":1798574737998,"definition":{"name":"send","intent":"sms","body":{"tool_body_type":"rest_api","url":"http://127.0.0.1:24817/send","auth":{"type":"bearer"}},"data_source_id":"36d64f57-3228-4cd4-9f8b-360dc72c2a11","description":"","status":"active","timeout":"20s"},"prepared":{"origin":"http://127.0.0.1:24817","auth":{"as":"bearer","token":"/auth/token"},"parameters":{"type":"object","properties":{"to":{"type":"string","minLength":1,"description":"The recipient''s number, in E.164 form such as +14155550100."},"body":{"type":"string","minLength":1,"description":"The text of the message."},"from":{"type":"string","minLength":1,"description":"The sender, in place of the tool''s default."}},"required":["to","body"],"additionalProperties":false},"read_only":false},"sealed":"aDcdpZ7ERFcq1+wdmzKZPsC5SNrC1podjYxmNyyzoxqBh41P9SO6dP2UZoq0zdzqxkptQM0bMLlIG/cjYaLGjyv3KjM="}');
INSERT INTO "records" VALUES(3,'6a326e1f-8558-47b2-98fb-d58949ffecda','acme','prod','{"id":"6a326e1f-8558-47b2-98fb-d58949ffecda","kind":"configured_tool","slug":"events","created_ms":1798574738008,"updated_ms":1798574738008,"definition":{"name":"events","intent":"status_poller","body":{"tool_body_type":"rest_api","url":"http://127.0.0.1:24817/events","auth":{"type":"bearer"}},"data_source_id":"36d64f57-3228-4cd4-9f8b-360dc72c2a11","description":"","status":"active","timeout":"20s"},"prepared":{"origin":"http://127.0.0.1:24817","auth":{"as":"bearer","token":"/auth/token"},"parameters":{"type":"object","properties":{},"required":[],"additionalProperties":false},"read_only":true},"sealed":"yKplIMY+xn7KrRs6HnzAczoZD2VOxYWueZXzpRCupObwwqeP4Asbr01ZNMQu/Zmwx4hZY/giFDr9I3ZWz+5s/mIbHZ0="}');
INSERT INTO "records" VALUES(4,'c667e205-6651-4752-beea-2bd8973a940c','acme','prod','{"id":"c667e205-6651-4752-beea-2bd8973a940c","kind":"status_updater","slug":"updater","created_ms":1798574739393,"updated_ms":1798574739393,"definition":{"name":"updater","status":"inactive","cron_expression":"*/5 * * * *","sender_tool_ids":["3b194c2b-8e7a-472f-849e-1411bd958bef"],"updater_tool_id":"6a326e1f-8558-47b2-98fb-d58949ffecda","updater_body":{"updater_body_type":"restapi"},"message_config":{"type":"custom","body":"{\"external_id\": {{ id }}, \"status\": {{ state }}}"},"description":"","timezone":"UTC","overlap":"30m","max_age":"72h"},"prepared":{"origin":null,"auth":null,"parameters":null,"read_only":false},"sealed":null}');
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
INSERT INTO "runs" VALUES(1,'c667e205-6651-4752-beea-2bd8973a940c','{"id":"f54268e7-ac34-4c62-b4b5-69886dc7b6ec","trigger":"request","tick_at":null,"status":"success","error":null,"started_at":"2026-12-29T20:05:39.431Z","finished_at":"2026-12-29T20:05:39.438Z","window_start":"2026-12-26T19:35:39.393Z","pages":1,"events":1,"updated":1,"unchanged":0,"missed":0,"malformed":0,"skipped":0,"first_malformed":null}');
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
INSERT INTO "schedules" VALUES('c667e205-6651-4752-beea-2bd8973a940c','acme','prod',9223372036854775807,1798574739431,0,2,'{"id":"f54268e7-ac34-4c62-b4b5-69886dc7b6ec","trigger":"request","tick_at":null,"status":"success","error":null,"started_at":"2026-12-29T20:05:39.431Z","finished_at":"2026-12-29T20:05:39.438Z","window_start":"2026-12-26T19:35:39.393Z","pages":1,"events":1,"updated":1,"unchanged":0,"missed":0,"malformed":0,"skipped":0,"first_malformed":null}');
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
INSERT INTO "usage" VALUES('acme','prod',29976245,14,2,1028327,33907,13369);
INSERT INTO "usage" VALUES('initech','prod',29976245,1,0,9853,2336,2336);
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
INSERT INTO "sqlite_sequence" VALUES('audit',4);
INSERT INTO "sqlite_sequence" VALUES('messages',3);
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;
