-- hookwell's stored format 3. Stop every replica of an older release first, and run this in one
-- transaction. Times are microseconds since 1970, by the host's clock.

-- Step: setting the old tables aside
DROP TRIGGER hookwell_event_changed;
DROP TRIGGER hookwell_event_deleted;
DROP INDEX hookwell_events_key;
DROP INDEX hookwell_events_due;
ALTER TABLE hookwell_events RENAME TO hookwell_old_events;
ALTER TABLE hookwell_subscribers RENAME TO hookwell_old_subscribers;
ALTER TABLE hookwell_attempts RENAME TO hookwell_old_attempts;
ALTER TABLE hookwell_pauses RENAME TO hookwell_old_pauses;

-- Step: creating the tables
-- An application. Any change to its subscribers, processes or pauses raises `revision`, which the
-- statements that accept and take events compare with the one that their caller knows.
CREATE TABLE hookwell_consumers (
    id       integer PRIMARY KEY,
    name     text NOT NULL UNIQUE,
    revision integer NOT NULL DEFAULT 1
) STRICT;

-- The inbox's own handlers are the subscriber `-`. A removed subscriber keeps its row.
CREATE TABLE hookwell_subscribers (
    id        integer PRIMARY KEY,
    consumer  integer NOT NULL,
    name      text NOT NULL,
    is_active integer NOT NULL DEFAULT true,
    lined_by  text, -- JSON: what decided the lines that its copies were last moved to
    UNIQUE (consumer, name)
) STRICT;

-- A process that has handlers. It is live while its workers run and renew `live_until`.
CREATE TABLE hookwell_processes (
    id         integer PRIMARY KEY,
    consumer   integer NOT NULL,
    started_at integer NOT NULL,
    renewed_at integer NOT NULL,
    live_until integer NOT NULL,
    is_live    integer NOT NULL,
    retentions text, -- JSON
    expectations text, -- JSON: how often it expects an event, by source
    outages    text  -- JSON: what its gates say is down, by subscriber
) STRICT;

-- A group of findings, from when it was first seen until some time after its alert was resolved.
CREATE TABLE hookwell_episodes (
    consumer    text NOT NULL,
    name        text NOT NULL, -- the findings' code, and their subscriber or source
    started_at  integer NOT NULL,
    version     integer NOT NULL,
    phase       text NOT NULL CHECK (phase IN ('pending', 'open', 'resolved')),
    is_sent     integer NOT NULL, -- whether this phase's alert is known to be stored as an event
    clear_since integer,
    relapses    integer NOT NULL,
    finding     text, -- JSON
    PRIMARY KEY (consumer, name),
    CHECK ((phase = 'pending') = (finding IS NULL))
) STRICT;

CREATE TABLE hookwell_registrations (
    process    integer,
    subscriber integer,
    definition text NOT NULL, -- JSON: selectors, order and retry rules
    PRIMARY KEY (process, subscriber)
) STRICT;

CREATE TABLE hookwell_pauses (
    serial     integer PRIMARY KEY,
    consumer   integer NOT NULL,
    subscriber integer,       -- NULL for all
    source     text,         -- NULL for all
    tenant     text,         -- NULL for all
    tenant_may_lift integer NOT NULL DEFAULT false,
    pattern    text NOT NULL -- a type, or a prefix and `*`
) STRICT;

-- A remembered id. A `stored` event has a body and copies. Inline, an id is `claimed` while its
-- route runs, and `inline` afterwards.
CREATE TABLE hookwell_events (
    seq         integer PRIMARY KEY,
    received_at integer NOT NULL,
    created_at  integer,
    check_at    integer NOT NULL,           -- when to look whether the body or the id may go
    keep_until  integer NOT NULL,           -- the earliest that the id may go
    claim_until integer,
    variant     integer NOT NULL DEFAULT 0, -- tells look-alikes from the first event of their id
    is_test     integer NOT NULL DEFAULT false,
    in_order    integer NOT NULL DEFAULT false, -- whether its provider delivers in order
    id          text NOT NULL,
    source      text NOT NULL,
    consumer    text NOT NULL,
    kind        text NOT NULL CHECK (kind = 'stored' OR kind = 'claimed' OR kind = 'inline'),
    event_type  text,
    tenant      text,
    key_label   text,
    fingerprint blob,
    claim_token blob,
    CHECK ((kind = 'claimed') = (claim_token IS NOT NULL AND claim_until IS NOT NULL))
) STRICT;

