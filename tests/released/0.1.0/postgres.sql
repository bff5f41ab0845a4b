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
    entries text NOT NULL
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
INSERT INTO public._sqlx_migrations VALUES (1, 'keys, values and audit', '2026-12-29 20:05:40.48816+00', true, '\xc126831ec4b36a034c9fc1132fc0a14a7c7bbbc328dc6be36abe2b97a42fc07633d650bbba2588b00009f1c84da65650', 9558870);
INSERT INTO public._sqlx_migrations VALUES (2, 'delivery', '2026-12-29 20:05:40.498532+00', true, '\xcdab6ab37f566c982f4cbe56289f6c39567d1171ea9304957b52b32945823b449b2185d377d946b9ebcf0e67a0977fc0', 13200518);
INSERT INTO public._sqlx_migrations VALUES (3, 'stored plugins, quotas and usage', '2026-12-29 20:05:40.512229+00', true, '\xb51762d8997e20e152cc3d2eaed43aa7ebfaf4cc8e72cdd3120122e398a9e9a651380659f90b59d88eccd3abd0191f01', 6836261);
INSERT INTO public.accounts VALUES ('initech', '{"account":{"calls":0.0,"fuel":9853.0,"as_of":1798574741.763},"running":{}}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (1, 1798574741739, 'acme', 'prod', '[{"id":0,"time_ms":1798574741732,"tenant":"acme","env":"prod","user":"0608b3fc1fe4","plugin":"notes","plugin_digest":"c2a8ecaa4a94e78a99cb29ab6f078c5cdb34ed687208bc4f075ee1ee9bd28c19","operation":"save","argument_digest":"a0fdda9ad6ed4bbdeaa4357898bb1f75e827894919e465bc668cec46790d6736","call_id":null,"nested":false,"outcome":"ok","fuel":9853,"duration_us":5733,"peak_memory":1115200,"refusals":[]},{"id":0,"time_ms":1798574741737,"tenant":"acme","env":"prod","user":"6b0499bfb7c3","plugin":"notes","plugin_digest":"c2a8ecaa4a94e78a99cb29ab6f078c5cdb34ed687208bc4f075ee1ee9bd28c19","operation":"get","argument_digest":"fe53d2b22a8fd6e0b2e8cc086d7447c8f9d30d58980e5792327a60945878ea8a","call_id":null,"nested":false,"outcome":"tool","fuel":9916,"duration_us":3514,"peak_memory":1115200,"refusals":[]},{"id":0,"time_ms":1798574741739,"tenant":"acme","env":"prod","user":"3f1f9888717e","plugin":"number","plugin_digest":"56653f599a9ab675f85b91d948786b61be5b335d504af22311649bbff01d57ea","operation":"run","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":2,"duration_us":122,"peak_memory":0,"refusals":[]}]');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (2, 1798574741761, 'initech', 'prod', '[{"id":0,"time_ms":1798574741761,"tenant":"initech","env":"prod","user":"b42bd4aa6d77","plugin":"notes","plugin_digest":"c2a8ecaa4a94e78a99cb29ab6f078c5cdb34ed687208bc4f075ee1ee9bd28c19","operation":"save","argument_digest":"a0fdda9ad6ed4bbdeaa4357898bb1f75e827894919e465bc668cec46790d6736","call_id":null,"nested":false,"outcome":"ok","fuel":9853,"duration_us":20049,"peak_memory":1115200,"refusals":[]}]');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (3, 1798574743214, 'acme', 'prod', '[{"id":0,"time_ms":1798574743202,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":55404,"duration_us":253,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574743202,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"prepare","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":154934,"duration_us":166,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574743213,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":54889,"duration_us":235,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574743214,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"prepare","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":86801,"duration_us":99,"peak_memory":1250536,"refusals":[]}]');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (4, 1798574744493, 'acme', 'prod', '[{"id":0,"time_ms":1798574744455,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":20167,"duration_us":139,"peak_memory":1250200,"refusals":[]},{"id":0,"time_ms":1798574744456,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"check","argument_digest":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","call_id":null,"nested":false,"outcome":"ok","fuel":64477,"duration_us":130,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574744477,"tenant":"acme","env":"prod","user":"b42bd4aa6d77","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"5f8bb6678dbb05621d6adf6679b37e5a637d94686d68bf881045b1916b3be687","call_id":null,"nested":false,"outcome":"ok","fuel":124584,"duration_us":13610,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574744486,"tenant":"acme","env":"prod","user":"b42bd4aa6d77","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"c9598b81dff02fa5f78ddfe91d9fd37e6886b22eddb9fa2b4798d01536daf60f","call_id":null,"nested":false,"outcome":"ok","fuel":124096,"duration_us":7255,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574744493,"tenant":"acme","env":"prod","user":"b42bd4aa6d77","plugin":"configured","plugin_digest":null,"operation":"send","argument_digest":"2b5800c7f17075197cde68d49d45cf9e11b6bd2fd9bc3f867a84cbc5098d0221","call_id":null,"nested":false,"outcome":"tool","fuel":135046,"duration_us":6021,"peak_memory":1250536,"refusals":[]}]');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (5, 1798574744500, 'acme', 'prod', '[{"id":0,"time_ms":1798574744500,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"poll","argument_digest":"fd57ea533fdd9d67ebf8768cf7c28924d99b3de338f7ac853b92cb98fb7b8fc7","call_id":null,"nested":false,"outcome":"ok","fuel":133408,"duration_us":2408,"peak_memory":1250536,"refusals":[]},{"id":0,"time_ms":1798574744500,"tenant":"acme","env":"prod","user":null,"plugin":"delivery","plugin_digest":null,"operation":"render","argument_digest":"a7b014ee120a8c2ff0c98b92a5fcf810cd28f6d2928f9766162ceb091d2741ec","call_id":null,"nested":false,"outcome":"ok","fuel":54762,"duration_us":169,"peak_memory":1250200,"refusals":[]}]');
INSERT INTO public.buckets OVERRIDING SYSTEM VALUE VALUES (1, 'acme', 'prod', 'notes', 115);
INSERT INTO public.buckets OVERRIDING SYSTEM VALUE VALUES (2, 'initech', 'prod', 'notes', 115);
INSERT INTO public.clock VALUES (11);
INSERT INTO public.components VALUES ('0a3d46baa655210d5a9c8bd623f856311f88814fd5d7fbd95078dda3a15b19a6', 1, '\x0061736d0d00010001220061736d010000000105016000017f03020100070501016600000a0601040041010b0204010000000705014000007906070100000100016608060100000000000b0901000372756e010000');
INSERT INTO public.components VALUES ('56653f599a9ab675f85b91d948786b61be5b335d504af22311649bbff01d57ea', 1, '\x0061736d0d00010001220061736d010000000105016000017f03020100070501016600000a0601040041020b0204010000000705014000007906070100000100016608060100000000000b0901000372756e010000');
INSERT INTO public.components VALUES ('adbb61f7c0fe52d2600eef8ce7819d4eca3d8549f0bd7c43e1f4b8d45980b4cc', 1, '\x0061736d0d00010001220061736d010000000105016000017f03020100070501016600000a0601040041030b0204010000000705014000007906070100000100016608060100000000000b0901000372756e010000');
INSERT INTO public.credentials_key VALUES ('e685e45bbf27b51fa33fc9f31424e654');
INSERT INTO public.entries VALUES (1, '\x5468c3a9', '\x7b2274657874223a2249742773206265737420617420383020c2b0432e5c6e53746565702062726965666c792e227d');
INSERT INTO public.entries VALUES (2, '\x5468c3a9', '\x7b2274657874223a2249742773206265737420617420383020c2b0432e5c6e53746565702062726965666c792e227d');
INSERT INTO public.keys VALUES ('b42bd4aa6d77', 'c58bce81d3387c203b4b7e743783cfbfda49d0a7e94935c88ef9f155b0364e21', 1798574740520, NULL, '{"name":"admin","role":"admin","scope":null,"tools":null}', NULL);
INSERT INTO public.keys VALUES ('0608b3fc1fe4', '19a8aadbc537b05165a52c96da89426efed65e1e6884ffc29bbca9a707a1776a', 1798574740761, NULL, '{"name":"manage","role":"manage","scope":["acme","prod"],"tools":null}', NULL);
INSERT INTO public.keys VALUES ('6b0499bfb7c3', '1a34a4d12c99ca4b706c14722cc8bf8ef3c320e2173b5255f5d94b374107a3f4', 1798574741001, NULL, '{"name":"narrowed","role":"call","scope":["acme","prod"],"tools":["notes__get"]}', NULL);
INSERT INTO public.keys VALUES ('3f1f9888717e', '1bbe7b7492d4b399a6a45b6ec9030236c09329a471a35d68ff2d5b2f822ba162', 1798574741245, 1798574744576, '{"name":"revoked","role":"call","scope":["acme","prod"],"tools":null}', 11);
INSERT INTO public.messages OVERRIDING SYSTEM VALUE VALUES (2, '4a9afe39-d2b1-4b80-bac4-fc5d97b293d6', 'acme', 'prod', 'f5b8bdce-b966-4706-a460-a5fdfa966d7d', 'sent', 1798574744478, 'e3792a3964cb0dba919f275d38e0bf67', '9f67b9a0e06f8d3d202ee465f4187e46', 1798574754481, 1, '{"channel":"sms","external_id":"second","idempotency_key":"second","to":"+14155550100","from":null,"subject":null,"body":"second","note":null,"error":null,"provider_status":null,"delivered_at":null,"details":{},"history":[],"seen":[],"updated_ms":1798574744483}');
INSERT INTO public.messages OVERRIDING SYSTEM VALUE VALUES (3, '0404e716-97a3-47b1-bf91-51d9cedbaa39', 'acme', 'prod', 'f5b8bdce-b966-4706-a460-a5fdfa966d7d', 'failed', 1798574744487, NULL, 'ebb3348ee5a7406428fe0ec06d1ac1a8', 1798574754489, 1, '{"channel":"sms","external_id":null,"idempotency_key":"refused","to":"+14155550100","from":null,"subject":null,"body":"refused","note":null,"error":"the API answered with status 400: {\"id\": \"refused\"}","provider_status":null,"delivered_at":null,"details":{},"history":[],"seen":[],"updated_ms":1798574744491}');
INSERT INTO public.messages OVERRIDING SYSTEM VALUE VALUES (1, '8f7b2fd2-47a0-4f03-8699-af75f0d0a6ac', 'acme', 'prod', 'f5b8bdce-b966-4706-a460-a5fdfa966d7d', 'delivered', 1798574744464, '473139a78bfc2ebb52741449710364a3', '96a9bb7948e1c899ad166286e8c0cb81', 1798574754466, 2, '{"channel":"sms","external_id":"first","idempotency_key":"first","to":"+14155550100","from":null,"subject":null,"body":"first","note":null,"error":null,"provider_status":"delivered","delivered_at":null,"details":{},"history":[{"external_id":"first","status":"delivered"}],"seen":["3dd772068059d1e2"],"updated_ms":1798574744500}');
INSERT INTO public.plugins VALUES ('', '', 'number', 3, '{"name":"number","versions":[{"digest":"56653f599a9ab675f85b91d948786b61be5b335d504af22311649bbff01d57ea","size":85,"signature":null,"stored_ms":1798574741665,"stored_by":"b42bd4aa6d77"},{"digest":"0a3d46baa655210d5a9c8bd623f856311f88814fd5d7fbd95078dda3a15b19a6","size":85,"signature":null,"stored_ms":1798574741644,"stored_by":"b42bd4aa6d77"}],"settings":"[descriptions]\nrun = \"Gives a number.\"\n"}');
INSERT INTO public.plugins VALUES ('globex', 'prod', 'number', 4, '{"name":"number","versions":[{"digest":"adbb61f7c0fe52d2600eef8ce7819d4eca3d8549f0bd7c43e1f4b8d45980b4cc","size":85,"signature":null,"stored_ms":1798574741688,"stored_by":"b42bd4aa6d77"}],"settings":null}');
INSERT INTO public.plugins VALUES ('', '', 'deleted', 6, NULL);
INSERT INTO public.records OVERRIDING SYSTEM VALUE VALUES (1, '03f84bde-2d04-4653-9e26-f7e11cea3b61', 'acme', 'prod', '{"id":"03f84bde-2d04-4653-9e26-f7e11cea3b61","kind":"data_source","slug":"provider","created_ms":1798574741764,"updated_ms":1798574741764,"definition":{"name":"provider","uri":"http://127.0.0.1:24817","description":"","status":"active"},"prepared":{"origin":null,"auth":null,"parameters":null,"read_only":false},"sealed":null}');
INSERT INTO public.records OVERRIDING SYSTEM VALUE VALUES (2, 'f5b8bdce-b966-4706-a460-a5fdfa966d7d', 'acme', 'prod', '{"id":"f5b8bdce-b966-4706-a460-a5fdfa966d7d","kind":"configured_tool","slug":"send","created_ms":1798574743202,"updated_ms":1798574743202,"definition":{"name":"send","intent":"sms","body":{"tool_body_type":"rest_api","url":"http://127.0.0.1:24817/send","auth":{"type":"bearer"}},"data_source_id":"03f84bde-2d04-4653-9e26-f7e11cea3b61","description":"","status":"active","timeout":"20s"},"prepared":{"origin":"http://127.0.0.1:24817","auth":{"as":"bearer","token":"/auth/token"},"parameters":{"type":"object","properties":{"to":{"type":"string","minLength":1,"description":"The recipient''s number, in E.164 form such as +14155550100."},"body":{"type":"string","minLength":1,"description":"The text of the message."},"from":{"type":"string","minLength":1,"description":"The sender, in place of the tool''s default."}},"required":["to","body"],"additionalProperties":false},"read_only":false},"sealed":"1f0u/WJrPXvV3p9lPckVdW0cVNz0WryGcQtlvfVRjLOoigeNEP39DVUoR8NNxhP2IeLSF1e9rYD8oCwW4jyKgACDAJ0="}');
INSERT INTO public.records OVERRIDING SYSTEM VALUE VALUES (3, '820b025a-1809-4b66-90f0-61e62e77d90c', 'acme', 'prod', '{"id":"820b025a-1809-4b66-90f0-61e62e77d90c","kind":"configured_tool","slug":"events","created_ms":1798574743214,"updated_ms":1798574743214,"definition":{"name":"events","intent":"status_poller","body":{"tool_body_type":"rest_api","url":"http://127.0.0.1:24817/events","auth":{"type":"bearer"}},"data_source_id":"03f84bde-2d04-4653-9e26-f7e11cea3b61","description":"","status":"active","timeout":"20s"},"prepared":{"origin":"http://127.0.0.1:24817","auth":{"as":"bearer","token":"/auth/token"},"parameters":{"type":"object","properties":{},"required":[],"additionalProperties":false},"read_only":true},"sealed":"kI6hTKRJg9ZRcmwLla48zhu56LEcaJNX2aKgdoD9Zf/NGfDuACW15g6vcwFIhxK8PjtyqKVEc3rSO1DxL8hfROMKC5k="}');
INSERT INTO public.records OVERRIDING SYSTEM VALUE VALUES (4, '6d7bb952-567d-48da-b0aa-37a1e0770dfb', 'acme', 'prod', '{"id":"6d7bb952-567d-48da-b0aa-37a1e0770dfb","kind":"status_updater","slug":"updater","created_ms":1798574744456,"updated_ms":1798574744456,"definition":{"name":"updater","status":"inactive","cron_expression":"*/5 * * * *","sender_tool_ids":["f5b8bdce-b966-4706-a460-a5fdfa966d7d"],"updater_tool_id":"820b025a-1809-4b66-90f0-61e62e77d90c","updater_body":{"updater_body_type":"restapi"},"message_config":{"type":"custom","body":"{\"external_id\": {{ id }}, \"status\": {{ state }}}"},"description":"","timezone":"UTC","overlap":"30m","max_age":"72h"},"prepared":{"origin":null,"auth":null,"parameters":null,"read_only":false},"sealed":null}');
INSERT INTO public.revisions VALUES ('acme', 'prod', 10);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (1, '6d7bb952-567d-48da-b0aa-37a1e0770dfb', '{"id":"0f14cfb7-5a24-448a-9c23-70a6c8ef00f9","trigger":"request","tick_at":null,"status":"success","error":null,"started_at":"2026-12-29T20:05:44.496Z","finished_at":"2026-12-29T20:05:44.503Z","window_start":"2026-12-26T19:35:44.456Z","pages":1,"events":1,"updated":1,"unchanged":0,"missed":0,"malformed":0,"skipped":0,"first_malformed":null}');
INSERT INTO public.schedules VALUES ('6d7bb952-567d-48da-b0aa-37a1e0770dfb', 'acme', 'prod', 9223372036854775807, 1798574744496, 0, 2, '{"id":"0f14cfb7-5a24-448a-9c23-70a6c8ef00f9","trigger":"request","tick_at":null,"status":"success","error":null,"started_at":"2026-12-29T20:05:44.496Z","finished_at":"2026-12-29T20:05:44.503Z","window_start":"2026-12-26T19:35:44.456Z","pages":1,"events":1,"updated":1,"unchanged":0,"missed":0,"malformed":0,"skipped":0,"first_malformed":null}');
INSERT INTO public.usage VALUES ('initech', 'prod', 29976245, 1, 0, 9853, 20049, 20049);
INSERT INTO public.usage VALUES ('acme', 'prod', 29976245, 14, 2, 1028339, 39854, 13610);
SELECT pg_catalog.setval('public.audit_id_seq', 5, true);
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
