//! The rules. Each is one file here, with its check and its explanation, and a line in the table.

mod context;
mod finding;
#[cfg(test)]
mod op_tests;
mod reached;
mod runner;
mod sighting;
mod sizes;
mod unset;
mod vocabulary;
mod weights;
pub mod words;

mod baked_batch;
pub mod batching_config;
mod checkpoint_corrupt;
mod checkpoint_mismatch;
mod composite_tensor;
mod custom_op;
mod duplicate_weights;
mod external_file;
mod fixed_input_batch;
mod fixed_output_shape;
mod frozen_axis;
mod gpu_only_op;
mod grpc_only_dtype;
mod invalid_graph;
mod invalid_signature;
mod keras_lambda;
mod keras_rank1_input;
mod large_constants;
mod missing_asset;
mod missing_serve_tag;
mod no_default_signature;
mod no_matching_trace;
mod no_signatures;
mod non_finite_weights;
mod optimizer_state;
mod pinned_device;
mod python_op;
mod random_output;
pub mod request_mismatch;
pub mod serving_config;
mod stateful_signature;
mod training_mode;
mod unfed_placeholder;
mod uninitialized_table;
mod uninitialized_variable;
mod unknown_op;
pub mod unreadable_model;
mod unsafe_op;
mod unused_input;
pub mod version_layout;
mod weights_overwritten;
mod xla_required;

pub use context::{Context, Options};
pub use finding::{FilePlace, Finding, Location, PathStep, Role, Severity, Witness};
pub use runner::run;
pub use weights::{is_optimizer_state, short_key};

#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    /// The usual severity; a finding may be milder.
    pub severity: Severity,
    /// One line for the list of rules.
    pub summary: &'static str,
    /// Markdown that `smlint explain` prints and `docs/rules.md` is generated from.
    pub explanation: &'static str,
    /// `None` for a rule whose findings arise elsewhere, as when a file cannot be read.
    pub check: Option<fn(&Context, &mut Vec<Finding>)>,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// In the order in which a server comes to their faults, which is the order of a report.
pub static RULES: &[&Rule] = &[
    &serving_config::RULE,
    &version_layout::RULE,
    &unreadable_model::RULE,
    &missing_serve_tag::RULE,
    &invalid_graph::RULE,
    &unknown_op::RULE,
    &python_op::RULE,
    &pinned_device::RULE,
    &checkpoint_corrupt::RULE,
    &checkpoint_mismatch::RULE,
    &missing_asset::RULE,
    &external_file::RULE,
    &weights_overwritten::RULE,
    &non_finite_weights::RULE,
    &no_signatures::RULE,
    &invalid_signature::RULE,
    &unfed_placeholder::RULE,
    &uninitialized_variable::RULE,
    &uninitialized_table::RULE,
    &baked_batch::RULE,
    &fixed_output_shape::RULE,
    &fixed_input_batch::RULE,
    &frozen_axis::RULE,
    &batching_config::RULE,
    &request_mismatch::RULE,
    &no_matching_trace::RULE,
    &training_mode::RULE,
    &unsafe_op::RULE,
    &keras_lambda::RULE,
    &keras_rank1_input::RULE,
    &custom_op::RULE,
    &gpu_only_op::RULE,
    &xla_required::RULE,
    &no_default_signature::RULE,
    &composite_tensor::RULE,
    &grpc_only_dtype::RULE,
    &unused_input::RULE,
    &random_output::RULE,
    &stateful_signature::RULE,
    &duplicate_weights::RULE,
    &optimizer_state::RULE,
    &large_constants::RULE,
];

pub fn find(name: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.name == name)
}
