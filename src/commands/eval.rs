//! `kubemeld eval`

use super::Invocation;
use crate::base::diagnostic::{Origin, Result};
use crate::cli::input::InputFlags;
use crate::format::field_path::FieldPath;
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
    /// Also print, on standard error, the source lines that the value came from
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    input: InputFlags,
}

impl Eval {
    pub fn run(&self, invocation: &Invocation) -> Result<()> {
        let mut plain = invocation.sources(&self.input)?;
        plain.open_inline_environments(&self.input.opening())?;
        let mut sources = plain.clone();
        sources.overlays.push(overlay::from_expression(&self.expr, self.show_keys));
        // Filters and targets work on objects, so with either the value is the list of those.
        let values: Vec<_> = if sources.selection.is_everything() && sources.filters.is_empty() {
            sources.values()?
        } else {
            vec![sources.render()?.into_iter().map(|rendered| rendered.object.0).collect()]
        };
        let shown = values.iter().filter(|value| values.len() == 1 || !value.is_null());
        report::print(&shown.map(|value| self.format.bare(value)).collect::<Vec<_>>().join("---\n"))?;
        for (name, _) in sources.inputs.iter().filter(|_| self.trace) {
            let origin = Origin { file: name.clone(), ..Origin::default() };
            let is_path = |path: &FieldPath| path.rooted() == self.expr.trim().replace('\'', "\"");
            let found = match self.expr.trim().parse().ok().filter(is_path) {
                Some(path) => plain.locate(&origin, &path, true)?,
                None => sources.locate(&origin, &FieldPath::default(), true)?,
            };
            invocation.console.prompt(&report::source::lines(&found, false));
        }
        Ok(())
    }
}
