//! `smlint diff`.

use crate::common::{Folder, Smlint, smlint};
use crate::graph::{FLOAT, Graph, attr};

fn kinds(diff: Smlint, breaking: bool) -> Vec<String> {
    let output = diff.arg("--format=json").run();
    let report = output.json();
    assert_eq!(output.status, i32::from(report["summary"]["breaking"] != 0));
    let changes = report["changes"].as_array().unwrap().iter().filter(|change| change["breaking"] == breaking);
    changes.map(|change| change["kind"].as_str().unwrap().into()).collect()
}

fn pair(old: &Graph, new: &Graph) -> Folder {
    let folder = Folder::new();
    old.write(&folder, "old");
    new.write(&folder, "new");
    folder
}

fn breaks(old: &Graph, new: &Graph) -> Vec<String> {
    kinds(pair(old, new).smlint(["diff", "old", "new"]), true)
}

fn unary(input: &str, output: &str, dtype: &str) -> Graph {
    let graph = Graph::new().input(input, dtype, &[-1, 4]).node(
        output,
        "Relu",
        &[input],
        &attr("T", &format!("type: {dtype}")),
    );
    graph.output(output, dtype, &[-1, 4])
}

#[test]
fn an_export_does_not_differ_from_itself() {
    let model = "healthy/estimator-wide-deep-examples";
    smlint(["diff", model, model]).run().exits(0).prints("no changes");
}

#[test]
fn names_and_dtypes_break_clients() {
    let old = Graph::relu(&[-1, 4]);
    assert_eq!(breaks(&old, &old.clone().named("predict")), ["signature-renamed"]);
    assert_eq!(breaks(&old, &unary("a", "b", "DT_FLOAT").named("predict")), ["signature-removed"]);
    assert_eq!(breaks(&old, &unary("features", "scores", "DT_FLOAT")), ["input-renamed", "output-renamed"]);
    assert_eq!(breaks(&old, &unary("x", "y", "DT_DOUBLE")), ["input-dtype", "output-dtype"]);
    assert_eq!(breaks(&old, &old.clone().tagged("train")), ["tags-removed"]);
}

#[test]
fn a_new_input_breaks_clients_and_a_new_output_does_not() {
    let old = Graph::relu(&[-1, 4]);
    let with_input = old.clone().input("mask", "DT_FLOAT", &[-1]);
    let with_output = old.clone().node("z", "Abs", &["x"], FLOAT).output("z", "DT_FLOAT", &[-1, 4]);
    assert_eq!([breaks(&old, &with_input), breaks(&with_input, &old)], [["input-added"], ["input-removed"]]);
    assert_eq!(breaks(&old, &with_output), [""; 0]);
    assert_eq!(breaks(&with_output, &old), ["output-removed"]);
}

#[test]
fn a_narrower_input_breaks_clients_and_a_wider_one_does_not() {
    let (fixed, free) = (Graph::relu(&[8, 4]), Graph::relu(&[-1, 4]));
    assert!(breaks(&free, &fixed).contains(&"input-shape".into()));
    assert_eq!(breaks(&fixed, &free), [""; 0]);
}

#[test]
fn shapes_and_batches_are_inferred_where_the_signatures_agree() {
    let old = Graph::reshape(&[-1, 4]);
    assert_eq!(breaks(&old, &Graph::reshape(&[-1, 2])), ["output-shape"]);
    let baked = pair(&old, &Graph::reshape(&[8, 4]));
    baked.smlint(["diff", "old", "new"]).run().exits(1).prints("the batch is no longer free: it works with only 8");
    assert_eq!(kinds(baked.smlint(["diff", "new", "old"]), true), [""; 0]);
}

#[test]
fn features_break_clients_unless_they_are_optional() {
    let parsing = |feature: &str, dtype: &str, default_count: i64| {
        let graph = Graph::new().input("x", "DT_STRING", &[-1]).constant("none", "DT_STRING", &[0], "");
        let graph = graph.constant("keys", "DT_STRING", &[1], &format!("string_val: '{feature}'"));
        let mut attrs = attr("Tdense", &format!("list {{ type: {dtype} }}")) + &attr("num_sparse", "i: 0");
        attrs += &attr("dense_shapes", "list { shape { dim { size: 1 } } }");
        attrs.extend(["sparse_types", "ragged_value_types", "ragged_split_types"].map(|key| attr(key, "list {}")));
        let graph = graph.constant("default", dtype, &[default_count], "");
        let graph = graph.node("y", "ParseExampleV2", &["x", "none", "none", "keys", "none", "default"], &attrs);
        graph.node("z", "Size", &["y"], &attr("T", &format!("type: {dtype}"))).output("z", "DT_INT32", &[])
    };
    let optional = parsing("age", "DT_FLOAT", 1);
    assert_eq!(breaks(&optional, &parsing("age", "DT_INT64", 1)), ["feature-changed"]);
    assert_eq!(breaks(&optional, &parsing("age", "DT_FLOAT", 0)), ["feature-changed"]);
    assert_eq!(breaks(&optional, &parsing("years", "DT_FLOAT", 0)), ["feature-added"]);
    assert_eq!(breaks(&optional, &parsing("years", "DT_FLOAT", 1)), [""; 0]);
}

#[test]
fn a_newer_runtime_breaks_unless_the_target_has_it() {
    let old = Graph::relu(&[-1, 4]);
    let folder = pair(&old, &old.clone().node("spare", "ApproxTopK", &["x"], &(attr("k", "i: 1") + FLOAT)));
    let with = |target: &[&str]| kinds(folder.smlint([&["diff", "old", "new"], target].concat()), true);
    assert_eq!([with(&[]), with(&["--target=2.8"])], [["runtime"]; 2]);
    assert_eq!(with(&["--target=2.21"]), [""; 0]);
}

#[test]
fn weights_and_assets_merely_change() {
    let folder = Folder::new();
    folder.copy("batch/lstm-zero-state-1", "old").copy("healthy/tf1-lstm-dynamic-state", "new");
    folder.write("old/assets/vocabulary.txt", "a\n").write("new/assets/vocabulary.txt", "b\n");
    let changed = kinds(folder.smlint(["diff", "old", "new"]), false);
    assert!(changed.contains(&"weights".into()) && changed.contains(&"assets-changed".into()), "{changed:?}");
    folder.smlint(["diff", "old", "new"]).run().exits(0);
}

#[test]
fn markdown_keeps_names_as_text() {
    let folder = pair(&unary("x", "y", "DT_FLOAT"), &unary("x", "a|<b>@c", "DT_FLOAT"));
    let markdown = folder.smlint(["diff", "old", "new", "--format=markdown"]).run().exits(1);
    markdown.prints("| serving\\_default | output-renamed | the output y is now called a\\|\\<b\\>@\u{2060}c |");
}
