//! Runs rules on one model.

use rustc_hash::FxHashSet;

use super::{Context, Finding, Rule};

/// The findings of these rules, each once: the most severe first, then in the order of the rules.
pub fn run(context: &Context, rules: &[&'static Rule]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for check in rules.iter().filter_map(|rule| rule.check) {
        check(context, &mut findings);
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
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
