//! kubemeld renders Jsonnet into Kubernetes objects and makes a cluster match them.
//! `docs/architecture.md` is the map of these modules.

mod cli;
mod cluster;
mod commands;
mod deploy;
mod diagnostic;
mod external;
mod field_path;
mod files;
mod hooks;
mod interrupt;
mod json;
mod jsonnet;
mod merge;
mod notice;
mod object;
mod plan;
mod quantity;
mod readiness;
mod render;
mod report;
mod schema;
#[cfg(test)]
mod seeded;
mod template;
mod text;
mod yaml;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = commands::Cli::from_arguments(std::env::args_os());
    let invocation = commands::Invocation::new(cli.global);
    invocation.finish(cli.command.run(&invocation))
}
