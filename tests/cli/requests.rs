//! `check --request`, `check --input` and warm-up files. The recorded answers are replayed in `fixtures.rs`.

use crate::common::{Folder, Output, smlint};
use crate::graph::{FLOAT, Graph, attr};

/// Takes `x`, float32 (batch, 2), and `n`, int32 (batch).
fn model() -> Folder {
    let graph =
        Graph::relu(&[-1, 2]).input("n", "DT_INT32", &[-1]).node("m", "Abs", &["n"], &attr("T", "type: DT_INT32"));
    graph.output("m", "DT_INT32", &[-1]).export()
}

fn send(model: &Folder, request: impl Into<Vec<u8>>) -> Output {
    model.smlint(["check", "--request", "-"]).stdin(request).run()
}

#[test]
fn a_missing_batch_dimension_is_explained() {
    let model = "requests/attention-missing-batch-dim";
    insta::assert_snapshot!(
        smlint(["check", model, "--request", &format!("{model}/request.pb")]).run().exits(1).stdout
    );
    smlint(["check", model, "--input", "input_text=int32[512]"]).run().exits(1).prints("send shape [1, 512]");
    smlint(["check", model, "--input", "input_text=[?,512]"]).run().exits(0);
}

#[test]
fn a_token_beyond_the_table_is_pointed_at() {
    let model = "requests/attention-token-beyond-table";
    let finding = &smlint(["check", model, "--request", &format!("{model}/request.json")]).findings()[0];
    assert!(finding["message"].as_str().unwrap().contains("the table that it indexes has"), "{finding}");
    assert!(
        finding["details"][0]["text"].as_str().unwrap().starts_with("$.instances[0]")
            && finding["file"]["line"].is_u64()
    );
}

#[test]
fn rest_bodies_get_the_answer_of_the_server() {
    let model = model();
    for accepted in [
        r#"{"instances": [{"x": [1, NaN], "n": 1}, {"n": 2, "x": [-Infinity, 1e3]}]}"#,
        r#"{"signature_name": "serving_default", "inputs": {"x": [[1, 2]], "n": [1], "extra": 0}}"#,
    ] {
        send(&model, accepted).exits(0);
    }
    for (refused, phrase) in [
        (r#"{"instances": [{"x": [1, 2], "n": 1.0}]}"#, "is not of expected type: int32"),
        (r#"{"instances": [{"x": [1, null], "n": 1}]}"#, "null fits no dtype"),
        (r#"{"instances": [{"x": [1, 2], "n": 3000000000}]}"#, "send values from"),
        (r#"{"instances": [{"x": [1, 2], "n": 1}, {"x": [1], "n": 1}]}"#, "Expecting tensor size"),
        (r#"{"instances": [{"x": [1, 2]}]}"#, "keys must be equal to"),
        (r#"{"instances": [{"x": [1, 2], "nn": 1}]}"#, "rename nn to n"),
        (r#"{"instances": [[1, 2]]}"#, "instances is a plain list"),
        (r#"{"instances": []}"#, "No values in 'instances' array"),
        (r#"{"instance": [1]}"#, "rename \"instance\" to \"instances\""),
        (r#"{"inputs": {"x": [[1, 2], [3]], "n": [1, 2]}}"#, "Encountered list at unexpected size"),
        (r#"{"inputs": {"x": [[1, 2]]}}"#, "Missing named input"),
        (r#"{"signature_name": "predict", "inputs": {}}"#, "not found in signature def"),
    ] {
        send(&model, refused).exits(1).prints("error[request-mismatch]").prints(phrase);
    }
}

#[test]
fn a_shape_that_breaks_the_signature_and_runs_is_a_warning() {
    send(&model(), r#"{"inputs": {"x": [[1, 2, 3]], "n": [1]}}"#).exits(1).prints("warning[request-mismatch]");
}

#[test]
fn rows_need_outputs_that_can_be_split() {
    let total =
        Graph::new().input("x", "DT_FLOAT", &[-1]).integers("axes", &[0]).node("y", "Sum", &["x", "axes"], FLOAT);
    let total = total.output("y", "DT_FLOAT", &[]).export();
    send(&total, r#"{"instances": [1, 2]}"#).exits(1).prints("has no shape information");
    send(&total, r#"{"inputs": [1, 2]}"#).exits(0);
}

#[test]
fn malformed_json_gets_its_line_and_column() {
    send(&model(), "{\r\n  \"instances\": [1,]\r\n}").exits(1).prints("<stdin>:2:19").prints("remove the comma");
}

#[test]
fn the_encoding_of_the_file_does_not_change_the_verdict() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    for (number, status) in [("1", 0), ("1.5", 1)] {
        let text = format!("{{\r\n\"instances\": [{{\"x\": [1, 2], \"n\": {number}}}]}}\r\n");
        for bytes in [format!("\u{feff}{text}").into(), utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes)]
        {
            model().write("request.txt", bytes).smlint(["check", "--request", "request.txt"]).run().exits(status);
        }
    }
}

#[test]
fn a_text_predict_request_is_checked_with_its_filter() {
    let request = |dtype: &str, filter: &str| {
        let text = format!(
            "model_spec {{ name: 'm' }} output_filter: '{filter}'
             inputs {{ key: 'x' value {{ dtype: {dtype} tensor_shape {{ dim {{ size: 1 }} dim {{ size: 2 }} }} float_val: 1 }} }}
             inputs {{ key: 'n' value {{ dtype: DT_INT32 tensor_shape {{ dim {{ size: 1 }} }} int_val: 1 }} }}"
        );
        send(&model(), text)
    };
    request("DT_FLOAT", "y").exits(0);
    request("DT_DOUBLE", "y").exits(1).prints("to be float but double is provided");
    request("DT_FLOAT", "z").exits(1).prints("output tensor alias not found in signature");
}

#[test]
fn classify_takes_its_feature_types_from_the_literals() {
    let folder = Folder::new();
    folder.copy("healthy/estimator-wide-deep-examples", ".");
    let shown = folder.smlint(["show", "--signature", "serving_default"]).json();
    let features = shown["signatures"][0]["inputs"][0]["features"].as_array().unwrap();
    let body = |float: &str| {
        let value = |dtype: &str| {
            if dtype == "float32" {
                float
            } else if dtype == "int64" {
                "1"
            } else {
                "\"a\""
            }
        };
        let members = features
            .iter()
            .map(|feature| format!("{}: {}", feature["name"], value(feature["dtype"].as_str().unwrap())));
        format!("{{\"examples\": [{{{}}}]}}", members.collect::<Vec<_>>().join(", "))
    };
    send(&folder, body("1.0")).exits(0);
    send(&folder, body("1")).exits(1).prints("Data types don't match");
}

#[test]
fn a_warm_up_file_must_be_framed_and_in_its_place() {
    const PATH: &str = "assets.extra/tf_serving_warmup_requests";
    let model = model();
    model.smlint(["example", "--format=warmup", "-o", PATH]).run().exits(0);
    model.smlint(["check"]).run().exits(0).prints("no findings");
    let mut records = std::fs::read(model.path(PATH)).unwrap();
    records[20] ^= 1;
    model.write(PATH, records).smlint(["check"]).run().exits(1).prints("TFRecord format");
    std::fs::rename(model.path("assets.extra"), model.path("assets_extra")).unwrap();
    model.smlint(["check"]).run().exits(0).prints("the server will not find the warm-up file");
}

#[test]
fn a_request_that_cannot_be_read_is_refused() {
    model().smlint(["check", "--request", "absent.json"]).run().refuses("cannot read the request absent.json");
}
