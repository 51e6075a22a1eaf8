//! Runs rules on one model.

use rustc_hash::FxHashSet;

use super::{Context, Finding, RULES};

/// The findings of every rule, each once, in the order of the rules.
pub fn run(context: &Context) -> Vec<Finding> {
    let mut findings = Vec::new();
    for check in RULES.iter().filter_map(|rule| rule.check) {
        check(context, &mut findings);
    }
    let mut seen = FxHashSet::default();
    findings.retain(|finding| {
        let node = finding.location.as_ref().map(|at| (at.function.clone(), at.node.clone()));
        seen.insert((
            finding.rule.name,
            finding.signature.clone(),
            finding.message.clone(),
            finding.details.clone(),
            node,
        ))
    });
    findings
}
