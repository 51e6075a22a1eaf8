//! Checking a folder of many exports.

use serde_json::Value;

use crate::common::Folder;
use crate::graph::Graph;

fn paths(report: &Value) -> Vec<&str> {
    report["models"].as_array().unwrap().iter().map(|model| model["path"].as_str().unwrap()).collect()
}

fn store() -> Folder {
    let folder = Folder::new();
    for export in ["b/10", "b/9", "a/deep/er"] {
        Graph::relu(&[-1]).write(&folder, export);
    }
    folder
}

#[test]
fn every_export_is_found_once_and_in_order() {
    assert_eq!(paths(&store().smlint(["check", ".", "b"]).json()), ["a/deep/er", "b/9", "b/10"]);
}

#[test]
fn a_damaged_model_does_not_stop_the_others() {
    let store = store();
    store.write("b/9/saved_model.pb", "").smlint(["check"]).run().exits(1).prints("Checked 3 models: 1 error");
}

#[test]
fn paths_can_be_excluded() {
    assert_eq!(paths(&store().smlint(["check", "--exclude", "b/*"]).json()), ["a/deep/er"]);
}

#[cfg(unix)]
#[test]
fn links_that_loop_or_lead_nowhere_are_reported_and_survived() {
    let store = store();
    for (target, link) in [("..", "a/up"), ("itself", "a/itself"), ("10", "b/latest")] {
        std::os::unix::fs::symlink(target, store.path(link)).unwrap();
    }
    assert_eq!(paths(&store.smlint(["check"]).json()).len(), 3);
    store
        .smlint(["check"])
        .run()
        .exits(0)
        .prints("a/up is a link back")
        .prints("a/itself is a link that cannot be followed");
}

#[cfg(unix)]
#[test]
fn a_folder_that_cannot_be_read_is_reported_and_survived() {
    use std::fs::{Permissions, set_permissions};
    use std::os::unix::fs::PermissionsExt;
    let store = store();
    set_permissions(store.path("a"), Permissions::from_mode(0o000)).unwrap();
    // Permissions do not bind the superuser.
    let is_closed = std::fs::read_dir(store.path("a")).is_err();
    let report = store.smlint(["check"]).json();
    set_permissions(store.path("a"), Permissions::from_mode(0o700)).unwrap();
    assert_eq!(
        (paths(&report).len(), report["unchecked"].as_array().unwrap().len()),
        if is_closed { (2, 1) } else { (3, 0) }
    );
}
