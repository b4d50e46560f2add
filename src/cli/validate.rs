//! `kubemeld validate`

use std::collections::HashMap;
use std::sync::Arc;

use super::flags::fleet::FleetFlags;
use super::flags::input::InputFlags;
use super::flags::offline::{DecryptionFlags, SchemaFlags};
use super::output::Output;
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::jsonnet::guard;
use crate::plan::{PlanOptions, Purpose};
use crate::render::{Sources, locate};
use crate::report::{self, ReportForm, github};
use crate::run::repeat::SecondRendering;
use crate::run::{self, Context};

#[derive(clap::Args)]
pub struct Validate {
    /// Only warn of custom kinds that the server lacks, or that have no schema
    #[arg(long, default_value_t = true)]
    ignore_unknown: bool,
    /// Render twice, and require the same result
    #[arg(long, default_value_t = true)]
    repeat_eval: bool,
    /// Also print the errors and warnings in this form
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT")]
    output: Option<ErrorFormat>,
    #[command(flatten)]
    pub decryption: DecryptionFlags,
    #[command(flatten)]
    pub schemas: SchemaFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ErrorFormat {
    /// The JSON report
    Json,
    /// Annotations for GitHub Actions
    Github,
}

/// The sources of each environment, by its title.
type Configs = HashMap<String, Sources>;

impl Validate {
    pub fn report_form(&self) -> ReportForm {
        if self.output == Some(ErrorFormat::Json) {
            ReportForm::Json(Default::default())
        } else {
            ReportForm::None
        }
    }

    pub async fn run(&self, context: &Context, output: &Output) -> Result<()> {
        let mut configs = Configs::new();
        let found = self.check(context, &mut configs).await.err().unwrap_or_default();
        let errors = guard::with_known_errors(&found, || with_source_lines(found.0.clone(), &configs));
        let warnings = || with_source_lines(output.console.warnings(), &configs);
        if let Some(json) = output.report.json() {
            json.set_located_warnings(warnings());
        } else if self.output == Some(ErrorFormat::Github) {
            report::print(&github::annotations(&errors, &warnings()))?;
        }
        Errors(errors).into_result(())
    }

    /// Runs the pipeline up to `resolve`. It notes each environment's sources in `configs`.
    async fn check(&self, context: &Context, configs: &mut Configs) -> Result<()> {
        let options = Arc::new(PlanOptions {
            purpose: Purpose::Validate,
            selection: self.input.selection()?,
            ignore_unknown: self.ignore_unknown,
            ..PlanOptions::default()
        });
        let mut inputs = self.fleet.inputs(context, &self.input, None)?;
        inputs.shared.locates_all_errors = true;

        let selected = run::select(context, &inputs)?;
        for environment in selected.environments() {
            configs.insert(environment.title().into(), environment.sources.clone());
        }
        let second = if self.repeat_eval { Some(SecondRendering::start(&selected)) } else { None };
        let mut rendered = run::render(context, selected, &options).await?;
        if let Some(second) = second {
            second.await?.compare(&mut rendered).await;
        }
        let connected = run::connect(context, rendered, &options).await;
        let resolved = run::resolve(context, connected, &options).await;
        resolved.errors.all.into_result(())
    }
}

/// Gives each of `diagnostics` its source line, and puts those of each environment in the order of their lines.
fn with_source_lines(diagnostics: Vec<Diagnostic>, configs: &Configs) -> Vec<Diagnostic> {
    let mut located = Vec::new();
    for of_environment in diagnostics.chunk_by(|a, b| a.environment == b.environment) {
        let title = of_environment[0].environment.as_ref().map_or("", |id| &id.name);
        let mut errors = Errors(of_environment.to_vec());
        if let Some(sources) = configs.get(title) {
            locate::add_source_lines(sources, &mut errors);
        }
        errors.0.sort_by(|a, b| a.file_and_line().cmp(&b.file_and_line()));
        located.extend(errors.0);
    }
    located
}
