//! The JSON report. Its types are its own, so that changing an internal type breaks no consumer.

use serde::Serialize;

use super::Report;
use crate::rules::{self, FilePlace, Role, Severity};
use crate::text::is_unprintable;

/// Of every command's JSON. It changes when a field is removed or changes its meaning.
pub const SCHEMA_VERSION: u32 = 1;

/// Indented JSON with a final newline, in which nothing can act on a terminal.
pub fn to_json(value: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string_pretty(value)? + "\n";
    // JSON demands escapes only below U+0020; the other unprintable characters can only be inside strings.
    let needs_escape = |c: char| c > '~' && is_unprintable(c);
    if !json.contains(needs_escape) {
        return Ok(json);
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if needs_escape(c) { escaped += &format!("\\u{:04x}", u32::from(c)) } else { escaped.push(c) }
    }
    Ok(escaped)
}

#[derive(Serialize)]
pub struct Document<'r> {
    schema_version: u32,
    models: Vec<Model<'r>>,
    summary: Summary,
}

#[derive(Serialize)]
struct Model<'r> {
    path: &'r str,
    findings: Vec<Finding<'r>>,
}

#[derive(Serialize)]
struct Summary {
    errors: usize,
    warnings: usize,
    notes: usize,
}

#[derive(Serialize)]
struct Finding<'r> {
    rule: &'r str,
    severity: &'r str,
    message: &'r str,
    help: &'r str,
    subject: &'r str,
    signature: Option<&'r str>,
    node: Option<&'r str>,
    op: Option<&'r str>,
    function: Option<&'r str>,
    call_chain: &'r [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<File<'r>>,
    details: Vec<Detail<'r>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    path: Vec<Step<'r>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    batch_sizes: Option<Sizes<'r>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    axis_sizes: Option<Sizes<'r>>,
}

#[derive(Serialize)]
struct File<'r> {
    path: &'r str,
    in_export: bool,
    line: Option<usize>,
    column: Option<usize>,
}

#[derive(Serialize)]
struct Detail<'r> {
    label: &'r str,
    text: &'r str,
}

#[derive(Serialize)]
struct Step<'r> {
    role: &'r str,
    node: &'r str,
    op: &'r str,
    function: Option<&'r str>,
    call_chain: &'r [String],
    shape: Option<&'r str>,
    skipped_before: usize,
}

#[derive(Serialize)]
struct Sizes<'r> {
    #[serde(skip_serializing_if = "Option::is_none")]
    axis: Option<&'r str>,
    works: &'r [i64],
    fails: &'r [i64],
    wrong_shape: &'r [i64],
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted: Option<&'r str>,
}

impl<'r> Document<'r> {
    pub fn new(report: &'r Report) -> Self {
        let models = report
            .models
            .iter()
            .map(|model| Model { path: &model.path, findings: model.findings.iter().map(Finding::new).collect() });
        Self {
            schema_version: SCHEMA_VERSION,
            models: models.collect(),
            summary: Summary {
                errors: report.count(Severity::Error),
                warnings: report.count(Severity::Warning),
                notes: report.count(Severity::Note),
            },
        }
    }
}

impl<'r> Finding<'r> {
    fn new(finding: &'r rules::Finding) -> Self {
        let at = finding.location.as_ref();
        let witness = finding.witness.as_ref();
        Self {
            rule: finding.rule.name,
            severity: finding.severity.name(),
            message: &finding.message,
            help: &finding.help,
            subject: &finding.subject,
            signature: finding.signature.as_deref(),
            node: at.map(|at| at.node.as_str()),
            op: at.map(|at| at.op.as_str()),
            function: at.and_then(|at| at.function.as_deref()),
            call_chain: at.map_or(&[], |at| &at.call_chain),
            file: finding.file.as_ref().map(File::new),
            details: finding.details.iter().map(|(label, text)| Detail { label, text }).collect(),
            path: finding.path.iter().map(Step::new).collect(),
            batch_sizes: witness.filter(|witness| witness.axis.is_none()).map(Sizes::new),
            axis_sizes: witness.filter(|witness| witness.axis.is_some()).map(Sizes::new),
        }
    }
}

impl<'r> File<'r> {
    fn new(place: &'r FilePlace) -> Self {
        match place {
            FilePlace::InExport(path) => Self { path, in_export: true, line: None, column: None },
            FilePlace::Outside { path, line_and_column } => {
                let (line, column) = line_and_column.unzip();
                Self { path, in_export: false, line, column }
            }
        }
    }
}

impl<'r> Step<'r> {
    fn new(step: &'r rules::PathStep) -> Self {
        Self {
            role: match step.role {
                Role::Input => "input",
                Role::Step => "step",
                Role::Origin => "origin",
                Role::Failure => "failure",
                Role::Output => "output",
            },
            node: &step.location.node,
            op: &step.location.op,
            function: step.location.function.as_deref(),
            call_chain: &step.location.call_chain,
            shape: Some(step.shape.as_str()).filter(|shape| !shape.is_empty()),
            skipped_before: step.skipped_before,
        }
    }
}

impl<'r> Sizes<'r> {
    fn new(witness: &'r rules::Witness) -> Self {
        Self {
            axis: witness.axis.as_deref(),
            works: &witness.works,
            fails: &witness.fails,
            wrong_shape: &witness.wrong_shape,
            accepted: witness.accepted.as_deref(),
        }
    }
}
