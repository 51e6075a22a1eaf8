//! The requests that the server replays before it serves a model. Any failure among them fails the load.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};

use super::example_api::{self, Api};
use super::grpc;
use super::messages::{Log, PredictRequest};
use super::review::{Checked, Remark, Review};
use crate::format::source::Export;
use crate::format::tfrecord::{self, Fault, RecordError};
use crate::model::DEFAULT_SIGNATURE;
use crate::rules::{Context, Finding, Severity, words};

pub const PATH: &str = "assets.extra/tf_serving_warmup_requests";

const MAX_RECORDS: usize = 1000;
const MAX_FINDINGS: usize = 10;
/// Distinct records are run until the model's size times their number passes this, which keeps a check quick.
const RUN_BUDGET_BYTES: u64 = 256 << 20;
const MIN_RUNS: usize = 16;
const REWRITE: &str =
    "write one PredictionLog a record with tf.io.TFRecordWriter, or use `smlint example --format warmup`";

/// What a warm-up file holds.
#[derive(Debug, Default)]
pub struct Summary {
    pub records: usize,
    /// The number of records for each API and signature.
    pub requests: BTreeMap<(&'static str, String), usize>,
    /// Why the reading stopped early.
    pub damage: Option<String>,
}

/// `None` when the export has no warm-up file.
pub fn summary(export: &Export) -> Option<Summary> {
    let mut summary = Summary::default();
    for record in tfrecord::records(BufReader::new(export.open(PATH).ok()?.reader())) {
        let Ok(record) = record.map_err(|error| summary.damage = Some(error.to_string())) else { break };
        let signature = |named: &str| if named.is_empty() { DEFAULT_SIGNATURE } else { named }.to_owned();
        let kind = match Log::decode(&record) {
            Ok(Log::Predict(request)) => ("predict", signature(request.spec.signature)),
            Ok(Log::Classify(spec, _)) => ("classify", signature(spec.signature)),
            Ok(Log::Regress(spec, _)) => ("regress", signature(spec.signature)),
            Ok(Log::MultiInference(tasks, _)) => {
                ("multi-inference", words::list(tasks.iter().map(|task| signature(task.spec.signature))))
            }
            Ok(Log::Unsupported(field)) => (field, String::new()),
            Ok(Log::Empty) => ("empty", String::new()),
            Err(_) => ("unreadable", String::new()),
        };
        summary.records += 1;
        *summary.requests.entry(kind).or_default() += 1;
    }
    Some(summary)
}

/// Checks the export's own warm-up file.
pub fn check(cx: &Context) -> Vec<Finding> {
    let findings = match cx.model.export.open(PATH) {
        Ok(file) => check_records(cx, BufReader::new(file.reader())),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return misplaced(&cx.model.export).into_iter().collect();
        }
        Err(error) => {
            let remark = Remark::new(Severity::Error, format!("the warm-up file cannot be read: {error}"));
            vec![*remark.help(REWRITE).finding]
        }
    };
    findings.into_iter().map(|finding| finding.in_file(PATH)).collect()
}

fn misplaced(export: &Export) -> Option<Finding> {
    let path = ["assets.extra/", "assets_extra/", "assets/", ""].into_iter().find_map(|folder| {
        let entry = export.list(folder).into_iter().find(|entry| entry.name.starts_with("tf_serving_warm"))?;
        Some(format!("{folder}{}", entry.name))
    })?;
    let remark = Remark::note(format!("the server will not find the warm-up file {path}"));
    Some(remark.help(format!("move it to {PATH}")).finding.subject("warm-up").in_file(path))
}

