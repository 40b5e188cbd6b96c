//! hookwell-sqlx
