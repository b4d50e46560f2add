//! `kubemeld eval`

use serde_json::Value;

use super::output::Output;
use crate::base::diagnostic::{Result, SourceRef};
use crate::cli::flags::input::InputFlags;
use crate::format::field_path::FieldPath;
use crate::object::Selection;
use crate::render::{Sources, inline, locate, overlay};
use crate::report::{self, show::Format};
use crate::run::Context;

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
    pub async fn run(&self, context: &Context, output: &Output) -> Result<()> {
        let selection = self.input.selection()?;
        let (mut plain, open_options) = self.input.sources(context).await?;
        inline::open_environments(&mut plain, &open_options)?;
        let mut sources = plain.clone();
        sources.overlays.push(overlay::from_expression(&self.expr, self.show_keys));
        let values = values_of(&mut sources, selection).map_err(|mut errors| {
            locate::add_source_lines(&plain, &mut errors);
            errors
        })?;
        let shown = values.iter().filter(|value| values.len() == 1 || !value.is_null());
        report::print(&shown.map(|value| self.format.bare(value)).collect::<Vec<_>>().join("---\n"))?;
        for (name, _) in sources.inputs.iter().filter(|_| self.trace) {
            let source_ref = SourceRef { file: name.clone(), ..SourceRef::default() };
            let is_path = |path: &FieldPath| path.rooted() == self.expr.trim().replace('\'', "\"");
            let found = match self.expr.trim().parse().ok().filter(is_path) {
                Some(path) => locate::field(&plain, &source_ref, &path)?,
                None => locate::field(&sources, &source_ref, &FieldPath::default())?,
            };
            output.console.prompt(&report::source::lines(&found, false));
        }
        Ok(())
    }
}

/// The value of each input. Filters and targets work on objects, so with either there is one value: the list of those.
fn values_of(sources: &mut Sources, mut selection: Selection) -> Result<Vec<Value>> {
    if selection.is_everything() && sources.filters.is_empty() {
        return sources.values();
    }
    let (objects, _) = selection.split(sources.render()?.objects);
    selection.check_matches(!objects.is_empty(), &sources.jsonnet.notices)?;
    Ok(vec![objects.into_iter().map(|rendered| rendered.object.0).collect()])
}
