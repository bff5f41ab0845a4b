CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.accounts (
    tenant text NOT NULL,
    document text NOT NULL
);
CREATE TABLE public.audit (
    id bigint NOT NULL,
    time_ms bigint NOT NULL,
    tenant text NOT NULL,
    env text NOT NULL,
    record text NOT NULL
);
ALTER TABLE public.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.buckets (
    id bigint NOT NULL,
    tenant text NOT NULL,
    env text NOT NULL,
    plugin text NOT NULL,
    used bigint NOT NULL
);
ALTER TABLE public.buckets ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.buckets_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.clock (
    revision bigint NOT NULL
);
CREATE TABLE public.components (
    digest text NOT NULL,
    uses bigint NOT NULL,
    wasm bytea NOT NULL
);
CREATE TABLE public.credentials_key (
    fingerprint text NOT NULL
);
CREATE TABLE public.entries (
    bucket bigint NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE public.keys (
    id text NOT NULL,
    hash text NOT NULL,
    created_ms bigint NOT NULL,
    revoked_ms bigint,
    terms text NOT NULL,
    revision bigint
);
CREATE TABLE public.messages (
    "position" bigint NOT NULL,
    id text NOT NULL,
    tenant text NOT NULL,
    env text NOT NULL,
    tool text NOT NULL,
    status text NOT NULL,
    created_ms bigint NOT NULL,
    external text,
    idempotency text,
    lease_ms bigint NOT NULL,
    version bigint NOT NULL,
    document text NOT NULL
);
ALTER TABLE public.messages ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.messages_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.plugins (
    tenant text NOT NULL,
    env text NOT NULL,
    name text NOT NULL,
    revision bigint NOT NULL,
    document text
);
CREATE TABLE public.records (
    "position" bigint NOT NULL,
    id text NOT NULL,
    tenant text NOT NULL,
    env text NOT NULL,
    document text NOT NULL
);
ALTER TABLE public.records ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.records_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.revisions (
    tenant text NOT NULL,
    env text NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.runs (
    "position" bigint NOT NULL,
    updater text NOT NULL,
    document text NOT NULL
);
ALTER TABLE public.runs ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.runs_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.schedules (
    updater text NOT NULL,
    tenant text NOT NULL,
    env text NOT NULL,
    due_ms bigint NOT NULL,
    polled_ms bigint NOT NULL,
    lease_ms bigint NOT NULL,
    fence bigint NOT NULL,
    last_run text
);
CREATE TABLE public.usage (
    tenant text NOT NULL,
    env text NOT NULL,
    minute bigint NOT NULL,
    calls bigint NOT NULL,
    errors bigint NOT NULL,
    fuel bigint NOT NULL,
    duration_us bigint NOT NULL,
    max_duration_us bigint NOT NULL
);
INSERT INTO public._sqlx_migrations VALUES (1, 'keys, values and audit', '2026-12-29 05:38:31.089634+00', true, '\xa2ad62db0dd3ca9464597e6cb9c65c4e1b08449659e3da37a663e2a7d16c852e20e179be779723fa4cf3265612f4e429', 29710672);
INSERT INTO public._sqlx_migrations VALUES (2, 'delivery', '2026-12-29 05:38:31.120468+00', true, '\xcdab6ab37f566c982f4cbe56289f6c39567d1171ea9304957b52b32945823b449b2185d377d946b9ebcf0e67a0977fc0', 31467488);
INSERT INTO public._sqlx_migrations VALUES (3, 'stored plugins, quotas and usage', '2026-12-29 05:38:31.152535+00', true, '\xb51762d8997e20e152cc3d2eaed43aa7ebfaf4cc8e72cdd3120122e398a9e9a651380659f90b59d88eccd3abd0191f01', 9780317);
INSERT INTO public.accounts VALUES ('initech', '{"account":{"calls":0.0,"fuel":9853.0,"as_of":1798522712.988},"running":{}}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (1, 1798522712917, 'acme', 'prod', '{"id":0,"time_ms":1798522712917,"tenant":"acme","env":"prod","user":"daf47ae96d56","plugin":"notes","plugin_digest":"43becc67f2684c29031db5d65ff09e37c8b14054d69aa0e665597782800d15dd","operation":"save","argument_digest":"a0fdda9ad6ed4bbdeaa4357898bb1f75e827894919e465bc668cec46790d6736","call_id":null,"nested":false,"outcome":"ok","fuel":9853,"duration_us":9337,"peak_memory":1115200,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (2, 1798522712928, 'acme', 'prod', '{"id":0,"time_ms":1798522712928,"tenant":"acme","env":"prod","user":"392d68f4cb35","plugin":"notes","plugin_digest":"43becc67f2684c29031db5d65ff09e37c8b14054d69aa0e665597782800d15dd","operation":"get","argument_digest":"fe53d2b22a8fd6e0b2e8cc086d7447c8f9d30d58980e5792327a60945878ea8a","call_id":null,"nested":false,"outcome":"tool","fuel":9916,"duration_us":8548,"peak_memory":1115200,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (3, 1798522712930, 'acme', 'prod', '{"id":0,"time_ms":1798522712930,"tenant":"acme","env":"prod","user":"3575fb3d7f2d","plugin":"number","plugin_digest":"56653f599a9ab675f85b91d948786b61be5b335d504af22311649bbff01d57ea","operation":"run","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":2,"duration_us":106,"peak_memory":0,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (4, 1798522712986, 'initech', 'prod', '{"id":0,"time_ms":1798522712986,"tenant":"initech","env":"prod","user":"2a9e4d1fc388","plugin":"notes","plugin_digest":"43becc67f2684c29031db5d65ff09e37c8b14054d69aa0e665597782800d15dd","operation":"save","argument_digest":"a0fdda9ad6ed4bbdeaa4357898bb1f75e827894919e465bc668cec46790d6736","call_id":null,"nested":false,"outcome":"ok","fuel":9853,"duration_us":51196,"peak_memory":1115200,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (5, 1798522718694, 'acme', 'prod', '{"id":0,"time_ms":1798522718694,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":55404,"duration_us":324,"peak_memory":1250536,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (6, 1798522718694, 'acme', 'prod', '{"id":0,"time_ms":1798522718694,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"prepare","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":154921,"duration_us":148,"peak_memory":1250536,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (7, 1798522718709, 'acme', 'prod', '{"id":0,"time_ms":1798522718709,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":54959,"duration_us":160,"peak_memory":1250536,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (8, 1798522718709, 'acme', 'prod', '{"id":0,"time_ms":1798522718709,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"prepare","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":86801,"duration_us":90,"peak_memory":1250536,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (9, 1798522723263, 'acme', 'prod', '{"id":0,"time_ms":1798522723263,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":20167,"duration_us":251,"peak_memory":1250200,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (10, 1798522723263, 'acme', 'prod', '{"id":0,"time_ms":1798522723263,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":64477,"duration_us":158,"peak_memory":1250536,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (11, 1798522723295, 'acme', 'prod', '{"id":0,"time_ms":1798522723295,"tenant":"acme","env":"prod","user":"2a9e4d1fc388","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"5f8bb6678dbb05621d6adf6679b37e5a637d94686d68bf881045b1916b3be687","call_id":null,"nested":false,"outcome":"ok","fuel":124584,"duration_us":14624,"peak_memory":1250536,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (12, 1798522723306, 'acme', 'prod', '{"id":0,"time_ms":1798522723306,"tenant":"acme","env":"prod","user":"2a9e4d1fc388","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"c9598b81dff02fa5f78ddfe91d9fd37e6886b22eddb9fa2b4798d01536daf60f","call_id":null,"nested":false,"outcome":"ok","fuel":124096,"duration_us":5583,"peak_memory":1250536,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (13, 1798522723317, 'acme', 'prod', '{"id":0,"time_ms":1798522723317,"tenant":"acme","env":"prod","user":"2a9e4d1fc388","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"2b5800c7f17075197cde68d49d45cf9e11b6bd2fd9bc3f867a84cbc5098d0221","call_id":null,"nested":false,"outcome":"tool","fuel":135046,"duration_us":9602,"peak_memory":1250536,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (14, 1798522723326, 'acme', 'prod', '{"id":0,"time_ms":1798522723326,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"poll","argument_digest":"f420bc122b4624f595d26e36719227df33bb3b05950d9201cc485c0bd316457f","call_id":null,"nested":false,"outcome":"ok","fuel":133408,"duration_us":2983,"peak_memory":1250536,"refusals":[]}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (15, 1798522723327, 'acme', 'prod', '{"id":0,"time_ms":1798522723327,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"render","argument_digest":"f301c40f01b4dc7189c892e56eb08c3d038983210c4b7f1e5e1ee381839d08ce","call_id":null,"nested":false,"outcome":"ok","fuel":54762,"duration_us":181,"peak_memory":1250200,"refusals":[]}');
INSERT INTO public.buckets OVERRIDING SYSTEM VALUE VALUES (1, 'acme', 'prod', 'notes', 115);
INSERT INTO public.buckets OVERRIDING SYSTEM VALUE VALUES (2, 'initech', 'prod', 'notes', 115);
INSERT INTO public.clock VALUES (11);
INSERT INTO public.components VALUES ('0a3d46baa655210d5a9c8bd623f856311f88814fd5d7fbd95078dda3a15b19a6', 1, '\x0061736d0d00010001220061736d010000000105016000017f03020100070501016600000a0601040041010b0204010000000705014000007906070100000100016608060100000000000b0901000372756e010000');
INSERT INTO public.components VALUES ('56653f599a9ab675f85b91d948786b61be5b335d504af22311649bbff01d57ea', 1, '\x0061736d0d00010001220061736d010000000105016000017f03020100070501016600000a0601040041020b0204010000000705014000007906070100000100016608060100000000000b0901000372756e010000');
INSERT INTO public.components VALUES ('adbb61f7c0fe52d2600eef8ce7819d4eca3d8549f0bd7c43e1f4b8d45980b4cc', 1, '\x0061736d0d00010001220061736d010000000105016000017f03020100070501016600000a0601040041030b0204010000000705014000007906070100000100016608060100000000000b0901000372756e010000');
INSERT INTO public.credentials_key VALUES ('e685e45bbf27b51fa33fc9f31424e654');
INSERT INTO public.entries VALUES (1, '\x5468c3a9', '\x7b2274657874223a2249742773206265737420617420383020c2b0432e5c6e53746565702062726965666c792e227d');
INSERT INTO public.entries VALUES (2, '\x5468c3a9', '\x7b2274657874223a2249742773206265737420617420383020c2b0432e5c6e53746565702062726965666c792e227d');
INSERT INTO public.keys VALUES ('2a9e4d1fc388', '41a17a944ae63404829feaa13055cf85635a056f4a1e3679d12f40edcba7b33d', 1798522711164, NULL, '{"name":"admin","role":"admin","scope":null,"tools":null}', NULL);
INSERT INTO public.keys VALUES ('daf47ae96d56', 'a0306776f919dc57d4ad7e406a5d7afc09fbc8ce1356c4f7af518733b9d64b6b', 1798522711452, NULL, '{"name":"manage","role":"manage","scope":["acme","prod"],"tools":null}', NULL);
INSERT INTO public.keys VALUES ('392d68f4cb35', '438a230cb42bcf4844aa11099e452f864a8af368d5331489fd1f328fa7f5308c', 1798522711773, NULL, '{"name":"narrowed","role":"call","scope":["acme","prod"],"tools":["notes__get"]}', NULL);
INSERT INTO public.keys VALUES ('3575fb3d7f2d', '88449be6bc41245aa745a8d7ef983f31fc102c791b1f4a510c2376524c3781bf', 1798522712076, 1798522723524, '{"name":"revoked","role":"call","scope":["acme","prod"],"tools":null}', 11);
INSERT INTO public.messages OVERRIDING SYSTEM VALUE VALUES (2, 'f75b18b7-47a4-45af-ac34-609605789b26', 'acme', 'prod', '8a087af5-1599-424f-88fe-a25e914c6266', 'sent', 1798522723301, 'e3792a3964cb0dba919f275d38e0bf67', 'b971214c4c7b273fde1031c4875b2244', 1798522733302, 1, '{"channel":"sms","external_id":"second","idempotency_key":"second","to":"+14155550100","from":null,"subject":null,"body":"second","note":null,"error":null,"provider_status":null,"delivered_at":null,"details":{},"history":[],"seen":[],"updated_ms":1798522723305}');
INSERT INTO public.messages OVERRIDING SYSTEM VALUE VALUES (3, '4d487ba6-458e-4e3e-966e-bbda5d89f1e7', 'acme', 'prod', '8a087af5-1599-424f-88fe-a25e914c6266', 'failed', 1798522723308, NULL, '7097fc6e2610de2d421bb7bb3bd76c47', 1798522733309, 1, '{"channel":"sms","external_id":null,"idempotency_key":"refused","to":"+14155550100","from":null,"subject":null,"body":"refused","note":null,"error":"the API answered with status 400: {\"id\": \"refused\"}","provider_status":null,"delivered_at":null,"details":{},"history":[],"seen":[],"updated_ms":1798522723316}');
INSERT INTO public.messages OVERRIDING SYSTEM VALUE VALUES (1, '39cd189b-0f55-485c-a103-a364fba6c368', 'acme', 'prod', '8a087af5-1599-424f-88fe-a25e914c6266', 'delivered', 1798522723280, '473139a78bfc2ebb52741449710364a3', '460d7b897150b5a8bda9a9d29dd2279a', 1798522733282, 2, '{"channel":"sms","external_id":"first","idempotency_key":"first","to":"+14155550100","from":null,"subject":null,"body":"first","note":null,"error":null,"provider_status":"delivered","delivered_at":null,"details":{},"history":[{"external_id":"first","status":"delivered"}],"seen":["3dd772068059d1e2"],"updated_ms":1798522723327}');
INSERT INTO public.plugins VALUES ('', '', 'number', 3, '{"name":"number","versions":[{"digest":"56653f599a9ab675f85b91d948786b61be5b335d504af22311649bbff01d57ea","size":85,"signature":null,"stored_ms":1798522712818,"stored_by":"2a9e4d1fc388"},{"digest":"0a3d46baa655210d5a9c8bd623f856311f88814fd5d7fbd95078dda3a15b19a6","size":85,"signature":null,"stored_ms":1798522712752,"stored_by":"2a9e4d1fc388"}],"settings":"[descriptions]\nrun = \"Gives a number.\"\n"}');
INSERT INTO public.plugins VALUES ('globex', 'prod', 'number', 4, '{"name":"number","versions":[{"digest":"adbb61f7c0fe52d2600eef8ce7819d4eca3d8549f0bd7c43e1f4b8d45980b4cc","size":85,"signature":null,"stored_ms":1798522712854,"stored_by":"2a9e4d1fc388"}],"settings":null}');
INSERT INTO public.plugins VALUES ('', '', 'deleted', 6, NULL);
INSERT INTO public.records OVERRIDING SYSTEM VALUE VALUES (1, '38dc281d-e6e7-4863-939a-3793802c9eb5', 'acme', 'prod', '{"id":"38dc281d-e6e7-4863-939a-3793802c9eb5","kind":"data_source","slug":"provider","created_ms":1798522712992,"updated_ms":1798522712992,"definition":{"name":"provider","uri":"http://127.0.0.1:24817","description":"","status":"active"},"prepared":{"origin":null,"auth":null,"parameters":null,"read_only":false},"sealed":null}');
INSERT INTO public.records OVERRIDING SYSTEM VALUE VALUES (2, '8a087af5-1599-424f-88fe-a25e914c6266', 'acme', 'prod', '{"id":"8a087af5-1599-424f-88fe-a25e914c6266","kind":"configured_tool","slug":"send","created_ms":1798522718694,"updated_ms":1798522718694,"definition":{"name":"send","intent":"sms","body":{"tool_body_type":"rest_api","url":"http://127.0.0.1:24817/send","auth":{"type":"bearer"}},"data_source_id":"38dc281d-e6e7-4863-939a-3793802c9eb5","description":"","status":"active","timeout":"20s"},"prepared":{"origin":"http://127.0.0.1:24817","auth":{"as":"bearer","token":"/auth/token"},"parameters":{"type":"object","properties":{"to":{"type":"string","minLength":1,"description":"The recipient''s number, in E.164 form such as +14155550100."},"body":{"type":"string","minLength":1,"description":"The text of the message."},"from":{"type":"string","minLength":1,"description":"The sender, in place of the tool''s default."}},"required":["to","body"],"additionalProperties":false},"read_only":false},"sealed":"wJK6mA9TxOVqBekg3NgF5+CKlti/L3QF9QrVDubN4MgsqsJQh2693AtzAf5aml4/HseDCWkDgRpthfW01wgDEEYG1Nc="}');
INSERT INTO public.records OVERRIDING SYSTEM VALUE VALUES (3, 'a2b231ce-d939-4703-b5a0-76ae0b840adc', 'acme', 'prod', '{"id":"a2b231ce-d939-4703-b5a0-76ae0b840adc","kind":"configured_tool","slug":"events","created_ms":1798522718709,"updated_ms":1798522718709,"definition":{"name":"events","intent":"status_poller","body":{"tool_body_type":"rest_api","url":"http://127.0.0.1:24817/events","auth":{"type":"bearer"}},"data_source_id":"38dc281d-e6e7-4863-939a-3793802c9eb5","description":"","status":"active","timeout":"20s"},"prepared":{"origin":"http://127.0.0.1:24817","auth":{"as":"bearer","token":"/auth/token"},"parameters":{"type":"object","properties":{},"required":[],"additionalProperties":false},"read_only":true},"sealed":"wCWM625kj/L4CQvwXBetW8pEPgkA6/rqUPLW5MGFG5mGV6ik0d5Wr81FUw19twVEv00kJi9QKMuqX7Rx4+QzzA9pyzM="}');
INSERT INTO public.records OVERRIDING SYSTEM VALUE VALUES (4, '1dc00603-0311-4f19-b765-a0eaa04ed345', 'acme', 'prod', '{"id":"1dc00603-0311-4f19-b765-a0eaa04ed345","kind":"status_updater","slug":"updater","created_ms":1798522723263,"updated_ms":1798522723263,"definition":{"name":"updater","status":"inactive","cron_expression":"*/5 * * * *","sender_tool_ids":["8a087af5-1599-424f-88fe-a25e914c6266"],"updater_tool_id":"a2b231ce-d939-4703-b5a0-76ae0b840adc","updater_body":{"updater_body_type":"restapi"},"message_config":{"type":"custom","body":"{\"external_id\": {{ id }}, \"status\": {{ state }}}"},"description":"","timezone":"UTC","overlap":"30m","max_age":"72h"},"prepared":{"origin":null,"auth":null,"parameters":null,"read_only":false},"sealed":null}');
INSERT INTO public.revisions VALUES ('acme', 'prod', 10);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (1, '1dc00603-0311-4f19-b765-a0eaa04ed345', '{"id":"41c514f3-4076-495a-9c38-082932f6a8f0","trigger":"request","tick_at":null,"status":"success","error":null,"started_at":"2026-12-29T05:38:43.322Z","finished_at":"2026-12-29T05:38:43.33Z","window_start":"2026-12-26T05:08:43.263Z","pages":1,"events":1,"updated":1,"unchanged":0,"missed":0,"malformed":0,"skipped":0,"first_malformed":null}');
INSERT INTO public.schedules VALUES ('1dc00603-0311-4f19-b765-a0eaa04ed345', 'acme', 'prod', 9223372036854775807, 1798522723322, 0, 2, '{"id":"41c514f3-4076-495a-9c38-082932f6a8f0","trigger":"request","tick_at":null,"status":"success","error":null,"started_at":"2026-12-29T05:38:43.322Z","finished_at":"2026-12-29T05:38:43.33Z","window_start":"2026-12-26T05:08:43.263Z","pages":1,"events":1,"updated":1,"unchanged":0,"missed":0,"malformed":0,"skipped":0,"first_malformed":null}');
INSERT INTO public.usage VALUES ('initech', 'prod', 29975378, 1, 0, 9853, 51196, 51196);
INSERT INTO public.usage VALUES ('acme', 'prod', 29975378, 14, 2, 1028396, 52095, 14624);
SELECT pg_catalog.setval('public.audit_id_seq', 15, true);
SELECT pg_catalog.setval('public.buckets_id_seq', 2, true);
SELECT pg_catalog.setval('public.messages_position_seq', 3, true);
SELECT pg_catalog.setval('public.records_position_seq', 4, true);
SELECT pg_catalog.setval('public.runs_position_seq', 1, true);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.buckets
    ADD CONSTRAINT buckets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.buckets
    ADD CONSTRAINT buckets_tenant_env_plugin_key UNIQUE (tenant, env, plugin);
ALTER TABLE ONLY public.components
    ADD CONSTRAINT components_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (bucket, key);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT keys_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_id_key UNIQUE (id);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.plugins
    ADD CONSTRAINT plugins_pkey PRIMARY KEY (tenant, env, name);
ALTER TABLE ONLY public.plugins
    ADD CONSTRAINT plugins_revision_key UNIQUE (revision);
ALTER TABLE ONLY public.records
    ADD CONSTRAINT records_id_key UNIQUE (id);
ALTER TABLE ONLY public.records
    ADD CONSTRAINT records_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (tenant, env);
ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_revision_key UNIQUE (revision);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (updater);
ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (tenant, env, minute);
CREATE INDEX audit_by_scope ON public.audit USING btree (tenant, env, id);
CREATE INDEX audit_by_time ON public.audit USING btree (time_ms);
CREATE INDEX keys_by_revision ON public.keys USING btree (revision) WHERE (revision IS NOT NULL);
CREATE INDEX messages_by_external ON public.messages USING btree (external);
CREATE UNIQUE INDEX messages_by_idempotency ON public.messages USING btree (idempotency) WHERE (idempotency IS NOT NULL);
CREATE INDEX messages_by_scope ON public.messages USING btree (tenant, env, "position");
CREATE INDEX messages_by_status ON public.messages USING btree (tenant, env, status, "position");
CREATE INDEX messages_by_tool ON public.messages USING btree (tool, "position");
CREATE INDEX messages_pending ON public.messages USING btree (lease_ms) WHERE (status = 'pending'::text);
CREATE INDEX messages_sent ON public.messages USING btree (tool, created_ms, "position") WHERE (status = 'sent'::text);
CREATE INDEX records_by_scope ON public.records USING btree (tenant, env, "position");
CREATE INDEX runs_by_updater ON public.runs USING btree (updater, "position");
CREATE INDEX schedules_by_scope ON public.schedules USING btree (tenant, env);
CREATE INDEX schedules_by_time ON public.schedules USING btree (due_ms);
CREATE INDEX usage_by_time ON public.usage USING btree (minute);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT entries_bucket_fkey FOREIGN KEY (bucket) REFERENCES public.buckets(id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_updater_fkey FOREIGN KEY (updater) REFERENCES public.schedules(updater) ON DELETE CASCADE;
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_updater_fkey FOREIGN KEY (updater) REFERENCES public.records(id) ON DELETE CASCADE;
