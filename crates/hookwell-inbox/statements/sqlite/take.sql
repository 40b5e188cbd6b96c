-- Leases a subscriber's due copies, and counts an attempt for each. It leases none unless the consumer
-- is at the revision that the worker knows. There is always a row, for the revision and for whether
-- any tenant has a due copy. A body over 64 KiB is left out, to be read when there is room for it.
--
-- $1 the consumer, $2 that revision, $3 the subscriber, $4 how many
-- $5 the tokens, 16 bytes each, which the copies get in turn, $6 the lease
-- $7 the tenant whose oldest copies to take, or else $8 the events whose copies to take, $9 the time
--
-- With a bare parameter as its LIMIT, SQLite would prepare the statement on every run. It reads
-- bodies with SELECT, since RETURNING would copy them through a temporary table. The `IN` keeps
-- statistics from a time when the table was small from leading to a scan.
WITH due AS MATERIALIZED (
    SELECT event AS due_event, (row_number() OVER () - 1) * 16 % length($5) + 1 AS token_at FROM (
        SELECT * FROM (
            SELECT event FROM hookwell_copies INDEXED BY hookwell_copies_ready
            WHERE state = 'ready' AND subscriber = $3 AND tenant = $7 AND due_at <= $9
                AND (lease_until IS NULL OR lease_until <= $9)
            ORDER BY due_at LIMIT $4 + 0)
        UNION ALL
        SELECT event FROM json_each($8) CROSS JOIN hookwell_copies ON event = value AND subscriber = $3
        WHERE +state = 'ready' AND max(due_at, coalesce(lease_until, 0)) <= $9))
UPDATE hookwell_copies SET state = 'running', token = substr($5, token_at, 16), attempts = attempts + 1,
    started_at = $9, lease_until = $9 + $6
FROM due
WHERE event = due_event AND event IN (SELECT due_event FROM due) AND subscriber = $3
    AND (SELECT revision FROM hookwell_consumers WHERE id = $1) = $2;

SELECT consumer.revision,
    EXISTS (SELECT 1 FROM hookwell_copies INDEXED BY hookwell_copies_of_tenants
            WHERE state = 'ready' AND tenant <> '' AND subscriber = $3 AND due_at <= $9) AS has_tenants,
    c.event, c.subscriber, c.token, c.line, c.is_aside, c.attempts, c.crashes, c.version, c.tried_for,
    c.started_at - c.postponed_since AS postponed_for, c.is_rerun, c.is_selected, c.last_error, c.received_at,
    e.id, e.source, e.tenant, e.event_type, e.created_at, e.is_test, e.in_order, e.key_label, b.headers,
    CAST(length(b.body) AS bigint) AS body_len, CASE WHEN length(b.body) <= 65536 THEN b.body END AS body
FROM hookwell_consumers consumer
LEFT JOIN hookwell_copies c INDEXED BY hookwell_copies_running
    ON c.state = 'running' AND c.subscriber = $3 AND instr($5, c.token)
LEFT JOIN hookwell_events e ON e.seq = c.event
LEFT JOIN hookwell_bodies b ON b.event = c.event
WHERE consumer.id = $1
