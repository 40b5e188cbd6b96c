-- Extends leases, and says which copies are still running. One that an operator has ended keeps
-- its lease as well, so that it isn't taken again beside its old attempt.
--
-- $1 to $4 the leases, sorted by key. `+ 0` leaves the array as the only way to find the rows.
UPDATE hookwell_copies c
SET lease_until = (date_part('epoch', statement_timestamp()) * 1000000)::bigint + lease
FROM unnest($1, $2, $3, $4) AS input (event, subscriber, token, lease)
WHERE c.event = ANY ($1) AND c.event + 0 = input.event AND c.subscriber + 0 = input.subscriber
    AND c.token = input.token
RETURNING c.event, c.subscriber, c.token, c.state = 'running' AS is_running
