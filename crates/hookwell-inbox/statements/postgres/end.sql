-- The function is in schema/postgres-3-functions.sql.
SELECT has_tenants, (lease).*
FROM hookwell_end($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
