//! The result of a check, and one renderer for each format.

pub mod json;
pub mod style;
pub mod text;

pub use json::{SCHEMA_VERSION, to_json};

use crate::rules::{Finding, Severity};

pub struct Report {
    pub models: Vec<ModelReport>,
}

pub struct ModelReport {
    pub path: String,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.models.iter().flat_map(|model| &model.findings)
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings().filter(|finding| finding.severity == severity).count()
    }
}
