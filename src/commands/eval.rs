//! `kubemeld eval`

use super::Invocation;
use crate::cli::input::InputFlags;
use crate::diagnostic::Result;
use crate::render::overlay;
use crate::report::{self, show::Format};

#[derive(clap::Args)]
#[command(mut_arg("exec", |flag| flag.short(None)))]
pub struct Eval {
    /// The expression to print, in which $ is the input's value
    #[arg(short, long, value_name = "CODE", default_value = "$", allow_hyphen_values = true)]
    expr: String,
    /// Print only the names of the value's fields
    #[arg(short = 'k', long)]
    show_keys: bool,
    /// The output format
    #[arg(short = 'o', long, alias = "output", default_value = "yaml")]
    format: Format,
    #[command(flatten)]
    input: InputFlags,
}

impl Eval {
    pub fn run(&self, invocation: &Invocation) -> Result<()> {
        let mut sources = invocation.sources(&self.input)?;
        sources.transforms.push(overlay::from_expression(&self.expr, self.show_keys));
        let values: Vec<_> =
            sources.values()?.iter().flatten().map(|value| self.format.bare(value)).collect();
        report::print(&values.join("---\n"))
    }
}
