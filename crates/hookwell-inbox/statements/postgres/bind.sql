-- Binds each signature to an event id, unless it is bound already, and gives what it is bound to.
--
-- $1 to $5 the bindings, sorted by key.
-- The subqueries hide the arrays' lengths, or Postgres would plan the statement on every run.
WITH clock AS (
    SELECT (date_part('epoch', statement_timestamp()) * 1000000)::bigint AS now,
        -- An application may not wait for its own commits to be synced, but a 200 must.
        CASE WHEN current_setting('synchronous_commit') = 'off'
             THEN set_config('synchronous_commit', 'on', true) END
)
INSERT INTO hookwell_bindings AS b (id, source, consumer, event_id, expires_at)
SELECT id, source, consumer, event_id, now + duration
FROM clock, unnest((SELECT $1), (SELECT $2), (SELECT $3), (SELECT $4), (SELECT $5))
    AS input (id, source, consumer, event_id, duration)
ON CONFLICT (id, source, consumer) DO UPDATE SET
    event_id = CASE WHEN b.expires_at > (SELECT now FROM clock) THEN b.event_id ELSE excluded.event_id END,
    expires_at = CASE WHEN b.expires_at > (SELECT now FROM clock) THEN b.expires_at ELSE excluded.expires_at END
RETURNING id, source, consumer, event_id
