//! What an export holds, as plain facts for `show` and `diff`.

mod example_features;

pub use example_features::{ExampleInput, Feature, FeatureKind, example_features};
