//! kubemeld renders Jsonnet into Kubernetes objects and makes a cluster match them.
//! `docs/architecture.md` is the map of these modules.

mod apply;
mod base;
mod cli;
mod cluster;
mod commands;
mod external;
mod fleet;
mod format;
mod jsonnet;
mod merge;
mod object;
mod observe;
mod plan;
mod readiness;
mod render;
mod report;
mod resolve;
mod rules;
mod schema;
mod serve;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = commands::Cli::from_arguments(std::env::args_os());
    let invocation = commands::Invocation::new(cli.global);
    invocation.finish(cli.command.run(&invocation))
}
