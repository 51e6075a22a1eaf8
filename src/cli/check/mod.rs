//! `smlint check`: runs the rules on every export that the paths hold.

mod args;
mod baseline;
mod deployment;
mod parallel;
mod policy;

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Result;
pub use args::Args;
use args::{Format, ReportArgs};
use baseline::Baseline;
use deployment::Deployment;

use super::config::Config;
use super::files::{self, Anchor};
use super::{Status, discover, open, output};
use crate::format::source::Export;
use crate::inspect::SignatureView;
use crate::model::Model;
use crate::report::{self, ModelCoverage, ModelReport, Report, SignatureRows, Unchecked};
use crate::rules::{self, Options};

pub fn run(args: &Args) -> Result<Status> {
    let config = args.config()?;
    let mut options = args.options(&config)?;
    let new_baseline = args.selection.write_baseline.as_deref();
    let mut baseline = config.baseline.as_deref().filter(|_| new_baseline.is_none()).map(Baseline::read).transpose()?;

    let mut report = Report::new(config.fail_on.unwrap_or_default().severity());
    let deployment = args.serving_config.as_deref().map(|file| Deployment::read(file, &args.paths)).transpose()?;
    let paths = match &deployment {
        _ if !args.paths.is_empty() => args.paths.clone(),
        Some(deployment) => deployment.served_exports(),
        None => vec![".".into()],
    };
    let exports = find_exports(&paths, &config, &mut report.unchecked)?;
    options.show_progress = exports.len() == 1 && std::io::stderr().is_terminal();
    let results =
        parallel::map(&exports, |export| check_export(export, &options, args.report.format, exports.len() == 1))?;
    for (export, result) in exports.iter().zip(results) {
        match result {
            Ok(model) => report.models.push(model),
            Err(error) if exports.len() == 1 => return Err(error),
            Err(error) => {
                let reason = format!("could not be checked: {}", output::one_line(&error));
                report.unchecked.push(Unchecked::failed(export.label().into(), reason));
            }
        }
    }

    deployment::add_reports(&mut report, &paths, &exports, deployment.as_ref(), options.batching.as_ref());
    report.models.iter_mut().for_each(|model| policy::apply(&config, model));
    if let Some(file) = new_baseline {
        baseline.insert(Baseline::of(&report, file)).write(file)?;
    }
    if let Some(baseline) = baseline {
        baseline.apply(&mut report);
    }
    write_report(&report, &args.report)?;
    Ok(match report.fails() {
        _ if report.unchecked.iter().any(|place| place.failed) => Status::CouldNotRun,
        true => Status::Findings,
        false => Status::Success,
    })
}

/// Each export once, however many of the paths hold it.
fn find_exports(paths: &[PathBuf], config: &Config, unchecked: &mut Vec<Unchecked>) -> Result<Vec<Export>> {
    let is_excluded = |path: &Path| config.exclude.iter().any(|pattern| pattern.covers(path));
    let (anchor, mut seen) = (Anchor::working_directory(), HashSet::new());
    let mut is_new = |path: &str| seen.insert(anchor.spell(Path::new(path)));
    let mut exports = Vec::new();
    for path in paths {
        // What the user names is searched, excluded or not.
        let is_named = is_excluded(path);
        let found = discover::exports(path, &|path| !is_named && is_excluded(path))?;
        exports.extend(found.exports.into_iter().filter(|export| is_new(export.label())));
        unchecked.extend(found.unchecked.into_iter().filter(|place| is_new(&place.path)));
    }
    Ok(exports)
}

fn check_export(export: &Export, options: &Options, format: Format, is_last: bool) -> Result<ModelReport> {
    let model = match Model::load(export) {
        Ok(model) => model,
        Err(unreadable) => {
            return Ok(ModelReport::new(export, unreadable.file, vec![rules::unreadable_model::finding(&unreadable)]));
        }
    };
    let meta = open::meta_graph(&model, options.tags.as_deref())?;
    if let Some(name) = &options.signature {
        open::signature(&model, meta, name)?;
    }
    if let Some(path) = &options.function {
        open::function(&model, meta, path)?;
    }
    let context = rules::Context::new(&model, options);
    let mut report = ModelReport::new(export, model.file_name, rules::run(&context));
    report.coverage = ModelCoverage::of(&context);
    if format == Format::Html {
        let views = context.signatures().map(|signature| SignatureView::new(&context, signature));
        report.signatures = views.map(|view| SignatureRows::new(&view)).collect();
    }
    if is_last {
        // The process is about to end, and freeing a large trace takes a twentieth of the run.
        std::mem::forget(context);
    }
    Ok(report)
}

fn write_report(report: &Report, args: &ReportArgs) -> Result<()> {
    let file = args.output.as_deref().filter(|file| *file != Path::new("-"));
    let anchor = Anchor::working_directory();
    let in_checkout = |path: &Path| anchor.spell(path);
    let text = match args.format {
        Format::Text => report::text::render(report, output::terminal_width().filter(|_| file.is_none())),
        Format::Json => report::to_json(&report::json::Document::new(report))?,
        Format::Sarif => report::to_json(&report::sarif::log(report, &in_checkout))?,
        Format::Github => report::github::render(report, &in_checkout),
        Format::Junit => report::junit::render(report),
        Format::Html => report::html::render(report),
    };
    let Some(file) = file else {
        return output::print(&text);
    };
    files::write(file, report::style::plain(&text).as_bytes())?;
    output::print_aside(&(report::summary(report) + "\n"));
    Ok(())
}
