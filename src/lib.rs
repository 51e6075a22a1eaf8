//! smlint inspects and lints TensorFlow SavedModels without TensorFlow.

mod analysis;
mod cli;
mod diff;
mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod inspect;
mod model;
mod report;
mod request;
mod rules;
mod serving;
mod text;

pub use cli::run;
