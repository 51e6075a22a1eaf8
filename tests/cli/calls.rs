//! `check --function`.

use crate::common::{Output, smlint};

const TRACED: [&str; 3] = ["user_id=string[5]", "card_id=string[5]", "card_recency=float32[5]"];

fn call(function: &str, inputs: &[&str]) -> Output {
    let check = smlint(["check", "requests/ranking-rank1-traces", "--function", function]);
    inputs.iter().fold(check, |check, input| check.arg("--input").arg(input)).run()
}

fn call_with(input: &str) -> Output {
    call("__call__", &[&TRACED[..], &[input]].concat())
}

#[test]
fn only_the_differences_from_the_nearest_trace_are_printed() {
    let output = call("__call__", &[TRACED[0], "card_id=string[?,1]", "card_recency=float64[5]"]).exits(1);
    let output =
        output.prints("card_id: given (None, 1), traced (None,)").prints("card_recency: given float64, traced float32");
    assert!(!output.stdout.contains("user_id") && !output.stdout.contains("training"), "{}", output.stdout);
}

#[test]
fn keys_must_be_exactly_those_traced() {
    call("__call__", &TRACED).exits(0);
    call("__call__", &TRACED[..2]).exits(1).prints("card_recency: not given, traced float32[?]");
    call_with("label=float32[5]").exits(1).prints("label: given, but not traced");
}

#[test]
fn python_values_are_compared_as_python_does() {
    call_with("training=True").exits(0);
    call_with("training=1").exits(0);
    call_with("training=None").exits(1).prints("training: given None, traced");
    call_with("training=bool[]").exits(1).prints("training: given a tensor");
}

#[test]
fn paths_may_be_nested_and_arguments_named_in_full() {
    call("interactions.layer_with_weights-0", &["x=float32[2,9]"]).exits(0);
    call("users.__call__", &["inputs=int64[2,1]"]).exits(1).prints("inputs: given (2, 1), traced (None,)");
    call("__call__", &["inputs.user_id=[5]", "inputs['card_id']=[5]", "card_recency=[5]"]).exits(0);
    call("user", &[]).refuses("did you mean `users.__call__`?");
}

#[test]
fn a_signature_checks_no_shapes() {
    call("signatures.serving_default", &["user_id=string[5,1]", TRACED[1], TRACED[2]])
        .prints("warning[no-matching-trace]");
    call("signatures.serving_default", &TRACED[1..]).prints("error[no-matching-trace]");
}

#[test]
fn a_python_value_needs_a_function() {
    smlint(["check", "requests/ranking-rank1-traces", "--input", "training=True"])
        .run()
        .refuses("only --function takes");
}
