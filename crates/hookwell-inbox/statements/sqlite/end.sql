-- Ends attempts whose leases still hold, and gives their copies with no token. If any frees a line,
-- step.sql follows.
--
-- $1 and $2 the endings, $3 the time. The OFFSET is explained in accept.sql, and the last
-- condition in take.sql.
UPDATE hookwell_copies SET state = i_state, token = NULL, lease_until = NULL,
    version = version + 1, due_at = coalesce($3 + delay, due_at), attempts = attempts - refund,
    last_error = coalesce(error, last_error), tried_for = tried_for + tried,
    is_aside = is_aside OR sets_aside, crashes = CASE WHEN has_run THEN 0 ELSE crashes END,
    postponed_since = CASE WHEN postpones THEN coalesce(postponed_since, $3) ELSE postponed_since END,
    finished_at = CASE WHEN i_state IN ('handled', 'skipped') THEN $3 END, category = i_category
FROM (SELECT value ->> 0 AS i_event, value ->> 1 AS i_subscriber,
          substr($2, value ->> 2, value ->> 3) AS i_token, value ->> 4 AS i_state, value ->> 5 AS delay,
          value ->> 6 AS error, value ->> 7 AS refund, value ->> 8 AS tried, value ->> 9 AS sets_aside,
          value ->> 10 AS has_run, value ->> 11 AS postpones, value ->> 12 AS i_category
      FROM (SELECT value FROM json_each($1) LIMIT -1 OFFSET 0))
WHERE event = i_event AND subscriber = i_subscriber AND token = i_token AND +state = 'running'
    AND event IN (SELECT value ->> 0 FROM json_each($1))
RETURNING event, subscriber, token
