-- Extends leases, and says which copies are still running. One that an operator has ended keeps
-- its lease as well, so that it isn't taken again beside its old attempt.
--
-- $1 and $2 the leases, $3 the time. The last condition is explained in take.sql.
UPDATE hookwell_copies SET lease_until = $3 + (value ->> 4)
FROM json_each($1)
WHERE event = value ->> 0 AND subscriber = value ->> 1 AND token = substr($2, value ->> 2, value ->> 3)
    AND event IN (SELECT value ->> 0 FROM json_each($1))
RETURNING event, subscriber, token, state = 'running' AS is_running
