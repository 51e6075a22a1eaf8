//! What the rules that judge replayed runs share: the server's steps, and where a fault shows in them.

use super::reached::describe;
use super::{Context, Finding, Severity, words};
use crate::analysis::{Branch, EventKind, Place, Root, Run};
use crate::model::Signature;

/// The signatures that were asked about and can be run, `serving_default` first.
pub fn requests<'c>(cx: &'c Context) -> Vec<(&'c Signature, &'c Run)> {
    cx.symbolic_runs().map(|(signature, symbolic)| (signature, &symbolic.run)).collect()
}

/// Restore and the init op, where the server runs them.
pub fn load_steps<'c>(cx: &'c Context) -> impl Iterator<Item = (Root<'c>, &'c Run)> {
    let session = cx.session();
    let restore = session.restore.as_ref().filter(|_| !session.restore_is_skipped);
    restore.map(|run| (Root::Restore, run)).into_iter().chain(session.init.as_ref().map(|run| (Root::Init, run)))
}

/// Everything that the server runs, in order.
pub fn steps<'c>(cx: &'c Context) -> impl Iterator<Item = (Root<'c>, &'c Run)> {
    load_steps(cx).chain(requests(cx).into_iter().map(|(signature, run)| (Root::Signature(&signature.name), run)))
}

/// Every event of those steps.
pub fn events<'c>(cx: &'c Context) -> impl Iterator<Item = (Sighting<'c>, &'c EventKind)> {
    steps(cx).flat_map(|(step, run)| {
        run.events.iter().map(move |event| (Sighting { step, place: &event.place }, &event.kind))
    })
}

/// A node at which one step meets a fault.
#[derive(Clone, Copy)]
pub struct Sighting<'c> {
    pub step: Root<'c>,
    pub place: &'c Place,
}

impl Sighting<'_> {
    pub fn at_load(self) -> bool {
        matches!(self.step, Root::Restore | Root::Init)
    }

    /// An error when the node is certain to run, and a warning when some requests lead to it.
    pub fn severity(self, cx: &Context) -> Severity {
        match self.place.branch {
            None => Severity::Error,
            Some(branch) if branch.by_data || branch.is_loop(&cx.meta.program) => Severity::Warning,
            Some(_) => Severity::Note,
        }
    }

    /// `loading fails: "..."`, or the same of requests, with the branch on which it turns.
    pub fn failure(self, cx: &Context, phrase: &str) -> String {
        let when = match (self.at_load(), self.place.branch) {
            (true, None) => "loading fails".into(),
            (false, None) => "the model loads, but requests fail".into(),
            (true, Some(branch)) => format!("loading fails if it takes {}", name_branch(cx, branch)),
            (false, Some(branch)) => {
                format!("the model loads, but requests that take {} fail", name_branch(cx, branch))
            }
        };
        format!("{when}: \"{phrase}\"")
    }
}

/// `the true branch of cond`.
pub fn name_branch(cx: &Context, branch: Branch) -> String {
    let node = cx.meta.program.node(branch.site);
    let way = match (node.op().ends_with("Case"), branch.arm) {
        _ if branch.is_loop(&cx.meta.program) => "the body".into(),
        (true, arm) => format!("branch {arm}"),
        (false, 0) => "the false branch".into(),
        (false, _) => "the true branch".into(),
    };
    format!("{way} of {}", node.name())
}

/// The first of the items whose sighting is the most certain.
pub fn surest<'a, 'c, T>(cx: &Context, items: &'a [T], sighting: impl Fn(&T) -> Sighting<'c>) -> Option<&'a T> {
    items.iter().min_by_key(|item| std::cmp::Reverse(sighting(item).severity(cx)))
}

/// Says which steps a finding concerns. Equal steps must be next to each other.
pub fn used_by<'c>(finding: Finding, steps: impl IntoIterator<Item = Root<'c>>) -> Finding {
    let mut steps: Vec<_> = steps.into_iter().collect();
    steps.dedup();
    match steps[..] {
        [] => finding,
        [Root::Signature(name)] => finding.signature(name),
        _ => finding.detail("used by", words::list(steps.into_iter().map(describe))),
    }
}

/// Makes one finding of those that say the same of several signatures, as an export often has one
/// function under two names.
pub fn merge_signatures<'c>(found: impl IntoIterator<Item = (&'c Signature, Finding)>) -> Vec<Finding> {
    let mut merged: Vec<(Finding, Vec<Root>)> = Vec::new();
    let mut positions = rustc_hash::FxHashMap::default();
    for (signature, finding) in found {
        let key = (finding.severity, finding.message.clone(), finding.subject.clone());
        let position = *positions.entry(key).or_insert_with(|| {
            merged.push((finding, Vec::new()));
            merged.len() - 1
        });
        merged[position].1.push(Root::Signature(&signature.name));
    }
    merged.into_iter().map(|(finding, steps)| used_by(finding, steps)).collect()
}
