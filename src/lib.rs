//! smlint inspects and lints TensorFlow SavedModels without TensorFlow.

mod analysis;
mod format;
mod model;
mod request;
mod rules;
