-- Stores the events whose ids are new, each with its body and copies, and gives those events.
-- It stores nothing unless the consumer is at the revision that the copies were made for.
--
-- $1 the copies. If any joins a line, advance.sql follows and reads them too.
-- $2 the consumer's name, $3 its id, $4 that revision, $5 the retention of ids, $6 that of bodies
-- $7 and $8 the events, $9 and $10 their headers and bodies, $11 the time
--
-- Rows come as JSON. A blob in a row is an offset and a length, into the parameter after the JSON.
-- The OFFSET keeps a subquery apart, or SQLite would write out a row again for each value read.
-- An event's place counts from 1. It is added to the event's times, which keeps the batch's order.
INSERT INTO hookwell_events (received_at, check_at, keep_until, kind, consumer, id, source, variant,
    event_type, created_at, is_test, in_order, key_label, fingerprint, tenant)
SELECT $11 + (value ->> 0), $11 + $6, $11 + $5, 'stored', $2, value ->> 1, value ->> 2, value ->> 3,
    value ->> 4, value ->> 5, value ->> 6, value ->> 7, value ->> 8, substr($8, value ->> 9, value ->> 10),
    value ->> 11
FROM (SELECT value FROM json_each($7) LIMIT -1 OFFSET 0)
WHERE (SELECT revision FROM hookwell_consumers WHERE id = $3) = $4
ON CONFLICT DO NOTHING
RETURNING received_at - $11 AS place, seq AS event, received_at;

-- The new events are the table's last rows, as many as the statement before has inserted.
INSERT INTO hookwell_bodies (event, headers, body)
SELECT seq, substr($10, value ->> 0, value ->> 1), substr($10, value ->> 2, value ->> 3)
FROM json_each($9) CROSS JOIN hookwell_events INDEXED BY hookwell_events_arrival
    ON consumer = $2 AND received_at = $11 + key
WHERE seq > (SELECT max(seq) - changes() FROM hookwell_events);

INSERT INTO hookwell_copies (event, subscriber, line, received_at, due_at, order_at, is_selected, state,
    last_error, tenant)
SELECT seq, value ->> 0, value ->> 1, received_at,
    received_at - (SELECT count(*) FROM json_each($9)) + (value ->> 3), coalesce(value ->> 4, received_at),
    value ->> 5, value ->> 6, value ->> 7, coalesce(tenant, '')
FROM (SELECT value FROM json_each($1) LIMIT -1 OFFSET 0)
CROSS JOIN hookwell_events INDEXED BY hookwell_events_arrival
    ON consumer = $2 AND received_at = $11 + (value ->> 2)
WHERE seq > (SELECT max(seq) - changes() FROM hookwell_events)
