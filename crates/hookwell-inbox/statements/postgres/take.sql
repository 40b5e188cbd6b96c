-- The function is in schema/postgres-3-functions.sql.
SELECT revision, has_tenants, (lease).* FROM hookwell_take($1, $2, $3, $4, $5, $6, $7, $8)
