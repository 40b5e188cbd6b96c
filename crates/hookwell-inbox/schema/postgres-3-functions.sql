
-- Step: creating the functions
-- Each step of an event's way is one call, and so one round trip. A single statement could not do
-- that: it can't choose its planner's settings, nor see what was committed while it waited for a lock.
--
-- A queue outgrows its statistics within seconds, so no plan may depend on them. The settings rule
-- out reading a whole table, and comparing each row of a batch with every other. `LIMIT 1` makes a
-- subquery a look-up by key. `+ 0` and `|| ''` hide a condition from the indexes, which leaves an
-- array of events as the only way to find the rows.
--
-- Rows come as one array for each column. Locks are taken in the order of those arrays.

-- A leased copy with its event. A body over 64 KiB is left out, to be read when there is room for it.
CREATE TYPE hookwell_lease AS (
    event bigint, subscriber bigint, token bytea, line bigint, is_aside boolean, attempts bigint,
    crashes bigint, version bigint, tried_for bigint, postponed_for bigint, is_rerun boolean,
    is_selected boolean, last_error text, received_at bigint, id text, source text, tenant text,
    event_type text, created_at bigint, is_test boolean, in_order boolean, key_label text, headers bytea,
    body_len bigint, body bytea
);

-- The planner inlines this into the statements that call it.
CREATE FUNCTION hookwell_lease_of(c hookwell_copies) RETURNS SETOF hookwell_lease
LANGUAGE sql STABLE AS $$
    SELECT c.event, c.subscriber, c.token, c.line, c.is_aside, c.attempts, c.crashes, c.version, c.tried_for,
        c.started_at - c.postponed_since, c.is_rerun, c.is_selected, c.last_error, c.received_at,
        e.id, e.source, e.tenant, e.event_type, e.created_at, e.is_test, e.in_order, e.key_label, b.headers,
        length(b.body)::bigint, CASE WHEN length(b.body) <= 65536 THEN b.body END
    FROM (SELECT * FROM hookwell_events WHERE seq = c.event LIMIT 1) AS e,
        (SELECT * FROM hookwell_bodies WHERE event = c.event LIMIT 1) AS b
$$;

-- Makes sure of what every write below relies on, and gives the time.
CREATE FUNCTION hookwell_begin() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE serialization_failure USING MESSAGE = 'hookwell needs the isolation level READ COMMITTED';
    END IF;
    -- An application may not wait for its own commits to be synced, but a 200 must.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    RETURN date_part('epoch', clock_timestamp()) * 1000000;
END $$;

