-- The function is in schema/postgres-3-functions.sql.
SELECT hookwell_advance($1, $2, $3)
