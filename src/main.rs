//! kubemeld renders Jsonnet into Kubernetes objects and makes a cluster match them.
//! `docs/contributing/architecture.md` is the map of these modules.

mod apply;
mod base;
mod cli;
mod cluster;
mod external;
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
mod run;
mod schema;
mod serve;
mod validation;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::main()
}
