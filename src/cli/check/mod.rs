//! `smlint check`: runs the rules on every export that the paths hold.

mod args;

use anyhow::Result;
pub use args::Args;

use super::output::{self, Format};
use super::{Status, open};
use crate::format::source::Export;
use crate::model::Model;
use crate::report::{self, ModelReport, Report};
use crate::rules::{self, Options};

pub fn run(args: &Args) -> Result<Status> {
    let options = args.options()?;
    let models = args.paths.iter().map(|path| check_export(&open::export(path)?, &options));
    let report = Report { models: models.collect::<Result<_>>()? };
    match args.report.format {
        Format::Text => output::print(&report::text::render(&report, output::terminal_width()))?,
        Format::Json => output::print_json(&report::json::Document::new(&report))?,
    }
    let floor = args.report.fail_on.unwrap_or_default().severity();
    let fails = floor.is_some_and(|floor| report.findings().any(|finding| finding.severity >= floor));
    Ok(if fails { Status::Findings } else { Status::Success })
}

fn check_export(export: &Export, options: &Options) -> Result<ModelReport> {
    let path = export.label().to_owned();
    let model = match Model::load(export) {
        Ok(model) => model,
        Err(unreadable) => {
            return Ok(ModelReport { path, findings: vec![rules::unreadable_model::finding(&unreadable)] });
        }
    };
    let meta = open::meta_graph(&model, options.tags.as_deref())?;
    if let Some(name) = &options.signature {
        open::signature(&model, meta, name)?;
    }
    Ok(ModelReport { path, findings: rules::run(&rules::Context::new(&model, options), rules::RULES) })
}
