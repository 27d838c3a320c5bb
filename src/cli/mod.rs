//! The `hill` command. Each subcommand is a file with its `Args` and their `run`.
//!
//! Data goes to standard output, and everything else to standard error.

mod board;
mod build;
mod check;
mod completions;
#[cfg(feature = "dashboard")]
mod dashboard;
mod emit;
mod explain;
mod explore;
mod failure;
mod fmt;
mod graph;
mod inspect;
mod keygen;
mod live;
mod load;
mod logs;
#[cfg(feature = "lsp")]
mod lsp;
mod man;
mod new;
mod origin;
mod past;
mod pause;
mod probe;
mod progress;
mod reload;
mod replay;
mod report;
mod resume;
mod run;
mod scenario;
mod set;
mod sim;
mod status;
mod stop;
mod task;
mod test;
mod why;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::failure::Failure;
use crate::plugins::Registry;

/// Check, test, simulate and run programs in hill, a language for reactive agents
#[derive(Parser)]
#[command(name = "hill", version, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    New(new::Args),
    Check(check::Args),
    Fmt(fmt::Args),
    Explain(explain::Args),
    Test(test::Args),
    Sim(sim::Args),
    Graph(graph::Args),
    Run(run::Args),
    Probe(probe::Args),
    Status(status::Args),
    Why(why::Args),
    Set(set::Args),
    Emit(emit::Args),
    Board(board::Args),
    Task(task::Args),
    Logs(logs::Args),
    Reload(reload::Args),
    Pause(pause::Args),
    Resume(resume::Args),
    Stop(stop::Args),
    Replay(replay::Args),
    Build(build::Args),
    Inspect(inspect::Args),
    Keygen(keygen::Args),
    #[cfg(feature = "lsp")]
    Lsp(lsp::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// Runs the whole `hill` command on this process's arguments, with these plugins.
pub fn main(plugins: Registry) -> ExitCode {
    let result = match Cli::parse().command {
        Command::New(args) => args.run(),
        Command::Check(args) => args.run(&plugins),
        Command::Fmt(args) => args.run(),
        Command::Explain(args) => args.run(),
        Command::Test(args) => args.run(&plugins),
        Command::Sim(args) => args.run(&plugins),
        Command::Graph(args) => args.run(&plugins),
        Command::Run(args) => args.run(plugins),
        Command::Probe(args) => args.run(plugins),
        Command::Status(args) => args.run(),
        Command::Why(args) => args.run(&plugins),
        Command::Set(args) => args.run(),
        Command::Emit(args) => args.run(),
        Command::Board(args) => args.run(&plugins),
        Command::Task(args) => args.run(),
        Command::Logs(args) => args.run(),
        Command::Reload(args) => args.run(),
        Command::Pause(args) => args.run(),
        Command::Resume(args) => args.run(),
        Command::Stop(args) => args.run(),
        Command::Replay(args) => args.run(&plugins),
        Command::Build(args) => args.run(&plugins),
        Command::Inspect(args) => args.run(),
        Command::Keygen(args) => args.run(),
        #[cfg(feature = "lsp")]
        Command::Lsp(args) => args.run(&plugins),
        Command::Completions(args) => args.run(),
        Command::Man(args) => args.run(),
    };
    result.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
