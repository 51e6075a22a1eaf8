//! The rules. Each is one file here, with its check and its explanation, and one line in the table.

mod context;
mod finding;
#[cfg(test)]
mod op_tests;
mod reached;
mod runner;
mod sizes;
mod weights;
pub mod words;

pub use context::{Context, Options};
pub use finding::{FilePlace, Finding, Location, PathStep, Role, Severity, Witness};
pub use runner::run;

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

rules! {
    unreadable_model,
    baked_batch,
    fixed_output_shape,
    fixed_input_batch,
    frozen_axis,
    checkpoint_corrupt,
    checkpoint_mismatch,
    non_finite_weights,
    duplicate_weights,
    optimizer_state,
    large_constants,
    custom_op,
    gpu_only_op,
    keras_lambda,
    pinned_device,
    python_op,
    unknown_op,
    unsafe_op,
    xla_required,
}

pub fn find(name: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.name == name)
}