CREATE TABLE hookwell_bodies (
    event   integer PRIMARY KEY,
    headers blob NOT NULL, -- `name: value` lines
    body    blob NOT NULL,
    reply   blob -- what a handler gave for the sender
) STRICT;

-- One subscriber's progress with one event. The checks avoid `IN`, for which each write would build
-- a temporary table.
CREATE TABLE hookwell_copies (
    event           integer,
    subscriber      integer,
    received_at     integer NOT NULL,
    due_at          integer NOT NULL, -- the earliest that it may start
    line            integer,          -- a digest of its ordering key
    order_at        integer NOT NULL, -- its place in that line
    lease_until     integer,          -- in no index, so that a renewal changes none
    started_at      integer,          -- of its latest attempt since it joined the queue
    postponed_since integer,
    finished_at     integer,
    category        integer, -- unhandled or paused copies that share this have one source and type
    tried_for       integer NOT NULL DEFAULT 0, -- failed attempts, and the delays after them
    attempts        integer NOT NULL DEFAULT 0,
    crashes         integer NOT NULL DEFAULT 0, -- attempts in a row that never ended
    version         integer NOT NULL DEFAULT 0, -- raised by each ending of an attempt, and each repair
    repaired_as     integer, -- the version that its latest repair gave it
    is_selected     integer NOT NULL DEFAULT true,  -- whether a handler in use asked for it
    is_aside        integer NOT NULL DEFAULT false, -- whether its line has gone on without it
    is_rerun        integer NOT NULL DEFAULT false,
    is_purged       integer NOT NULL DEFAULT false,
    -- `finished` is an ending that format 1 didn't record.
    state           text NOT NULL CHECK (state = 'ready' OR state = 'running' OR state = 'handled'
        OR state = 'blocked' OR state = 'paused' OR state = 'unhandled' OR state = 'dead'
        OR state = 'skipped' OR state = 'discarded' OR state = 'purged' OR state = 'finished'),
    tenant          text NOT NULL DEFAULT '', -- its event's, for taking turns; '' for none
    token           blob, -- stays after an operator's change, until the attempt has stopped
    last_error      text,
    PRIMARY KEY (event, subscriber),
    CHECK (state <> 'running' OR token IS NOT NULL),
    CHECK (state <> 'blocked' OR line IS NOT NULL),
    CHECK ((state = 'handled' OR state = 'skipped' OR state = 'discarded' OR state = 'purged'
        OR state = 'finished') = (finished_at IS NOT NULL))
) STRICT, WITHOUT ROWID;

CREATE TABLE hookwell_lines (
    subscriber integer,
    line       integer,
    head       integer, -- the event whose turn it is; NULL if the line is empty
    PRIMARY KEY (subscriber, line)
) STRICT, WITHOUT ROWID;

CREATE TABLE hookwell_attempts (
    serial     integer PRIMARY KEY AUTOINCREMENT,
    event      integer NOT NULL,
    subscriber integer NOT NULL,
    attempt    integer NOT NULL,
    started_at integer NOT NULL,
    duration   integer,
    host       text,
    outcome    text NOT NULL CHECK (outcome IN ('done', 'failed', 'dead', 'postponed', 'lost')),
    error      text
) STRICT;

-- An operator's change to one copy. It is kept with the id.
CREATE TABLE hookwell_repairs (
    event      integer,
    subscriber integer,
    version    integer,          -- the version that it gave the copy
    audit      integer NOT NULL, -- the entry that says who made it, and why
    made_at    integer NOT NULL,
    PRIMARY KEY (event, subscriber, version)
) STRICT, WITHOUT ROWID;

