//! `kubemeld show`

use super::Invocation;
use crate::cli::input::InputFlags;
use crate::diagnostic::Result;
use crate::report::{self, show::Format};

#[derive(clap::Args)]
pub struct Show {
    /// The output format
    #[arg(short = 'o', long, alias = "output", default_value = "yaml")]
    format: Format,
    #[command(flatten)]
    input: InputFlags,
}

impl Show {
    pub fn run(&self, invocation: &Invocation) -> Result<()> {
        let objects = invocation.sources(&self.input)?.render()?;
        report::print(&self.format.stream(objects.iter().map(|rendered| &rendered.object.0)))
    }
}
