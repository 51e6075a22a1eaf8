//! `smlint example`.

use serde_json::Value;

use crate::common::{Folder, fixture, smlint};
use crate::graph::{FLOAT, Graph};

#[test]
fn every_signature_that_ever_ran_gets_a_request_that_passes() {
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(fixture("cases.json")).unwrap()).unwrap();
    let folder = Folder::new();
    let request = folder.path("request").display().to_string();
    let (mut passed, mut refused) = (0, Vec::new());
    for case in &cases {
        let path = case["path"].as_str().unwrap();
        let ran = |runs: &Value| runs.as_array().unwrap().iter().any(|run| run["outputs"].is_object());
        for (signature, _) in case["runs"].as_object().unwrap().iter().filter(|(_, runs)| ran(runs)) {
            for format in ["json", "warmup"] {
                if smlint(["example", path, "--signature", signature, "--format", format, "-o", &request]).run().status
                    != 0
                {
                    refused.push(path);
                    continue;
                }
                let findings =
                    smlint(["check", path, "--request", &request, "--select", "request-mismatch"]).findings();
                let objects = |finding: &Value| finding["severity"] != "note" && finding["file"]["in_export"] == false;
                assert!(!findings.iter().any(objects), "{path}: {findings:#?}");
                passed += 1;
            }
        }
    }
    // The server cannot feed a sparse input.
    assert_eq!(refused, ["healthy/tf1-sparse-input"; 2]);
    assert!(passed > 200);
}

#[test]
fn each_form_is_what_a_client_would_write() {
    let model = Graph::relu(&[-1, 2]).export();
    let forms = ["row", "columnar", "curl", "grpc"].map(|format| {
        model.smlint(["example", "--batch=2", "--model-name=churn", "--format", format]).run().exits(0).stdout
    });
    insta::assert_snapshot!(forms.join("\n"));
}

#[test]
fn a_baked_batch_gets_the_size_that_works() {
    assert_eq!(smlint(["example", "batch/asserts-batch-24"]).json()["instances"].as_array().unwrap().len(), 24);
    smlint(["example", "batch/asserts-batch-24", "--batch", "2"]).run().refuses("found no sizes");
}

#[test]
fn a_scalar_input_needs_the_columnar_form() {
    let model =
        Graph::new().input("x", "DT_FLOAT", &[]).node("y", "Relu", &["x"], FLOAT).output("y", "DT_FLOAT", &[]).export();
    assert_eq!(model.smlint(["example"]).json()["inputs"]["x"], 0.0);
    model.smlint(["example", "--format", "row"]).run().refuses("use --format columnar");
}
