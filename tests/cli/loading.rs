//! What stops an export from loading or answering: causes, repairs, and one finding for each cause.

use std::fs;

use crate::common::{Folder, smlint};
use crate::graph::{FLOAT, Graph, attr, calling, node};

#[test]
fn the_causes_of_an_unset_variable_are_told_apart() {
    for (fixture, cause, repair) in [
        ("variables/lstm-variables-not-copied", "variables/ is missing", "copy the whole export"),
        ("variables/saver-covers-backbone-only", "left out of the Saver", "without saver="),
        ("variables/metric-without-local-init", "local variables", "local_variables_initializer"),
        ("variables/resource-variable-outside-collections", "neither saved nor initialised", "add_to_collection"),
        ("deploy/keras3-through-tf-saved-model-save", "Keras 3", "model.export"),
    ] {
        let check = || smlint(["check", fixture, "--select", "uninitialized-variable"]);
        check().run().prints(cause).prints(repair);
        assert_eq!(check().verdicts(), ["error[uninitialized-variable]"], "{fixture}");
    }
}

#[test]
fn a_checkpoint_in_the_wrong_place_is_found() {
    for (index, repair) in [
        ("variables.index", "move variables.index to variables/variables.index"),
        ("variables/model.ckpt.index", "each variables/model.ckpt.data-* to variables/variables.data-*"),
    ] {
        let folder = Folder::new();
        folder.copy("healthy/reshape-8-by-any", ".");
        fs::rename(folder.path("variables/variables.index"), folder.path(index)).unwrap();
        assert_eq!(folder.smlint(["check"]).verdicts(), ["error[uninitialized-variable]"]);
        folder.smlint(["check"]).run().prints(repair);
    }
}

#[test]
fn an_asset_in_another_case_is_pointed_out() {
    let folder = Folder::new();
    folder.copy("load/assets-not-copied", ".");
    let missing = folder.smlint(["check"]).findings()[0]["file"]["path"].as_str().unwrap().to_owned();
    let shouted = format!("assets/{}", missing.trim_start_matches("assets/").to_uppercase());
    folder.write(&shouted, "a\n").smlint(["check"]).run().exits(1).prints(&format!("rename {shouted} to {missing}"));
    fs::rename(folder.path(&shouted), folder.path(&missing)).unwrap();
    folder.smlint(["check"]).run().exits(0);
}

#[test]
fn a_mismatched_checkpoint_is_not_also_an_invalid_graph() {
    assert_eq!(smlint(["check", "load/checkpoint-from-wider-run"]).verdicts(), ["error[checkpoint-mismatch]"]);
}

#[test]
fn a_graph_for_training_is_judged_only_when_its_tags_are_given() {
    let folder = Graph::reshape(&[8, 4]).tagged("train").export();
    let check = |tags: &[&str]| folder.smlint([&["check", "--ignore=fixed-output-shape"], tags].concat()).verdicts();
    assert_eq!(check(&[]), ["warning[missing-serve-tag]", "note[baked-batch]"]);
    assert_eq!(check(&["--tags=train"]), ["error[baked-batch]"]);
}

#[test]
fn a_graph_that_cannot_be_built_fails_even_where_it_is_unused() {
    let healthy = || Graph::relu(&[-1, 4]);
    assert_eq!(healthy().node("spare", "Relu", &["x"], FLOAT).verdicts(), [""; 0]);
    for (graph, phrase) in [
        (healthy().node("spare", "Relu", &["gone"], FLOAT), "Unknown input node 'gone'"),
        (healthy().node("spare", "Relu", &["x:1"], FLOAT), "Connecting to invalid output"),
        (healthy().node("y", "Relu", &["x"], FLOAT), "is not unique"),
        (healthy().node("spare", "Relu", &["spare"], FLOAT), "cycle"),
        (healthy().node("spare", "Relu", &["x"], ""), "lacks the attribute T"),
        (healthy().node("spare", "Relu", &["x"], &attr("T", "type: DT_INT32")), "incompatible with expected int32"),
        (healthy().node("spare", "PartitionedCall", &["x"], &calling("gone")), "Failed to find function"),
    ] {
        assert_eq!(graph.verdicts(), ["error[invalid-graph]"], "{phrase}");
        graph.export().smlint(["check"]).run().prints(phrase).prints("loading fails");
    }
}

