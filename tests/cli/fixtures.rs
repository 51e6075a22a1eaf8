//! Holds every fixture against its label and TensorFlow's recorded runs, in `fixtures/cases.json`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::common::{fixture, smlint};

#[derive(Deserialize)]
struct Case {
    path: String,
    must: Vec<String>,
    may: Vec<String>,
    args: Vec<String>,
    runs: BTreeMap<String, Vec<Run>>,
    wrong_shape_at: Vec<i64>,
}

#[derive(Deserialize)]
struct Run {
    #[serde(default)]
    inputs: BTreeMap<String, Vec<i64>>,
    outputs: Option<BTreeMap<String, Value>>,
}

fn cases() -> Vec<Case> {
    serde_json::from_slice(&std::fs::read(fixture("cases.json")).unwrap()).unwrap()
}

impl Case {
    /// A signature that never ran failed on its data or its state, which says nothing about shapes.
    fn telling_runs(&self) -> impl Iterator<Item = (&String, &Run)> {
        let signatures = self.runs.iter().filter(|(_, runs)| runs.iter().any(|run| run.outputs.is_some()));
        signatures.flat_map(|(name, runs)| runs.iter().filter(|run| !run.inputs.is_empty()).map(move |run| (name, run)))
    }

    fn label_problems(&self) -> Vec<String> {
        let in_case = |arg: &String| {
            let file = fixture(&self.path).join(arg);
            if file.is_file() { file.display().to_string() } else { arg.clone() }
        };
        let findings =
            smlint(["check".into(), self.path.clone()].into_iter().chain(self.args.iter().map(in_case))).findings();
        let missed = self.must.iter().filter(|rule| findings.iter().all(|finding| finding["rule"] != **rule));
        let mut problems: Vec<_> = missed.map(|rule| format!("missed {rule}")).collect();
        for finding in &findings {
            if finding["severity"] != "note" && self.must.iter().chain(&self.may).all(|rule| finding["rule"] != *rule) {
                problems.push(format!("false alarm: {}: {}", finding["rule"], finding["message"]));
            }
            if finding["rule"] == "baked-batch" {
                problems.extend(self.witness_problems(finding));
            }
        }
        problems
    }

    fn witness_problems(&self, finding: &Value) -> impl Iterator<Item = String> {
        let runs = self.telling_runs().filter(move |(name, _)| finding["signature"] == **name);
        runs.filter_map(|(_, run)| {
            let batch = *run.inputs.values().find_map(|shape| shape.first())?;
            let truth = match run.outputs {
                None => "fails",
                Some(_) if self.wrong_shape_at.contains(&batch) => "wrong_shape",
                Some(_) => "works",
            };
            let claims = |kind: &&str| finding["batch_sizes"][kind].as_array().unwrap().contains(&batch.into());
            let claim = ["works", "fails", "wrong_shape"].into_iter().find(claims)?;
            (claim != truth).then(|| format!("batch {batch} is under {claim}, and belongs under {truth}"))
        })
    }
}

#[test]
fn each_gets_the_findings_of_its_label() {
    let problems = |case: &Case| case.label_problems().iter().map(|text| format!("{}: {text}\n", case.path)).collect();
    let problems: String = cases().iter().map(|case| -> String { problems(case) }).collect();
    assert!(problems.is_empty(), "{problems}");
}

/// Without the shapes that exporters store, so that every size comes from the kernels.
#[test]
fn shapes_and_failures_are_those_of_tensorflow() {
    let (mut shapes, mut exact, mut failures, mut foreseen, mut wrong) = (0, 0, 0, 0, String::new());
    for case in cases() {
        for (signature, run) in case.telling_runs() {
            let inputs = run.inputs.iter().map(|(key, shape)| format!("--input={key}={shape:?}"));
            let args = ["shapes", &case.path, "--ignore-annotations", "--signature", signature].map(String::from);
            let answer = &smlint(args.into_iter().chain(inputs)).json()["signatures"][signature];
            let Some(outputs) = &run.outputs else {
                failures += 1;
                foreseen += usize::from(!answer["failure"].is_null());
                continue;
            };
            for (key, real) in outputs.iter().filter(|(_, real)| real.is_array()) {
                let (ours, real) = (answer["outputs"][key].as_array(), real.as_array().unwrap());
                let differs = |(ours, real): (&Value, &Value)| ours.is_number() && ours != real;
                let contradicts = |ours: &Vec<_>| ours.len() != real.len() || ours.iter().zip(real).any(differs);
                if !answer["failure"].is_null() || ours.is_some_and(contradicts) {
                    wrong += &format!("{} {:?}: {key} is {real:?}, not {answer}\n", case.path, run.inputs);
                }
                shapes += 1;
                exact += usize::from(ours == Some(real));
            }
        }
    }
    println!("{exact} of {shapes} shapes exact, {foreseen} of {failures} failures foreseen");
    assert!(wrong.is_empty(), "{wrong}");
    assert!(shapes > 1000 && exact * 100 >= shapes * 98, "{exact} of {shapes} shapes are exact");
    assert!(failures > 200 && foreseen * 100 >= failures * 90, "{foreseen} of {failures} failures are foreseen");
}
