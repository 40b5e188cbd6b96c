-- Gives each of these lines the right head, after copies have joined or left it. A head that hasn't
-- started gives way to an older copy.
--
-- $1 rows that start with a subscriber and a line
INSERT INTO hookwell_lines (subscriber, line)
SELECT value ->> 0, value ->> 1 FROM json_each($1) WHERE value ->> 1 IS NOT NULL
ON CONFLICT DO NOTHING;

UPDATE hookwell_copies SET state = 'blocked' WHERE (event, subscriber) IN (
    SELECT head.event, head.subscriber FROM json_each($1)
    CROSS JOIN hookwell_lines l ON l.subscriber = value ->> 0 AND l.line = value ->> 1
    CROSS JOIN hookwell_copies head ON head.event = l.head AND head.subscriber = l.subscriber
    WHERE head.started_at IS NULL AND +head.state IN ('ready', 'paused')
        AND (head.order_at, head.received_at) > (
            SELECT order_at, received_at FROM hookwell_copies INDEXED BY hookwell_copies_blocked
            WHERE state = 'blocked' AND subscriber = l.subscriber AND line = l.line
            ORDER BY order_at, received_at LIMIT 1));

UPDATE hookwell_lines AS l SET head = (
    SELECT event FROM hookwell_copies INDEXED BY hookwell_copies_blocked
    WHERE state = 'blocked' AND subscriber = l.subscriber AND line = l.line
    ORDER BY order_at, received_at LIMIT 1)
WHERE (subscriber, line) IN (SELECT value ->> 0, value ->> 1 FROM json_each($1))
    AND NOT EXISTS (
        SELECT 1 FROM hookwell_copies WHERE event = l.head AND subscriber = l.subscriber
            AND +state IN ('ready', 'running', 'paused') AND NOT is_aside);

UPDATE hookwell_copies SET state = 'ready', started_at = NULL
WHERE +state = 'blocked' AND (event, subscriber) IN (
    SELECT head, subscriber FROM json_each($1)
    CROSS JOIN hookwell_lines ON subscriber = value ->> 0 AND line = value ->> 1)
