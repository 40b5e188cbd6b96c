//! hookwell-redis
