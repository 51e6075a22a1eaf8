//! End-to-end tests: each runs the real command. One module for each topic.

mod check;
mod common;
mod fixtures;
mod sizes;
