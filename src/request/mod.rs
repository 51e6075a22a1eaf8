//! Requests and calls: what the server or Python does with one, and how to write a valid one.

mod input_spec;

pub use input_spec::{Given, InputSpec, Literal};