-- A change that is confirmed twice has one entry.
ALTER TABLE hookwell_audit ADD confirmation text;
CREATE UNIQUE INDEX hookwell_audit_confirmation ON hookwell_audit (confirmation);
-- The tenant that the operator was confined to.
ALTER TABLE hookwell_audit ADD tenant text;

-- An endpoint that holds requests whose signature matched no key.
CREATE TABLE hookwell_quarantines (
    consumer     text NOT NULL,
    endpoint     text NOT NULL,
    written      integer NOT NULL, -- the bytes that it has ever been given
    admitted     integer NOT NULL DEFAULT 0,
    displaced    integer NOT NULL DEFAULT 0, -- requests that there was no room for
    displaced_at integer,
    PRIMARY KEY (consumer, endpoint)
) STRICT, WITHOUT ROWID;

-- Such a request. Nothing in it has been verified.
CREATE TABLE hookwell_held (
    consumer   text NOT NULL,
    endpoint   text NOT NULL,
    position   integer NOT NULL, -- `written`, just before it came
    expires_at integer NOT NULL,
    arrived_at integer NOT NULL, -- by the verifier's clock
    source     text NOT NULL, -- the endpoint's, or a tenant's own
    head       blob NOT NULL, -- `name: value` lines
    body       blob NOT NULL,
    PRIMARY KEY (consumer, endpoint, position)
) STRICT;
CREATE INDEX hookwell_held_expiry ON hookwell_held (expires_at);

-- A source that has stored tenants. Each change to one raises `revision`, under this row's lock.
CREATE TABLE hookwell_tenant_sources (
    consumer  text NOT NULL,
    source    text NOT NULL,
    revision  integer NOT NULL,
    forgotten integer NOT NULL DEFAULT 0, -- the latest revision whose row may have been deleted
    PRIMARY KEY (consumer, source)
) STRICT, WITHOUT ROWID;

-- A stored tenant. A `removed` one stays for a while, so that replicas read of its removal.
CREATE TABLE hookwell_tenants (
    consumer      text NOT NULL,
    source        text NOT NULL,
    name          text NOT NULL,
    revision      integer NOT NULL, -- its source's, as of its latest change
    created_at    integer NOT NULL,
    changed_at    integer NOT NULL,
    overlap_until integer, -- when the last of its earlier secrets stops counting
    has_api_key   integer NOT NULL,
    state         text NOT NULL CHECK (state IN ('active', 'removed', 'erasing')),
    key_id        text, -- of the master key
    sealed        blob, -- its secrets, API key and settings
    PRIMARY KEY (consumer, source, name),
    CHECK ((state = 'active') = (sealed IS NOT NULL))
) STRICT;
CREATE INDEX hookwell_tenants_revision ON hookwell_tenants (consumer, source, revision);
CREATE INDEX hookwell_tenants_key ON hookwell_tenants (consumer, key_id);
CREATE INDEX hookwell_tenants_removed ON hookwell_tenants (consumer, source, changed_at)
    WHERE state = 'removed';

ALTER TABLE hookwell_sweeps ADD gap text;
ALTER TABLE hookwell_sweeps ADD gap_at integer;
-- The latest of the gaps that came while `gap` was unacknowledged.
ALTER TABLE hookwell_sweeps ADD later_gap text;
-- When its job counts as removed, unless it has swept again.
ALTER TABLE hookwell_sweeps ADD error_lapses_at integer;

-- Step: moving subscribers and pauses
-- Format 2 kept a subscriber's rows under the consumer's name, U+001F and its own name.
CREATE TABLE hookwell_old_names (joined text PRIMARY KEY, consumer text, subscriber text, id integer);
INSERT INTO hookwell_old_names (joined, consumer, subscriber)
SELECT joined, substr(joined, 1, instr(joined || char(31), char(31)) - 1),
    coalesce(nullif(substr(joined, instr(joined || char(31), char(31)) + 1), ''), '-')