#[test]
fn a_broken_function_counts_only_when_it_is_called() {
    let with_call_to = |function| {
        let graph = Graph::new().input("x", "DT_FLOAT", &[-1]).output("y", "DT_FLOAT", &[-1]);
        let graph = graph.function("sound", &[], "a").function(
            "broken",
            &[node("n", "Relu", &["gone"], FLOAT)],
            "n:activations:0",
        );
        graph.node("y", "PartitionedCall", &["x"], &calling(function)).verdicts()
    };
    assert_eq!(with_call_to("sound"), [""; 0]);
    assert_eq!(with_call_to("broken"), ["error[invalid-graph]"]);
}

#[test]
fn an_init_op_must_exist_and_be_fed() {
    let init = |name| format!("collection_def {{ key: 'legacy_init_op' value {{ node_list {{ value: '{name}' }} }} }}");
    let graph = Graph::relu(&[-1]).placeholder("rate", "DT_FLOAT").node("idle", "NoOp", &[], "");
    let graph = graph.node("needy", "Relu", &["rate"], FLOAT);
    assert_eq!(graph.clone().with(&init("idle")).verdicts(), [""; 0]);
    assert_eq!(graph.clone().with(&init("gone")).verdicts(), ["error[invalid-graph]"]);
    assert_eq!(graph.with(&init("needy")).verdicts(), ["error[unfed-placeholder]"]);
}

#[test]
fn a_signature_under_another_name_is_noted() {
    assert_eq!(Graph::relu(&[-1]).named("predict").verdicts(), ["note[no-default-signature]"]);
    assert_eq!(Graph::relu(&[-1]).verdicts(), [""; 0]);
}

#[test]
fn a_dtype_that_rest_cannot_carry_is_noted() {
    let cast_to = |dtype: &str| {
        let types = attr("SrcT", "type: DT_FLOAT") + &attr("DstT", &format!("type: {dtype}"));
        Graph::new()
            .input("x", "DT_FLOAT", &[-1])
            .node("y", "Cast", &["x"], &types)
            .output("y", dtype, &[-1])
            .verdicts()
    };
    assert_eq!(cast_to("DT_HALF"), ["note[grpc-only-dtype]"]);
    assert_eq!(cast_to("DT_UINT8"), [""; 0]);
}

/// `y` is looked up in a table, which the init op fills from the asset `words.txt` of two lines.
fn with_vocabulary(table_op: &str, contents: &str) -> Folder {
    let types = |key: &str, value: &str| attr(key, "type: DT_STRING") + &attr(value, "type: DT_INT64");
    let columns = attr("key_index", "i: -2") + &attr("value_index", "i: -1") + &attr("vocab_size", "i: 2");
    let graph = Graph::new().input("x", "DT_STRING", &[-1]).output("y", "DT_INT64", &[-1]);
    let graph = graph.constant("path", "DT_STRING", &[], "").constant("absent", "DT_INT64", &[], "");
    let graph = graph.node("table", table_op, &[], &types("key_dtype", "value_dtype"));
    let graph = graph.node("init", "InitializeTableFromTextFileV2", &["table", "path"], &columns);
    let graph = graph.node("y", "LookupTableFindV2", &["table", "x", "absent"], &types("Tin", "Tout"));
    let graph = graph.with("collection_def { key: 'legacy_init_op' value { node_list { value: 'init' } } }");
    let folder = graph.with("asset_file_def { tensor_info { name: 'path:0' } filename: 'words.txt' }").export();
    folder.write("assets/words.txt", contents);
    folder
}

#[test]
fn a_vocabulary_must_have_its_distinct_lines() {
    for sound in ["a\nb", "a\r\nb\r\n", "a\nb\nb\n\n"] {
        with_vocabulary("HashTableV2", sound).smlint(["check"]).run().exits(0);
    }
    for (contents, problem) in [
        ("", "is empty"),
        ("a\n", "has 1 of the 2 lines"),
        ("a\na\n", "repeats line 1 on line 2"),
        ("a\n\nb\n", "nothing on line 2"),
    ] {
        with_vocabulary("HashTableV2", contents)
            .smlint(["check"])
            .run()
            .exits(1)
            .prints("error[missing-asset]")
            .prints(problem);
    }
}

#[test]
fn an_anonymous_table_does_not_outlive_the_init_op() {
    let output = with_vocabulary("AnonymousHashTable", "a\nb\n").smlint(["check"]).run();
    output.exits(1).prints("error[uninitialized-table]").prints("experimental_is_anonymous");
}
