//! The result of a check, and one renderer for each format.

mod coverage;
pub mod diff;
mod evidence;
pub mod github;
pub mod html;
pub mod json;
pub mod junit;
mod page;
pub mod rule_pages;
pub mod sarif;
pub mod shapes;
pub mod show;
pub mod style;
mod summary;
pub mod table;
pub mod text;

use std::path::{Path, PathBuf};

pub use coverage::{ModelCoverage, SignatureCoverage};
pub use json::{SCHEMA_VERSION, to_json};
pub use summary::summary;

use crate::format::source::Export;
use crate::inspect::SignatureView;
use crate::rules::{FilePlace, Finding, Severity};

pub struct Report {
    pub models: Vec<ModelReport>,
    pub unchecked: Vec<Unchecked>,
    /// The mildest severity that fails the run.
    pub fail_on: Option<Severity>,
}

/// What an entry of a report is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Export,
    BasePath,
    /// One of the server's configuration files.
    Config,
}

/// A signature for the HTML page: for each entry its role, name, dtype, and declared and inferred shape.
pub struct SignatureRows {
    name: String,
    rows: Vec<[String; 5]>,
}

pub struct ModelReport {
    pub kind: Kind,
    pub path: String,
    /// The file that stands for the model on disk: its `saved_model.pb`, or the archive that holds it.
    file: PathBuf,
    /// `None` in an archive.
    folder: Option<PathBuf>,
    pub findings: Vec<Finding>,
    pub suppressed: Vec<(Finding, Suppression)>,
    pub coverage: ModelCoverage,
    /// Filled only for the format that shows them.
    pub signatures: Vec<SignatureRows>,
}

/// Why a finding does not count.
pub enum Suppression {
    Ignore { reason: String },
    Baseline,
}

/// A place that is or may hold an export, and was not checked.
pub struct Unchecked {
    pub path: String,
    /// The rest of a sentence that starts with the path.
    pub reason: String,
    /// The user asked for it, so the run is incomplete. Otherwise a search only came across it.
    pub failed: bool,
}

/// Spells a path as a code host knows it: from the working directory, with `/`.
pub type InCheckout<'a> = &'a dyn Fn(&Path) -> String;

impl Report {
    pub fn new(fail_on: Option<Severity>) -> Self {
        Self { models: Vec::new(), unchecked: Vec::new(), fail_on }
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.models.iter().flat_map(|model| &model.findings)
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings().filter(|finding| finding.severity == severity).count()
    }

    pub fn fails(&self) -> bool {
        self.fail_on.is_some_and(|floor| self.findings().any(|finding| finding.severity >= floor))
    }
}

impl ModelReport {
    pub fn new(export: &Export, file_name: &str, findings: Vec<Finding>) -> Self {
        let label = Path::new(export.label());
        let archive = || label.ancestors().find(|path| path.is_file()).unwrap_or(label).to_owned();
        Self {
            file: export.path().map_or_else(archive, |folder| folder.join(file_name)),
            folder: export.path().map(Into::into),
            ..Self::about(Kind::Export, label, findings)
        }
    }

    pub fn about(kind: Kind, path: &Path, findings: Vec<Finding>) -> Self {
        Self {
            kind,
            path: path.display().to_string(),
            file: path.into(),
            folder: None,
            findings,
            suppressed: Vec::new(),
            coverage: ModelCoverage::default(),
            signatures: Vec::new(),
        }
    }

    /// The file to attach a finding to, with the line and column in it. A code host can show only one that exists.
    fn place_of(&self, finding: &Finding) -> (PathBuf, Option<(usize, usize)>) {
        let place = match &finding.file {
            Some(FilePlace::Outside { path, line_and_column }) => Some((path.into(), *line_and_column)),
            Some(FilePlace::InExport(name)) => self.folder.as_ref().map(|folder| (folder.join(name), None)),
            None => None,
        };
        place.filter(|(file, _): &(PathBuf, _)| file.is_file()).unwrap_or_else(|| (self.file.clone(), None))
    }
}

impl SignatureRows {
    pub fn new(view: &SignatureView) -> Self {
        let entries =
            view.inputs.iter().map(|entry| ("input", entry)).chain(view.outputs.iter().map(|entry| ("output", entry)));
        let rows = entries.map(|(role, entry)| {
            let inferred = entry.inferred.as_ref().map(ToString::to_string).unwrap_or_default();
            [role.into(), entry.info.key.clone(), entry.dtype.to_string(), entry.shape.to_string(), inferred]
        });
        Self { name: view.signature.name.clone(), rows: rows.collect() }
    }
}

impl Unchecked {
    pub fn skipped(path: String, reason: String) -> Self {
        Self { path, reason, failed: false }
    }

    pub fn failed(path: String, reason: String) -> Self {
        Self { path, reason, failed: true }
    }

    fn severity(&self) -> Severity {
        if self.failed { Severity::Error } else { Severity::Warning }
    }

    fn sentence(&self) -> String {
        format!("{} {}", self.path, self.reason)
    }
}
