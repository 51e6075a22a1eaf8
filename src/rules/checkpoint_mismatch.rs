use rustc_hash::FxHashSet;

use super::weights::{self, Request, short_key};
use super::{Context, Finding, Rule, Severity, words};
use crate::analysis::{Content, EventKind, Place, Shape};
use crate::format::checkpoint::{Checkpoint, Entry, INDEX_NAME, OBJECT_GRAPH_KEY};
use crate::format::side_files::{self, FINGERPRINT_NAME};
use crate::model::{Attr, DType, DeclaredShape};

pub static RULE: Rule = Rule {
    name: "checkpoint-mismatch",
    severity: Severity::Error,
    summary: "restore wants a key, dtype or shape that the checkpoint lacks",
    explanation: r#"Replays the restore op, and holds each tensor that it asks for against `variables/variables.index`: its key, its dtype,
its shape, and the slices of a partitioned variable. Tensors that restore does not ask for are ignored, as TensorFlow ignores them.

With `--deep`, it notes a checkpoint that fits but is not the one that `fingerprint.pb` recorded at export.

A missing key or another dtype fails the load: `Key ... not found in checkpoint`, `does not equal original dtype`. So does
another shape in a TensorFlow 1 variable: `Assign requires shapes of both tensors to match`.

A TensorFlow 2 variable takes whatever shape the checkpoint has. The server loads the model, and then requests fail, which
is an error, or are answered by another network than the one exported, which is a warning.

## Repair

This happens when new weights are copied into an old export. Load them into the model and export again instead:

```python
tf.train.Checkpoint(model).restore("run-7/ckpt-40").assert_existing_objects_matched()
tf.saved_model.save(model, "export")
```
"#,
    check: Some(check),
};

const HELP: &str = "ship the variables/ folder that was exported with this graph, or load these weights into the model and export again";
const DIFFERENCES_SHOWN: usize = 4;

/// One tensor that is not as the graph expects.
struct Difference<'c> {
    key: &'c str,
    place: &'c Place,
    /// The rest of a sentence that starts with the key.
    problem: String,
    /// The words with which the load fails, if it does.
    error: Option<String>,
}

/// Each key once, those that stop the load first.
fn differences<'c>(context: &'c Context, checkpoint: &'c Checkpoint) -> Vec<Difference<'c>> {
    let mut differences: Vec<_> =
        weights::requests(context).filter_map(|request| unmet(checkpoint, &request)).collect();
    differences.extend(other_shapes(context, checkpoint));
    differences.sort_by_key(|difference| difference.error.is_none());
    let mut seen = FxHashSet::default();
    differences.retain(|difference| seen.insert(difference.key));
    differences
}

/// Whether the checkpoint is not what the graph expects, which explains any failure that follows.
pub fn applies(context: &Context) -> bool {
    let Ok(Some(checkpoint)) = context.model.checkpoint() else { return false };
    !differences(context, checkpoint).is_empty()
}

fn check(context: &Context, findings: &mut Vec<Finding>) {
    let Ok(Some(checkpoint)) = context.model.checkpoint() else {
        return;
    };
    let differences = differences(context, checkpoint);
    let is_swapped = || side_files::index_matches_fingerprint(&context.model.export) == Some(false);
    let finding = if !differences.is_empty() {
        let finding = report(context, checkpoint, &differences);
        if is_swapped() {
            finding
                .detail("cause", format!("{FINGERPRINT_NAME} shows that the checkpoint was replaced after the export"))
        } else {
            finding
        }
    } else if context.options.deep && is_swapped() {
        Finding::new(
            &RULE,
            format!("the checkpoint fits the graph, but is not the one that {FINGERPRINT_NAME} recorded"),
        )
        .severity(Severity::Note)
        .detail("load", "is not affected, as no loader verifies the fingerprint")
        .help("if the weights were replaced on purpose, export again so that the fingerprint identifies them")
        .subject(FINGERPRINT_NAME)
    } else {
        return;
    };
    findings.push(finding.in_file(INDEX_NAME));
}

