//! The rules. Each is one file here, with its check and its explanation, and one line in the table.

mod context;
mod finding;
#[cfg(test)]
mod op_tests;
mod reached;
mod runner;
mod sighting;
mod sizes;
mod unset;
mod weights;
pub mod words;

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

/// Declares the rule modules, and lists the `RULE` of each.
macro_rules! rules {
    ($($module:ident,)*) => {
        $(pub mod $module;)*
        pub static RULES: &[&Rule] = &[$(&$module::RULE),*];
    };
}

// In the order in which a server comes to their faults, which is the order of a report.
rules! {
    unreadable_model,
    missing_serve_tag,
    invalid_graph,
    unknown_op,
    python_op,
    pinned_device,
    checkpoint_corrupt,
    checkpoint_mismatch,
    missing_asset,
    external_file,
    weights_overwritten,
    non_finite_weights,
    no_signatures,
    invalid_signature,
    unfed_placeholder,
    uninitialized_variable,
    uninitialized_table,
    baked_batch,
    fixed_output_shape,
    fixed_input_batch,
    frozen_axis,
        request_mismatch,
    no_matching_trace,
    training_mode,
    unsafe_op,
    keras_lambda,
        keras_rank1_input,
    custom_op,
    gpu_only_op,
    xla_required,
    no_default_signature,
    composite_tensor,
    grpc_only_dtype,
    unused_input,
    random_output,
    stateful_signature,
    duplicate_weights,
    optimizer_state,
    large_constants,
}

pub fn find(name: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.name == name)
}