FROM (SELECT consumer AS joined FROM hookwell_old_events
      UNION SELECT consumer FROM hookwell_old_pauses
      UNION SELECT consumer || char(31) || name FROM hookwell_old_subscribers);
INSERT INTO hookwell_consumers (name) SELECT DISTINCT consumer FROM hookwell_old_names;
INSERT INTO hookwell_subscribers (consumer, name)
SELECT id, '-' FROM hookwell_consumers
UNION SELECT c.id, n.subscriber FROM hookwell_old_names n JOIN hookwell_consumers c ON c.name = n.consumer;
UPDATE hookwell_old_names AS n SET id = s.id
FROM hookwell_consumers c JOIN hookwell_subscribers s ON s.consumer = c.id
WHERE c.name = n.consumer AND s.name = n.subscriber;

-- Each consumer's subscribers become the registrations of one process that has just stopped.
INSERT INTO hookwell_registrations (process, subscriber, definition)
SELECT s.consumer, s.id, o.definition FROM hookwell_old_subscribers o
JOIN hookwell_old_names n ON n.joined = o.consumer || char(31) || o.name
JOIN hookwell_subscribers s ON s.id = n.id
WHERE o.definition LIKE '%"is_active":true}';
INSERT INTO hookwell_processes (id, consumer, started_at, renewed_at, live_until, is_live)
SELECT DISTINCT process, process, 0, unixepoch() * 1000000, 0, false
FROM hookwell_registrations;
UPDATE hookwell_subscribers SET is_active = false
WHERE name <> '-' AND id NOT IN (SELECT subscriber FROM hookwell_registrations);

INSERT INTO hookwell_pauses (consumer, subscriber, source, pattern)
SELECT s.consumer, CASE WHEN n.joined <> n.consumer THEN s.id END,
    CASE WHEN p.any_source = 0 THEN p.source END,
    CASE WHEN p.type_from = p.type_to THEN p.type_from ELSE p.type_from || '*' END
FROM hookwell_old_pauses p
JOIN hookwell_old_names n ON n.joined = p.consumer JOIN hookwell_subscribers s ON s.id = n.id
WHERE p.lifted_at IS NULL;

-- Step: reading the old events
-- The rows of one id make one event, even where a dead copy has outlived the id's own row.
CREATE TABLE hookwell_old_rows AS
SELECT min(o.seq) OVER (PARTITION BY o.id, o.source, n.consumer) AS event,
    min(o.received_at) OVER (PARTITION BY o.id, o.source, n.consumer) AS first_received_at,
    o.seq, o.id, o.source, n.consumer, n.subscriber = '-' AS is_own, n.id AS subscriber, o.state,
    o.due_at, o.received_at, o.created_at, o.started_at, o.expires_at, o.attempts, o.order_key,
    o.order_at, o.set_aside, o.is_test, o.event_type, o.token, o.key_label, o.last_error,
    CASE WHEN instr(o.source, '/') > 0 THEN substr(o.source, instr(o.source, '/') + 1) ELSE '' END AS tenant,
    o.body IS NOT NULL AS has_body, m.ended_as, m.is_rerun,
    o.state = 'claimed' OR (o.state = 'seen' AND n.subscriber = '-' AND o.event_type = ''
        AND o.order_at IS NULL AND o.started_at IS NULL AND o.key_label IS NULL AND m.event IS NULL)
        AS is_inline
FROM hookwell_old_events o
JOIN hookwell_old_names n ON n.joined = o.consumer LEFT JOIN hookwell_marks m ON m.event = o.seq
WHERE o.state <> 'claimed' OR o.token IS NOT NULL;

-- Step: moving ids
INSERT INTO hookwell_events (seq, received_at, created_at, check_at, keep_until, claim_until, is_test,
    in_order, id, source, consumer, kind, event_type, tenant, key_label, claim_token)