/// What the restore kernel itself objects to.
fn unmet<'c>(checkpoint: &Checkpoint, request: &Request<'c>) -> Option<Difference<'c>> {
    let key = request.key;
    let (problem, error) = match (checkpoint.get(key.as_bytes()), &request.slice) {
        // A key that is not UTF-8 has been altered on its way here.
        (None, _) if key.contains(char::REPLACEMENT_CHARACTER) => return None,
        (None, _) => ("is not in the checkpoint".into(), format!("Key {key} not found in checkpoint")),
        (Some(entry), _) if DType(entry.dtype) != request.dtype => {
            let (stored, wanted) = (DType(entry.dtype), request.dtype);
            (
                format!("is {stored} in the checkpoint and {wanted} in the graph"),
                format!("expected dtype {} does not equal original dtype {}", wanted.cpp_name(), stored.cpp_name()),
            )
        }
        (Some(entry), Some(slice)) if slice.shape != entry.shape => {
            (two_shapes(entry, &shape_of(&slice.shape)), "does not match the shape stored in checkpoint".into())
        }
        (Some(entry), _) if !is_covered(entry, request) => {
            ("is only partly in the checkpoint".into(), "Does not have sufficient slices for partitioned tensor".into())
        }
        _ => return None,
    };
    Some(Difference { key, place: request.place, problem, error: Some(error) })
}

/// Stored slices never overlap, so it is enough to count elements.
fn is_covered(entry: &Entry, request: &Request) -> bool {
    let pieces = entry.pieces.iter();
    let (held, wanted) = match &request.slice {
        Some(slice) => (
            pieces.map(|piece| slice.elements_in(piece.slice.as_deref())).fold(0, u64::saturating_add),
            slice.elements_in(None),
        ),
        None => (pieces.map(|piece| piece.elements).fold(0, u64::saturating_add), entry.elements()),
    };
    // An index that lists slices it does not hold is corrupt, which is another rule's finding.
    held >= wanted || entry.missing_slices > 0
}

/// Variables that are assigned a whole tensor of another shape than they declare.
fn other_shapes<'c>(context: &'c Context, checkpoint: &Checkpoint) -> Vec<Difference<'c>> {
    let session = context.session();
    let events = || session.restore.iter().flat_map(|run| &run.events);
    let sliced: FxHashSet<_> =
        weights::requests(context).filter(|request| request.slice.is_some()).map(|request| request.key).collect();
    // Handles that share a name declare several shapes for one variable, whatever the checkpoint holds.
    let shared: FxHashSet<_> = events()
        .filter_map(|event| match event.kind {
            EventKind::Set { resource, replaces: Some(_), .. } => Some(resource),
            _ => None,
        })
        .collect();
    let differences = events().filter_map(|event| {
        let EventKind::Set { resource, value, .. } = &event.kind else {
            return None;
        };
        let Content::Restored(key) = &value.content else {
            return None;
        };
        if event.place.branch.is_some() || sliced.contains(&**key) || shared.contains(resource) {
            return None;
        }
        let (entry, variable) = (checkpoint.get(key.as_bytes())?, session.resource(*resource));
        let (stored, declared) = (shape_of(&entry.shape), &variable.declared_shape);
        // A restore op may reshape what it has read before it assigns it.
        let may_be_reshaped = declared.element_count() == stored.element_count() && !fails_at(context, &event.place);
        let node = context.meta.program.node(event.place.site);
        let error = match node.op() {
            _ if !variable.is_variable() || declared.refined_by(&stored) == stored => return None,
            "AssignVariableOp" if value.shape == stored => None,
            "Assign" if node.attr("validate_shape").and_then(Attr::flag) == Some(true) && !may_be_reshaped => {
                Some("Assign requires shapes of both tensors to match".into())
            }
            _ => return None,
        };
        Some(Difference { key, place: &event.place, problem: two_shapes(entry, declared), error })
    });
    differences.collect()
}

