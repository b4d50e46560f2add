//! `kubemeld completion`

use clap_complete::Shell;

use super::Cli;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::report;

#[derive(clap::Args)]
pub struct Completion {
    /// The shell; by default the one in SHELL
    #[arg(value_name = "SHELL", ignore_case = true)]
    name: Option<Shell>,
    /// Another way to name the shell
    #[arg(long, conflicts_with = "name", ignore_case = true)]
    shell: Option<Shell>,
}

impl Completion {
    pub fn run(&self) -> Result<()> {
        let Some(shell) = self.name.or(self.shell).or_else(shell_from_environment) else {
            let error = Diagnostic::new("cannot tell the shell");
            return Err(error.hint("name it: kubemeld completion bash").into());
        };
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::definition(), "kubemeld", &mut script);
        report::print(&String::from_utf8_lossy(&script))
    }
}

/// The shell that `SHELL` names, whose path may end in a version such as `-5.2`.
fn shell_from_environment() -> Option<Shell> {
    let path = std::env::var("SHELL").ok()?;
    Shell::from_shell_path(path.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c)))
}
