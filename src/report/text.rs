//! The report for people.

use super::{Report, style};
use crate::rules::{Severity, words};
use crate::text::escape;

pub fn render(report: &Report, _width: Option<usize>) -> String {
    let mut out = String::new();
    for finding in report.findings() {
        let colour = style::of(finding.severity);
        out += &format!(
            "{colour}{}[{}]{colour:#}: {}\n",
            finding.severity.name(),
            finding.rule.name,
            escape(&finding.message)
        );
        for (label, text) in &finding.details {
            out += &format!("  {}  {}\n", escape(label), escape(text));
        }
        out += &format!("  help  {}\n\n", escape(&finding.help));
    }
    let counts = [Severity::Error, Severity::Warning, Severity::Note]
        .map(|severity| words::count(report.count(severity), severity.name()));
    out + &counts.join(", ") + "\n"
}
