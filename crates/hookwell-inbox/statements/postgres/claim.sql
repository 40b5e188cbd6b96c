-- Claims ids for inline routes, and gives the claims that were won. An id can be claimed if it is
-- new, if its last claim has run out or is the caller's own, or if it is no longer remembered.
--
-- $1 to $8 the claims, sorted by key.
-- The subqueries hide the arrays' lengths, or Postgres would plan the statement on every run.
WITH clock AS (
    SELECT (date_part('epoch', statement_timestamp()) * 1000000)::bigint AS now,
        -- An application may not wait for its own commits to be synced, but a 200 must.
        CASE WHEN current_setting('synchronous_commit') = 'off'
             THEN set_config('synchronous_commit', 'on', true) END
)
INSERT INTO hookwell_events AS e (id, source, consumer, kind, claim_token, fingerprint, received_at,
    claim_until, keep_until, check_at, tenant)
SELECT id, source, consumer, 'claimed', token, fingerprint, now, now + lease, now, now + retention, tenant
FROM clock, unnest((SELECT $1), (SELECT $2), (SELECT $3), (SELECT $4), (SELECT $5), (SELECT $6), (SELECT $7),
        (SELECT $8))
    AS input (id, source, consumer, token, fingerprint, lease, retention, tenant)
ON CONFLICT (id, source, consumer, variant) DO UPDATE SET kind = 'claimed',
    claim_token = excluded.claim_token, claim_until = excluded.claim_until,
    fingerprint = excluded.fingerprint, received_at = excluded.received_at
WHERE (e.kind = 'claimed' AND (e.claim_until <= excluded.received_at OR e.claim_token = excluded.claim_token))
    OR (e.kind = 'inline' AND e.keep_until <= excluded.received_at)
RETURNING claim_token AS token, id, source, consumer
