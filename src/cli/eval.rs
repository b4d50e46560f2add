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
    pub(super) input: InputFlags,
}

impl Eval {
    pub async fn run(&self, context: &Context, output: &Output) -> Result<()> {
        let selection = self.input.selection()?;
        let (mut plain, open_options) = self.input.sources(context)?;
        inline::open_environments(&mut plain, &open_options)?;
        let mut sources = plain.clone();
        sources.overlays.push(overlay::from_expression(&self.expr, self.show_keys));
        let values = match values_of(&mut sources, selection) {
            Ok(values) => values,
            Err(mut errors) => {
                locate::add_source_lines(&plain, &mut errors);
                return Err(errors);
            }
        };
        let mut documents = Vec::new();
        for value in &values {
            if values.len() == 1 || !value.is_null() {
                documents.push(self.format.bare(value));
            }
        }
        report::print(&documents.join("---\n"))?;
        if self.trace {
            self.print_trace(&plain, &sources, output)?;
        }
        Ok(())
    }

    /// Prints the source lines behind each input's value. `plain` has the same inputs as `with_expression`, without `--expr`.
    fn print_trace(&self, plain: &Sources, with_expression: &Sources, output: &Output) -> Result<()> {
        for (name, _) in &with_expression.inputs {
            let source_ref = SourceRef { file: name.clone(), ..SourceRef::default() };
            let locations = match self.expression_as_path() {
                Some(path) => locate::field(plain, &source_ref, &path)?,
                None => locate::field(with_expression, &source_ref, &FieldPath::default())?,
            };
            output.console.prompt(&report::source::lines(&locations, false));
        }
        Ok(())
    }

    /// The field that `--expr` names, if the expression is nothing but a path from `$`.
    fn expression_as_path(&self) -> Option<FieldPath> {
        let expression = self.expr.trim();
        let path: FieldPath = expression.parse().ok()?;
        if path.rooted() == expression.replace('\'', "\"") { Some(path) } else { None }
    }
}

/// The value of each input. `--filter` and `--target` work on objects, so with either there is one value: the list of objects.
fn values_of(sources: &mut Sources, mut selection: Selection) -> Result<Vec<Value>> {
    if selection.is_everything() && sources.filters.is_empty() {
        return sources.values();
    }
    let (objects, _) = selection.split(sources.render()?.objects);
    selection.check_matches(!objects.is_empty(), &sources.jsonnet.notices)?;
    Ok(vec![objects.into_iter().map(|rendered| rendered.object.0).collect()])
}
