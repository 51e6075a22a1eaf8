//! smlint inspects and lints TensorFlow SavedModels without TensorFlow.

mod format;