pub(super) fn check_records(cx: &Context, file: impl Read) -> Vec<Finding> {
    let mut review = Review::new(cx);
    review.default_signature = None;
    review.runs_left = MIN_RUNS.max((RUN_BUDGET_BYTES / cx.model.file_size.max(1)) as usize);
    // Records that share a fault share a finding.
    let mut groups: Vec<(Finding, Vec<usize>)> = Vec::new();
    let mut count = 0;
    for record in tfrecord::records(file) {
        let remarks = match record {
            Ok(_) if count == MAX_RECORDS => {
                let message = format!("there are more than {MAX_RECORDS} records");
                let remark = Remark::error(message, "Number of warmup records exceeds the maximum");
                groups.push((*remark.help("keep a few: one for each signature and batch size").finding, Vec::new()));
                break;
            }
            Ok(record) => {
                let result = check_record(&mut review, &record);
                review.finish(result)
            }
            Err(error) => {
                groups.push((*framing(&error).finding, Vec::new()));
                break;
            }
        };
        for Remark { finding, .. } in remarks {
            let identity = |finding: &Finding| match &finding.location {
                Some(location) => (finding.severity, finding.signature.clone(), location.node.clone()),
                None => (finding.severity, finding.signature.clone(), finding.message.clone()),
            };
            let peers = groups.iter().filter(|(first, _)| first.severity == finding.severity).count();
            match groups.iter_mut().find(|(first, _)| identity(first) == identity(&finding)) {
                Some((_, records)) => records.push(count),
                None if peers < MAX_FINDINGS => groups.push((*finding, vec![count])),
                None => {}
            }
        }
        count += 1;
    }
    groups.into_iter().map(|(finding, records)| in_warmup(finding, &records, count)).collect()
}

fn in_warmup(mut finding: Finding, records: &[usize], total: usize) -> Finding {
    finding.message.insert_str(0, "in the warm-up file, ");
    finding.subject.insert_str(0, "warm-up ");
    if !records.is_empty() {
        let which = format!("{} of {total}, counting from 0", words::list(records));
        finding.details.insert(0, (if records.len() == 1 { "record" } else { "records" }.into(), which));
    }
    if finding.severity == Severity::Error {
        finding = finding.detail("load", "fails, since the server replays every record first; Python does not notice");
        if !records.is_empty() && finding.help != REWRITE {
            finding.help += ", then write the file again";
        }
    }
    finding
}

fn framing(error: &RecordError) -> Remark {
    match error.fault {
        Fault::PartialHeader { .. } => Remark::note(error.to_string())
            .detail("server", "takes that for the end of the file")
            .help("copy the file again"),
        Fault::TooLarge { .. } => {
            Remark::note(error.to_string()).help("the rest was not checked; use smaller requests")
        }
        _ => Remark::error(error.to_string(), "Please verify your warmup data is in TFRecord format")
            .help(format!("leave it uncompressed: {REWRITE}")),
    }
}

fn check_record(review: &mut Review, record: &[u8]) -> Checked {
    // Read as a log, the inputs of a bare request fall where classify_log is.
    let is_bare = || {
        let is_tensor = |message: &&[u8]| crate::model::Tensor(message).flaw().is_none();
        PredictRequest::decode(record).is_ok_and(|bare| !bare.inputs.is_empty() && bare.inputs.values().all(is_tensor))
    };
    let result = match Log::decode(record) {
        Ok(Log::Predict(request)) => return grpc::check(review, &request),
        Ok(Log::Classify(spec, input)) => example_api::check_serialised(review, spec.signature, Api::Classify, &input),
        Ok(Log::Regress(spec, input)) => example_api::check_serialised(review, spec.signature, Api::Regress, &input),
        Ok(Log::MultiInference(tasks, input)) => example_api::check_tasks(review, &tasks, &input),
        Ok(Log::Unsupported(field)) => {
            Err(Remark::error(format!("a record holds a {field}"), "Unsupported log_type for warmup").help(REWRITE))
        }
        Ok(Log::Empty) => {
            review.remark(Remark::note("a record holds no request, and warms nothing up").help(REWRITE));
            Ok(())
        }
        Err(error) => {
            let message = format!("a record is not a PredictionLog: {error}");
            Err(Remark::error(message, "Failed to parse warmup record").help(REWRITE))
        }
    };
    result.map_err(|remark| match is_bare() {
        true => {
            Remark::error("a record is a bare PredictRequest, not a PredictionLog", "Failed to parse warmup record")
                .help("wrap it as PredictionLog(predict_log=PredictLog(request=request))")
        }
        false => remark,
    })
}