SELECT event, received_at, created_at,
    coalesce(body_until, CASE WHEN has_body THEN unixepoch() * 1000000
                              ELSE keep_until END),
    keep_until, CASE WHEN is_inline THEN claim_until END, is_test, in_order, id, source, consumer,
    CASE WHEN NOT is_inline THEN 'stored' WHEN claim_until IS NULL THEN 'inline' ELSE 'claimed' END,
    event_type, nullif(tenant, ''), key_label, CASE WHEN is_inline THEN claim_token END
FROM (SELECT event, id, source, consumer, min(received_at) AS received_at, min(created_at) AS created_at,
          max(CASE WHEN state = 'seen' THEN due_at ELSE coalesce(expires_at, received_at) END) AS keep_until,
          max(due_at) FILTER (WHERE state = 'done') AS body_until,
          max(due_at) FILTER (WHERE state = 'claimed') AS claim_until,
          max(token) FILTER (WHERE state = 'claimed') AS claim_token,
          max(has_body) AS has_body, min(is_inline) AS is_inline, max(is_test) = 1 AS is_test,
          max(order_key IS NOT NULL) AS in_order, nullif(max(event_type), '') AS event_type,
          max(tenant) AS tenant, max(key_label) AS key_label
      FROM hookwell_old_rows GROUP BY event, id, source, consumer) AS ids;

-- Step: moving bodies
INSERT INTO hookwell_bodies (event, headers, body)
SELECT r.event, coalesce(o.headers, x''), o.body
FROM (SELECT event, min(seq) AS seq FROM hookwell_old_rows WHERE has_body GROUP BY event) AS r
JOIN hookwell_old_events o ON o.seq = r.seq;

-- Step: moving copies
-- Paused copies rejoin their lines. Each line whose head hasn't started gets its head anew, below.
INSERT INTO hookwell_copies (event, subscriber, received_at, due_at, line, order_at, lease_until,
    started_at, finished_at, tried_for, attempts, is_selected, is_aside, is_rerun, is_purged, state,
    tenant, token, last_error)
SELECT event, subscriber, first_received_at,
    CASE WHEN state IN ('pending', 'blocked') AND token IS NULL THEN due_at ELSE first_received_at END,
    order_key, coalesce(order_at, first_received_at),
    CASE WHEN state = 'pending' AND token IS NOT NULL THEN due_at END,
    CASE WHEN state = 'pending' THEN started_at END,
    CASE WHEN state IN ('done', 'seen') THEN coalesce(started_at, received_at) END,
    CASE WHEN state = 'pending' AND token IS NULL AND due_at > started_at THEN due_at - started_at ELSE 0 END,
    attempts, state <> 'unhandled' OR NOT is_own, state = 'pending' AND set_aside = 1,
    coalesce(is_rerun, 0) = 1,
    -- A body that was gone within the default 7 days is taken for purged, and not for expired.
    state = 'seen' AND (coalesce(ended_as, '') = 'purged'
        OR coalesce(started_at, received_at) > unixepoch() * 1000000 - 604800000000),
    CASE WHEN state = 'pending' AND token IS NOT NULL THEN 'running'
         WHEN state = 'pending' AND (order_key IS NULL OR set_aside = 1 OR started_at IS NOT NULL) THEN 'ready'
         WHEN state IN ('pending', 'paused') AND order_key IS NOT NULL THEN 'blocked'
         WHEN state NOT IN ('done', 'seen') THEN state
         WHEN ended_as IS NOT NULL THEN ended_as
         WHEN last_error = 'discarded by an operator' THEN 'discarded'
         WHEN state = 'done' OR seq > (SELECT last_seq FROM hookwell_format_1) THEN 'handled'
         ELSE 'finished' END,
    tenant, CASE WHEN state = 'pending' THEN token END,
    CASE WHEN state = 'dead' THEN coalesce(last_error, 'no error was recorded') ELSE last_error END
FROM hookwell_old_rows WHERE NOT is_inline AND NOT (state = 'seen' AND coalesce(order_at, 0) = -1);

UPDATE hookwell_copies AS c SET category = waiting.number
FROM (SELECT event, subscriber, dense_rank() OVER (ORDER BY source, event_type, in_order, is_selected) AS number
      FROM hookwell_copies JOIN hookwell_events ON seq = event
      WHERE state IN ('unhandled', 'paused')) AS waiting
