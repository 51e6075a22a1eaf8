//! smlint inspects and lints TensorFlow SavedModels without TensorFlow.

mod analysis;
mod cli;
mod diff;
mod format;
mod inspect;
mod model;
mod report;
mod request;
mod rules;
mod serving;
mod text;

pub use cli::run;
