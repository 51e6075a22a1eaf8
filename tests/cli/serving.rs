//! Base paths, `--serving-config` and `--batching-config`.

use crate::common::{Folder, Output};
use crate::graph::{FLOAT, Graph};

fn base_path(versions: &[&str]) -> Folder {
    let folder = Folder::new();
    versions.iter().for_each(|version| Graph::relu(&[-1]).write(&folder, &format!("store/ranker/{version}")));
    folder
}

#[test]
fn folders_that_the_server_ignores_are_reported() {
    let verdicts = |versions| base_path(versions).smlint(["check"]).verdicts();
    assert_eq!(verdicts(&["1", "00002"]), [""; 0]);
    assert_eq!(verdicts(&["small", "large"]), [""; 0]);
    assert_eq!(verdicts(&["1", "staging"]), ["note[version-layout]"]);
    for versions in [&["1", "v2"][..], &["1.0"], &["1", "01"]] {
        assert_eq!(verdicts(versions), ["warning[version-layout]"], "{versions:?}");
    }
    assert_eq!(base_path(&["v1"]).smlint(["check", "store/ranker/v1"]).verdicts(), [""; 0]);
}

#[test]
fn a_half_copied_version_is_an_error_when_it_is_the_newest() {
    let with_half = |version: &str| {
        let folder = base_path(&["9"]);
        let report =
            folder.write(&format!("store/ranker/{version}/variables/variables.index"), "").smlint(["check"]).json();
        assert_eq!(report["unchecked"].as_array().unwrap().len(), 0);
        folder.smlint(["check"]).verdicts()
    };
    assert_eq!([with_half("10"), with_half("8")], [["error[version-layout]"], ["note[version-layout]"]]);
}

fn check_list(store: &Folder, entries: &[&str]) -> Output {
    let entries: String = entries.iter().map(|fields| format!("  config {{ {fields} }}\n")).collect();
    store.write("models.config", format!("# config of the rankers\nmodel_config_list {{\n{entries}}}\n"));
    store.smlint(["check", "store", "--serving-config", "models.config"]).run()
}

const RANKER: &str = "name: 'ranker' base_path: '/models/ranker' model_platform: 'tensorflow'";

#[test]
fn a_model_list_that_the_server_refuses_is_an_error_at_its_line() {
    let store = base_path(&["1", "2"]);
    check_list(&store, &[RANKER]).exits(0).prints("Checked 2 models: no findings");
    check_list(&store, &["name: 'ranker' base_path: '/models/ranker' model_type: TENSORFLOW"]).exits(0);
    check_list(&store, &[RANKER, RANKER]).exits(1).prints("Illegal to list model").prints("models.config:4:3");
    for (fields, phrase) in [
        (RANKER.replace("/models/", ""), "absolute path or URI"),
        (RANKER.replace("model_platform: 'tensorflow'", ""), "Illegal setting neither"),
        (RANKER.replace("tensorflow", "TensorFlow"), "unsupported platform"),
        (format!("{RANKER} model_type: TENSORFLOW"), "Illegal setting both"),
        (RANKER.replace("base_path", "basepath"), "has no field named `basepath`"),
        (format!("{RANKER} version_labels {{ key: 'stable' value: 1 }}"), "names version 1, which is not served"),
    ] {
        check_list(&store, &[&fields]).exits(1).prints("error[serving-config]").prints(phrase);
    }
}

#[test]
fn a_model_list_is_held_against_the_store() {
    let store = base_path(&["1", "2"]);
    for (fields, words) in [
        (RANKER.replace("/ranker", "/rankr"), "was not found here"),
        (format!("{RANKER} model_version_policy {{ specific {{ versions: [1, 3] }} }}"), "asks for version 3"),
        (
            format!("{RANKER} version_labels {{ key: 'stable' value: 2 }}"),
            "--allow_version_labels_for_unavailable_models",
        ),
    ] {
        check_list(&store, &[&fields]).exits(1).prints("warning[serving-config]").prints(words);
    }
    check_list(&store, &[&RANKER.replace("/models/ranker", "gs://bucket/other")])
        .exits(0)
        .prints("note[serving-config]");
    check_list(&base_path(&["3/1700000000"]), &[RANKER]).exits(1).prints("one level too deep");
}

#[test]
fn without_a_path_the_served_versions_are_checked() {
    let store = base_path(&["1", "2"]);
    store.write("store/ranker/1/saved_model.pb", "");
    for (policy, status) in [("", 0), ("model_version_policy { all {} }", 1)] {
        store.write("store/models.config", format!("model_config_list {{ config {{ {RANKER} {policy} }} }}"));
        store.smlint(["check", "--serving-config", "store/models.config"]).run().exits(status).prints("Checked");
    }
}

fn check_batching(model: &Graph, parameters: &str) -> Output {
    model.export().write("batching.txt", parameters).smlint(["check", "--batching-config", "batching.txt"]).run()
}

#[test]
fn batching_parameters_must_agree_with_each_other() {
    let check = |parameters| check_batching(&Graph::relu(&[-1]), parameters);
    check("max_batch_size { value: 8 } allowed_batch_sizes: [4, 8]").exits(0).prints("no findings");
    check("allowed_batch_sizes: [4, 8]").exits(1).prints("ends with 8, and max_batch_size is 1000");
    check("max_batch_size { value: 8 } allowed_batch_sizes: [4, 2, 8]").exits(1).prints("not in ascending order");
    check("max_batch_size: 8").exits(1).prints("error[batching-config]").prints("batching.txt:1:17");
}

#[test]
fn a_model_must_run_and_split_at_the_allowed_sizes() {
    let only = |size| format!("max_batch_size {{ value: {size} }} allowed_batch_sizes: {size}");
    check_batching(&Graph::reshape(&[8, 4]), &only(8)).exits(0);
    check_batching(&Graph::reshape(&[8, 4]), &only(16)).exits(1).prints("will make batches of 16");
    check_batching(&Graph::reshape(&[1, -1]), "").exits(1).prints("0th dimension does not equal the sum");
    let scaled =
        Graph::new().input("x", "DT_FLOAT", &[-1]).input("by", "DT_FLOAT", &[]).node("y", "Mul", &["x", "by"], FLOAT);
    check_batching(&scaled.output("y", "DT_FLOAT", &[-1]), "").exits(1).prints("must have at least one dimension");
    check_batching(&Graph::relu(&[-1, -1]), "pad_variable_length_inputs: true")
        .exits(0)
        .prints("their own first element");
}

#[test]
fn parameters_inside_the_export_give_at_most_a_warning() {
    let model = Graph::relu(&[-1]).export();
    model.write("batching_params.pbtxt", "allowed_batch_sizes: 4");
    assert_eq!(model.smlint(["check"]).verdicts(), ["warning[batching-config]"]);
}
