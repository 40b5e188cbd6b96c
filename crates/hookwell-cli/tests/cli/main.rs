//! The real binary, run as a user runs it.

mod bad_input;
mod check;
mod inbox;
mod incident;
mod send;
mod support;
mod verify;
