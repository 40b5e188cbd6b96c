-- Follows end.sql, with its parameters. A line that an ending has freed gets its next head. If the
-- ending has a next token and that head is due, it is leased, unless the consumer's revision has
-- changed. It gives the leased copies, as take.sql does.
--
-- After the columns that end.sql reads, a row holds the freed line, the next token, the lease, the
-- consumer and its revision.
UPDATE hookwell_lines AS l SET head = (
    SELECT event FROM hookwell_copies INDEXED BY hookwell_copies_blocked
    WHERE state = 'blocked' AND subscriber = l.subscriber AND line = l.line
    ORDER BY order_at, received_at LIMIT 1)
WHERE (subscriber, line, head) IN (SELECT value ->> 1, value ->> 13, value ->> 0 FROM json_each($1))
    AND (SELECT is_aside OR (state <> 'ready' AND state <> 'running' AND state <> 'paused')
         FROM hookwell_copies WHERE event = l.head AND subscriber = l.subscriber);

-- Without MATERIALIZED and `IN`, SQLite could read all copies to find these.
WITH heads AS MATERIALIZED (
    SELECT head.event AS i_event, head.subscriber AS i_subscriber,
        substr($2, value ->> 14, value ->> 15) AS i_token, value ->> 16 AS lease,
        coalesce(max(head.due_at, coalesce(head.lease_until, 0)) <= $3
            AND value ->> 18 = (SELECT revision FROM hookwell_consumers WHERE id = value ->> 17), false) AS starts
    FROM json_each($1)
    CROSS JOIN hookwell_lines l ON l.subscriber = value ->> 1 AND l.line = value ->> 13
    CROSS JOIN hookwell_copies head ON head.event = l.head AND head.subscriber = l.subscriber
    WHERE +head.state = 'blocked')
UPDATE hookwell_copies SET state = CASE WHEN starts THEN 'running' ELSE 'ready' END,
    token = CASE WHEN starts THEN i_token ELSE token END,
    lease_until = CASE WHEN starts THEN $3 + lease ELSE lease_until END,
    started_at = CASE WHEN starts THEN $3 END, attempts = attempts + starts
FROM heads WHERE event = i_event AND subscriber = i_subscriber AND event IN (SELECT i_event FROM heads);

SELECT c.event, c.subscriber, c.token, c.line, c.is_aside, c.attempts, c.crashes, c.version, c.tried_for,
    c.started_at - c.postponed_since AS postponed_for, c.is_rerun, c.is_selected, c.last_error, c.received_at,
    e.id, e.source, e.tenant, e.event_type, e.created_at, e.is_test, e.in_order, e.key_label, b.headers,
    CAST(length(b.body) AS bigint) AS body_len, CASE WHEN length(b.body) <= 65536 THEN b.body END AS body
FROM json_each($1)
CROSS JOIN hookwell_lines l ON l.subscriber = value ->> 1 AND l.line = value ->> 13
CROSS JOIN hookwell_copies c ON c.event = l.head AND c.subscriber = l.subscriber
CROSS JOIN hookwell_events e ON e.seq = c.event
CROSS JOIN hookwell_bodies b ON b.event = c.event
WHERE c.token = substr($2, value ->> 14, value ->> 15)
