//! `--write-baseline` and `--baseline`.

use crate::common::{Folder, Smlint};
use crate::graph::{FLOAT, Graph};

fn adopted() -> Folder {
    let folder = Folder::new();
    Graph::baked_at("Reshape_7").write(&folder, "ranker/1");
    folder.smlint(["check", "--write-baseline", "baseline.json"]).run().exits(0);
    folder
}

fn check(folder: &Folder) -> Smlint {
    folder.smlint(["check", "--baseline", "baseline.json"])
}

#[test]
fn it_survives_a_new_version_with_other_node_names() {
    let folder = adopted();
    Graph::baked_at("Reshape_12").write(&folder, "ranker/2");
    check(&folder).run().exits(0).prints("4 in the baseline");
}

#[test]
fn a_new_finding_or_a_new_model_still_fails() {
    let folder = adopted();
    Graph::baked_at("Reshape_7").node("spare", "Relu", &["gone"], FLOAT).write(&folder, "ranker/1");
    assert_eq!(check(&folder).verdicts(), ["error[invalid-graph]"]);
    let folder = adopted();
    Graph::baked_at("Reshape_7").write(&folder, "other/1");
    assert_eq!(check(&folder).verdicts(), ["error[baked-batch]", "warning[fixed-output-shape]"]);
}

#[test]
fn a_file_of_version_1_is_read() {
    let folder = adopted();
    let entry = |rule, subject, severity| {
        format!(
            r#"{{"rule": "{rule}", "signature": "serving_default", "subject": "{subject}", "severity": "{severity}"}}"#
        )
    };
    let entries = [entry("baked-batch", "", "error"), entry("fixed-output-shape", "y", "warning")].join(",");
    folder.write("baseline.json", format!(r#"{{"baseline_version": 1, "models": {{"ranker/*": [{entries}]}}}}"#));
    check(&folder).run().exits(0);
}

#[test]
fn another_file_is_refused() {
    let folder = adopted();
    check(folder.write("baseline.json", r#"{"baseline_version": 9}"#)).run().refuses("it has version 9");
    check(folder.write("baseline.json", "[]")).run().refuses("is not a baseline");
}