fn fails_at(context: &Context, place: &Place) -> bool {
    let failure = context.session().restore.as_ref().and_then(|run| run.failure.as_ref());
    failure.is_some_and(|failure| failure.place.site == place.site)
}

fn shape_of(sizes: &[i64]) -> Shape {
    (&DeclaredShape(Some(sizes.to_vec()))).into()
}

fn two_shapes(entry: &Entry, declared: &Shape) -> String {
    format!("is {} in the checkpoint and {declared} in the graph", shape_of(&entry.shape))
}

fn report(context: &Context, checkpoint: &Checkpoint, differences: &[Difference]) -> Finding {
    let first = &differences[0];
    let describe = |difference: &Difference| format!("{} {}", short_key(difference.key), difference.problem);
    let mut finding = match differences.len() {
        1 => Finding::new(&RULE, describe(first)),
        count => {
            let mut finding = Finding::new(&RULE, format!("the checkpoint does not fit the graph in {count} tensors"));
            for difference in differences.iter().take(DIFFERENCES_SHOWN) {
                finding = finding.detail("tensor", describe(difference));
            }
            finding
        }
    };
    finding = match &first.error {
        Some(words) => finding.detail("load", format!("fails: \"{words}\"")),
        None => after_loading(context, finding),
    };
    if let Some(hint) = naming_hint(context, checkpoint, first.key) {
        finding = finding.detail("instead", hint);
    }
    finding.at(context.locate(first.place)).help(HELP).subject("variables")
}

/// The server accepts other shapes, so what counts is whether a signature still runs.
fn after_loading(context: &Context, finding: Finding) -> Finding {
    let python = if context.meta.has_object_graph() {
        "; tf.saved_model.load fails: \"Received incompatible tensor with shape\""
    } else {
        ""
    };
    let finding =
        finding.detail("load", format!("succeeds in the server, which takes the checkpoint's shapes{python}"));
    let mut runs = context.symbolic_runs();
    match runs.find_map(|(signature, symbolic)| Some((signature, symbolic.run.failure.as_ref()?))) {
        Some((signature, failure)) => {
            let node = context.locate(&failure.place).node;
            finding.detail("requests", format!("to {} fail at {node}: \"{}\"", signature.name, failure.message))
        }
        None => {
            finding.severity(Severity::Warning).detail("requests", "may run, but not on the network that was exported")
        }
    }
}

/// What the checkpoint has in place of a key that it lacks.
fn naming_hint(context: &Context, checkpoint: &Checkpoint, key: &str) -> Option<String> {
    if checkpoint.get(key.as_bytes()).is_some() {
        return None;
    }
    let wanted: FxHashSet<_> = weights::requests(context).map(|request| request.key.as_bytes()).collect();
    let is_object_based = checkpoint.get(OBJECT_GRAPH_KEY).is_some();
    let unused = checkpoint.entries().iter().filter(|entry| !wanted.contains(&*entry.key));
    let unused: Vec<_> = unused.filter_map(|entry| str::from_utf8(&entry.key).ok()).map(short_key).collect();
    let has_nothing_wanted = unused.len() == checkpoint.entries().len();
    match (is_object_based, wanted.contains(OBJECT_GRAPH_KEY)) {
        (true, false) if has_nothing_wanted => {
            Some("its keys are object paths, as tf.train.Checkpoint writes, and the graph wants variable names".into())
        }
        (false, true) if has_nothing_wanted => {
            Some("its keys are variable names, as a TensorFlow 1 Saver writes, and the graph wants object paths".into())
        }
        _ => {
            let key = short_key(key);
            let rescoped = unused.iter().copied().find(|other| other.ends_with(key) || key.ends_with(other));
            let nearest = rescoped.or_else(|| words::nearest(key, unused.iter().copied()))?;
            Some(format!("the checkpoint has {nearest}, which restore does not ask for"))
        }
    }
}
