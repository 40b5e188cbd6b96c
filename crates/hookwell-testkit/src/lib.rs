//! hookwell-testkit