WHERE c.event = waiting.event AND c.subscriber = waiting.subscriber;

INSERT INTO hookwell_lines (subscriber, line, head)
SELECT subscriber, line, event
FROM (SELECT subscriber, line, event, row_number() OVER (
          PARTITION BY subscriber, line ORDER BY state = 'blocked', order_at, received_at) AS place
      FROM hookwell_copies
      WHERE line IS NOT NULL AND state IN ('ready', 'running', 'blocked') AND NOT is_aside)
WHERE place = 1;
UPDATE hookwell_copies SET state = 'ready'
WHERE state = 'blocked' AND (event, subscriber) IN (SELECT head, subscriber FROM hookwell_lines);

-- Step: moving history
INSERT INTO hookwell_attempts (event, subscriber, attempt, started_at, duration, host, outcome, error)
SELECT r.event, r.subscriber, a.attempt, a.started_at, a.duration, a.host, a.outcome, a.error
FROM hookwell_old_rows r CROSS JOIN hookwell_old_attempts a ON a.event = r.seq ORDER BY a.serial;

-- Mailgun's signatures are now bound to other text, and a retry must not pass for a replay.
DELETE FROM hookwell_bindings WHERE source LIKE 'mailgun%';

-- Step: dropping the old tables
DROP TABLE hookwell_old_rows;
DROP TABLE hookwell_old_names;
DROP TABLE hookwell_old_events;
DROP TABLE hookwell_old_subscribers;
DROP TABLE hookwell_old_attempts;
DROP TABLE hookwell_old_pauses;
DROP TABLE hookwell_marks;
DROP TABLE hookwell_format_1;

-- Step: building indexes
CREATE UNIQUE INDEX hookwell_events_key ON hookwell_events (id, source, consumer, variant);
CREATE INDEX hookwell_events_arrival ON hookwell_events (consumer, received_at, seq);
CREATE INDEX hookwell_events_expiry ON hookwell_events (consumer, check_at);
CREATE INDEX hookwell_events_tenant ON hookwell_events (consumer, tenant, received_at)
    WHERE tenant IS NOT NULL;
CREATE INDEX hookwell_events_look_alike ON hookwell_events (variant) WHERE variant <> 0;
CREATE INDEX hookwell_activity_kind ON hookwell_activity (consumer, kind, source, minute);
CREATE INDEX hookwell_sweeps_expiry ON hookwell_sweeps (consumer, swept_at) WHERE gap IS NULL;
CREATE INDEX hookwell_copies_ready ON hookwell_copies (subscriber, tenant, due_at)
    WHERE state = 'ready';
-- The tenants' copies by age. Those with no tenant are in that order above, and don't pay for this.
CREATE INDEX hookwell_copies_of_tenants ON hookwell_copies (subscriber, due_at)
    WHERE state = 'ready' AND tenant <> '';
CREATE INDEX hookwell_copies_running ON hookwell_copies (subscriber) WHERE state = 'running';
CREATE INDEX hookwell_copies_blocked ON hookwell_copies (subscriber, line, order_at, received_at)
    WHERE state = 'blocked';
-- A copy that succeeds at its first attempt is never in any of these.
CREATE INDEX hookwell_copies_stuck ON hookwell_copies (subscriber, state, is_selected, received_at)
    WHERE state = 'dead' OR state = 'unhandled' OR state = 'paused';
CREATE INDEX hookwell_copies_category ON hookwell_copies (subscriber, state, category)
    WHERE (state = 'unhandled' OR state = 'paused') AND category IS NOT NULL;
CREATE INDEX hookwell_copies_failed ON hookwell_copies (subscriber, state, line)
    WHERE last_error IS NOT NULL AND finished_at IS NULL;
CREATE INDEX hookwell_attempts_copy ON hookwell_attempts (event, subscriber, serial);

UPDATE hookwell_schema SET version = 3, min_compatible = 3;
