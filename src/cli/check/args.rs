//! The flags of `smlint check`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::open::Tags;
use crate::cli::output::Format;
use crate::model::Release;
use crate::rules::{Options, Severity};

/// Find what will stop an export from loading or answering
#[derive(clap::Args)]
pub struct Args {
    /// An export, its saved_model.pb, an archive, or a folder to search
    #[arg(value_name = "PATH", default_value = ".")]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub tags: Tags,

    /// Check this signature alone
    #[arg(long, value_name = "NAME")]
    pub signature: Option<String>,

    /// Also read the weights: checksums, NaN and Inf
    #[arg(long)]
    pub deep: bool,

    /// The TensorFlow or TF Serving release that will load the model [default: the newest]
    #[arg(long, value_name = "VERSION")]
    pub target: Option<Release>,

    /// The batch sizes that are really served [default: any]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = clap::value_parser!(i64).range(1..))]
    pub batch_sizes: Vec<i64>,

    /// Report these ops as unsafe-op too
    #[arg(long, value_name = "OP,...", value_delimiter = ',')]
    pub deny_op: Vec<String>,

    #[command(flatten)]
    pub report: ReportArgs,
}

impl Args {
    /// What the flags ask of the rules.
    pub fn options(&self) -> Result<Options> {
        Ok(Options {
            tags: self.tags.tags.clone(),
            signature: self.signature.clone(),
            deep: self.deep,
            show_progress: std::io::stderr().is_terminal(),
            batch_sizes: self.batch_sizes.clone(),
            target: self.target,
            denied_ops: self.deny_op.clone(),
        })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub struct ReportArgs {
    /// How to write the report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,

    /// The mildest severity that gives exit status 1 [default: warning]
    #[arg(long, value_enum, value_name = "SEVERITY")]
    pub fail_on: Option<FailOn>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum FailOn {
    Error,
    #[default]
    Warning,
    Never,
}

impl FailOn {
    pub fn severity(self) -> Option<Severity> {
        match self {
            Self::Error => Some(Severity::Error),
            Self::Warning => Some(Severity::Warning),
            Self::Never => None,
        }
    }
}
