//! Arguments, configuration, discovery and exit status. Each command has a module of its own.

mod check;
mod open;
mod output;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Tells what TensorFlow will do with a SavedModel, without TensorFlow.
#[derive(Parser)]
#[command(name = "smlint", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(Box<check::Args>),
}

/// How a command ended. An `Err` from a command is `CouldNotRun`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Success = 0,
    Findings = 1,
    CouldNotRun = 2,
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Check(args) => check::run(&args),
    };
    let status = result.unwrap_or_else(|error| {
        output::print_error(&error);
        Status::CouldNotRun
    });
    ExitCode::from(status as u8)
}