-- Gives the transaction these lines to itself. It creates the rows that are missing, and locks the
-- others without changing them.
CREATE FUNCTION hookwell_lock_lines(subscribers bigint[], lines bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO hookwell_lines (subscriber, line)
    SELECT DISTINCT * FROM unnest(subscribers, lines) AS input (subscriber, line)
    WHERE line IS NOT NULL ORDER BY 1, 2
    ON CONFLICT (subscriber, line) DO UPDATE SET head = NULL WHERE false;
END $$;

-- Gives each of these locked lines the right head, after copies have joined or left it. A head that
-- hasn't started gives way to an older copy. No copy that has joined is before its line's `joined_at`.
CREATE FUNCTION hookwell_advance(subscribers bigint[], lines bigint[], joined_ats bigint[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET enable_nestloop = off SET jit = off AS $$
BEGIN
    WITH input AS (
        SELECT subscriber, line, min(joined_at) AS joined_at
        FROM unnest(subscribers, lines, joined_ats) AS input (subscriber, line, joined_at) GROUP BY 1, 2
    ), seen AS (
        SELECT input.*, l.head, l.next_from, least(l.next_from, joined_at) AS lowest,
            next.event AS next, next.order_at AS next_order_at,
            coalesce(head.state IN ('ready', 'running', 'paused') AND NOT head.is_aside, false) AS has_head,
            head.started_at IS NULL AND (next.order_at, next.received_at) < (head.order_at, head.received_at)
                AS is_overtaken
        FROM input CROSS JOIN LATERAL (
            SELECT head, next_from FROM hookwell_lines
            WHERE subscriber = input.subscriber AND line = input.line LIMIT 1) AS l
        LEFT JOIN LATERAL (
            SELECT state, is_aside, started_at, order_at, received_at FROM hookwell_copies
            WHERE event = l.head AND subscriber = input.subscriber LIMIT 1) AS head ON true
        LEFT JOIN LATERAL (
            SELECT event, order_at, received_at FROM hookwell_copies
            WHERE state = 'blocked' AND subscriber = input.subscriber AND line = input.line
                AND order_at >= least(l.next_from, joined_at)
            ORDER BY order_at, received_at LIMIT 1) AS next ON true
    ), demoted AS (
        -- A worker may have taken the head meanwhile, which the last condition notices.
        UPDATE hookwell_copies c SET state = 'blocked' FROM seen
        WHERE c.event = ANY (ARRAY(SELECT head FROM seen WHERE has_head AND is_overtaken))
            AND c.event + 0 = head AND c.subscriber + 0 = seen.subscriber AND has_head AND is_overtaken
            AND c.started_at IS NULL
        RETURNING c.event, c.subscriber
    ), decided AS (
        SELECT *, NOT has_head OR (head, subscriber) IN (SELECT * FROM demoted) AS moves_on FROM seen
    ), heads AS (
        INSERT INTO hookwell_lines (subscriber, line, head, next_from)
        SELECT subscriber, line, CASE WHEN moves_on THEN next ELSE head END,
            CASE WHEN moves_on THEN next_order_at ELSE lowest END
        FROM decided WHERE moves_on OR lowest IS DISTINCT FROM next_from
        ON CONFLICT (subscriber, line) DO UPDATE SET head = excluded.head, next_from = excluded.next_from
    )
    UPDATE hookwell_copies c SET state = 'ready', started_at = NULL FROM decided
    WHERE c.event = ANY (ARRAY(SELECT next FROM decided WHERE moves_on))
        AND c.event + 0 = next AND c.subscriber + 0 = decided.subscriber AND moves_on;
END $$;

-- Stores the events whose ids are new, each with its body and copies, and gives those events. It
-- stores nothing unless the consumer is at the revision that the copies were made for.
--
-- An event's place counts from 1. It is added to the event's times, which keeps the batch's order.
CREATE FUNCTION hookwell_accept(
    -- The copies.
    subscribers bigint[], lines bigint[], copy_places bigint[], delays bigint[], order_ats bigint[],
    are_selected boolean[], states text[], errors text[],
    consumer_name text, consumer_id bigint, known_revision bigint, id_retention bigint, body_retention bigint,
    -- The events, sorted by key.
    places bigint[], ids text[], sources text[], variants bigint[], event_types text[], created_ats bigint[],
    are_tests boolean[], are_in_order boolean[], key_labels text[], fingerprints bytea[], tenants text[],
    -- By place.
    all_headers bytea[], all_bodies bytea[]
) RETURNS TABLE (place bigint, event bigint, received_at bigint)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_nestloop = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    has_lines boolean := 'blocked' = ANY (states);
    now bigint;
BEGIN
    IF has_lines THEN
        PERFORM hookwell_lock_lines(subscribers, lines);
    END IF;
    now := hookwell_begin();
    RETURN QUERY WITH inserted AS (
        INSERT INTO hookwell_events (received_at, check_at, keep_until, kind, consumer, id, source, variant,
            event_type, created_at, is_test, in_order, key_label, fingerprint, tenant)
        SELECT now + unnest(places), now + body_retention, now + id_retention, 'stored', consumer_name,
            unnest(ids), unnest(sources), unnest(variants), unnest(event_types), unnest(created_ats),
            unnest(are_tests), unnest(are_in_order), unnest(key_labels), unnest(fingerprints), unnest(tenants)
        WHERE (SELECT revision FROM hookwell_consumers WHERE id = consumer_id) = known_revision
        ON CONFLICT DO NOTHING
        RETURNING received_at - now AS place, seq, received_at, tenant
    ), bodies AS (
        INSERT INTO hookwell_bodies (event, headers, body)
        SELECT seq, all_headers[place], all_bodies[place] FROM inserted
    ), copies AS (
        INSERT INTO hookwell_copies (event, subscriber, received_at, due_at, line, order_at, is_selected,
            state, last_error, tenant)
        SELECT seq, subscriber, received_at, received_at - cardinality(places) + delay, line,
            coalesce(order_at, received_at), is_selected, state, error, coalesce(tenant, '')
        FROM inserted JOIN (
            SELECT unnest(copy_places) AS place, unnest(subscribers) AS subscriber, unnest(lines) AS line,
                unnest(delays) AS delay, unnest(order_ats) AS order_at, unnest(are_selected) AS is_selected,
                unnest(states) AS state, unnest(errors) AS error) AS input USING (place)
    )
    SELECT place, seq, received_at FROM inserted;
    IF has_lines AND FOUND THEN
        PERFORM hookwell_advance(subscribers, lines, array_replace(order_ats, NULL, now));
    END IF;
END $$;

-- Leases a subscriber's due copies, and counts an attempt for each: one tenant's oldest, or else those
-- of the chosen events. It leases none unless the consumer is at the revision that the worker knows.
-- The copies get the tokens in turn, which are 16 bytes each.
--
-- There is always a row with no event, for the revision and for whether any tenant has a due copy.
CREATE FUNCTION hookwell_take(
    consumer_id bigint, known_revision bigint, subscriber_id bigint, how_many bigint, tokens bytea,
    duration bigint, of_tenant text, chosen_events bigint[]
) RETURNS TABLE (revision bigint, has_tenants boolean, lease hookwell_lease)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET enable_nestloop = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    now bigint := hookwell_begin();
    events bigint[];
BEGIN
    IF chosen_events IS NULL THEN
        events := ARRAY(
            SELECT event FROM hookwell_copies
            WHERE state = 'ready' AND subscriber = subscriber_id AND tenant = of_tenant AND due_at <= now
                AND (lease_until IS NULL OR lease_until <= now)
            ORDER BY due_at LIMIT how_many
            FOR UPDATE SKIP LOCKED);
    ELSE
        events := ARRAY(
            SELECT event FROM hookwell_copies
            WHERE event = ANY (chosen_events) AND subscriber + 0 = subscriber_id AND state || '' = 'ready'
                AND greatest(due_at, lease_until) <= now
            FOR UPDATE SKIP LOCKED);
    END IF;
    -- The revision is read after the copies, so it shows any pause that began before one of them came.
    revision := coalesce((SELECT revision FROM hookwell_consumers WHERE id = consumer_id), 0);
    has_tenants := coalesce(now >= (
        SELECT due_at FROM hookwell_copies WHERE state = 'ready' AND tenant <> '' AND subscriber = subscriber_id
        ORDER BY due_at LIMIT 1), false);
    lease.subscriber := subscriber_id;
    RETURN NEXT;
    IF revision = known_revision AND events <> '{}' THEN
        RETURN QUERY WITH leased AS (
            UPDATE hookwell_copies c SET state = 'running', attempts = attempts + 1, started_at = now,
                token = substr(tokens, (array_position(events, event) - 1) * 16 % length(tokens) + 1, 16),
                lease_until = now + duration
            WHERE event = ANY (events) AND subscriber = subscriber_id
            RETURNING c
        )
        SELECT revision, has_tenants, l FROM leased, hookwell_lease_of(c) AS l;
    END IF;
END $$;

-- Ends attempts whose leases still hold, and gives their copies with no token.
--
-- A line that an ending has freed gets its next head. If the ending has a next token and that head is
-- due, it is leased and given too, unless the consumer's revision has changed. An ending that has a
-- next token and frees no line takes its tenant's oldest copy, and the rows of that take are given too.
CREATE FUNCTION hookwell_end(
    -- The endings, sorted by copy.
    events bigint[], subscribers bigint[], tokens bytea[], states text[], delays bigint[], errors text[],
    refunds bigint[], tried bigint[], set_aside boolean[], have_run boolean[], postpone boolean[],
    categories bigint[], freed_lines bigint[], next_tokens bytea[], durations bigint[], consumers bigint[],
    known_revisions bigint[]
) RETURNS TABLE (has_tenants boolean, lease hookwell_lease)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET enable_nestloop = off SET jit = off AS $$
DECLARE
    now bigint;
    ended_at integer;
    freed integer[];
    takers integer[];
    tenants text[];
BEGIN
    IF array_remove(freed_lines, NULL) <> '{}' THEN
        PERFORM hookwell_lock_lines(subscribers, freed_lines);
    END IF;
    now := hookwell_begin();
    FOR lease.event, lease.subscriber, lease.tenant, ended_at IN
        UPDATE hookwell_copies c SET state = states[i], token = NULL, lease_until = NULL,
            version = version + 1, due_at = coalesce(now + delays[i], due_at), attempts = attempts - refunds[i],
            last_error = coalesce(errors[i], last_error), tried_for = tried_for + tried[i],
            is_aside = is_aside OR set_aside[i], crashes = CASE WHEN have_run[i] THEN 0 ELSE crashes END,
            postponed_since = CASE WHEN postpone[i] THEN coalesce(postponed_since, now) ELSE postponed_since END,
            finished_at = CASE WHEN states[i] IN ('handled', 'skipped') THEN now END, category = categories[i]
        FROM unnest(events, subscribers) WITH ORDINALITY AS input (event, subscriber, i)
        WHERE c.event = ANY (events) AND c.event + 0 = input.event AND c.subscriber + 0 = input.subscriber
            AND c.token = tokens[i] AND c.state || '' = 'running'
        RETURNING c.event, c.subscriber, c.tenant, i
    LOOP
        RETURN NEXT;
        IF freed_lines[ended_at] IS NOT NULL THEN
            freed := freed || ended_at;
        ELSIF next_tokens[ended_at] IS NOT NULL THEN
            takers := takers || ended_at;
            tenants := tenants || lease.tenant;
        END IF;
    END LOOP;
    IF takers IS NOT NULL THEN
        RETURN QUERY SELECT taken.has_tenants, taken.lease FROM (
            SELECT consumers[i] AS consumer, known_revisions[i] AS known, subscribers[i] AS subscriber,
                durations[i] AS duration, tenant, count(*), string_agg(next_tokens[i], '') AS joined_tokens
            FROM unnest(takers, tenants) AS input (i, tenant) GROUP BY 1, 2, 3, 4, 5
        ) AS alike, hookwell_take(consumer, known, subscriber, count, joined_tokens, duration, tenant, NULL) AS taken;
    END IF;
    IF freed IS NULL THEN
        RETURN;
    END IF;

    RETURN QUERY WITH nexts AS (
        SELECT i, subscribers[i] AS subscriber, next.event, next.order_at,
            coalesce(next_tokens[i] IS NOT NULL AND greatest(next.due_at, next.lease_until) <= now
                AND known_revisions[i] = (SELECT revision FROM hookwell_consumers WHERE id = consumers[i]),
                false) AS starts
        FROM unnest(freed) AS i CROSS JOIN LATERAL (
            SELECT next_from FROM hookwell_lines
            WHERE subscriber = subscribers[i] AND line = freed_lines[i] AND head = events[i] LIMIT 1) AS l
        LEFT JOIN LATERAL (
            SELECT event, order_at, due_at, lease_until FROM hookwell_copies
            WHERE state = 'blocked' AND subscriber = subscribers[i] AND line = freed_lines[i]
                AND order_at >= l.next_from
            ORDER BY order_at, received_at LIMIT 1) AS next ON true
    ), heads AS (
        INSERT INTO hookwell_lines (subscriber, line, head, next_from)
        SELECT subscriber, freed_lines[i], event, order_at FROM nexts
        ON CONFLICT (subscriber, line) DO UPDATE SET head = excluded.head, next_from = excluded.next_from
    ), promoted AS (
        UPDATE hookwell_copies c SET state = CASE WHEN starts THEN 'running' ELSE 'ready' END,
            token = CASE WHEN starts THEN next_tokens[i] ELSE token END,
            lease_until = CASE WHEN starts THEN now + durations[i] ELSE lease_until END,
            started_at = CASE WHEN starts THEN now END, attempts = attempts + starts::integer
        FROM nexts
        WHERE c.event = ANY (ARRAY(SELECT event FROM nexts))
            AND c.event + 0 = nexts.event AND c.subscriber + 0 = nexts.subscriber
        RETURNING c, starts
    )
    SELECT false, l FROM promoted, hookwell_lease_of(c) AS l WHERE starts;
END $$;

-- Whoever may store events may run the functions, also where new ones are not open to every role.
DO $$
DECLARE
    writer text;
BEGIN
    FOR writer IN
        SELECT CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl)
        WHERE oid = 'hookwell_events'::regclass AND privilege_type = 'INSERT'
    LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION hookwell_lease_of, hookwell_begin, hookwell_lock_lines,
            hookwell_advance, hookwell_accept, hookwell_take, hookwell_end TO %s', writer);
    END LOOP;
END $$;
