//! `kubemeld status`

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::{pending, try_join_all};

use super::DIFFERS;
use super::flags::fleet::FleetFlags;
use super::flags::input::{CONFIG_FLAGS, InputFlags};
use super::output::Output;
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::external::sops;
use crate::object::{ObjectRef, Rendered};
use crate::observe::status::Watched;
use crate::observe::{self, Observer};
use crate::plan::{ObjectStatus, PlanOptions, Purpose};
use crate::render::settings::Settings;
use crate::report::ReportForm;
use crate::report::inventory::{self, EnvironmentStatus};
use crate::run::{self, Context, RenderedConfig, Run};

/// How long `--watch` waits between two rounds.
const PAUSE: Duration = Duration::from_secs(2);
/// A search costs a request for each kind, so a watch makes one only in some of its rounds.
const ROUNDS_PER_SEARCH: u32 = 5;

#[derive(clap::Args)]
pub struct Status {
    /// In place of a config's objects, those that have this tag in any namespace
    #[arg(long, value_name = "TAG", group = "input", conflicts_with_all = CONFIG_FLAGS, conflicts_with = "target")]
    gc_tag: Option<String>,
    /// Go on until interrupted, and print each line that changes
    #[arg(short, long)]
    watch: bool,
    /// The form of the report
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    output: String,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
}

/// The objects of one environment that are reported on.
struct Watching {
    observer: Observer,
    objects: Vec<Watched>,
}

impl Status {
    pub fn report_form(&self) -> ReportForm {
        if self.output == "json" && !self.watch { ReportForm::InventoryJson } else { ReportForm::None }
    }

    pub async fn run(&self, context: &Context, output: &Output) -> Result<ExitCode> {
        let mut run = self.objects(context).await?;
        if self.watch {
            context.interrupt.stop_gracefully();
        }
        let mut unseen = None;
        let mut shown = HashMap::<(Option<String>, ObjectRef), ObjectStatus>::new();
        let mut is_healthy = false;
        for round in 0.. {
            let reading = async {
                if let Some(tag) = &self.gc_tag
                    && round % ROUNDS_PER_SEARCH == 0
                {
                    for (_, watching) in &mut run.items {
                        unseen = self.search(tag, watching).await?;
                    }
                }
                read(&run).await
            };
            let Some(statuses) = context.interrupt.unless_requested(reading).await else { break };
            let mut statuses = statuses?;
            is_healthy =
                unseen.is_none() && !statuses.is_empty() && statuses.iter().all(|(_, one)| one.is_healthy());
            // A watch prints only what has changed since the round before.
            statuses.retain(|(environment, status)| {
                let object = (environment.as_ref().map(ToString::to_string), status.object_ref.clone());
                let last_shown = shown.insert(object, status.clone());
                last_shown.as_ref() != Some(status)
            });

            output.console.clear();
            let text = self.report(round, &statuses, unseen.as_deref(), &run.errors.all, output);
            output.report.print_instead(&text)?;
            if !self.watch || !run.errors.is_empty() {
                break;
            }
            context.interrupt.within(Instant::now() + PAUSE, pending::<()>()).await;
        }
        run.errors.all.into_result(if is_healthy { ExitCode::SUCCESS } else { DIFFERS.into() })
    }

    /// The text that one round prints. `unseen` describes what could not be searched for the tag.
    fn report(
        &self,
        round: u32,
        statuses: &[EnvironmentStatus],
        unseen: Option<&str>,
        errors: &Errors,
        output: &Output,
    ) -> String {
        let json = || {
            let report = inventory::status_as_json(statuses, unseen);
            inventory::with_messages(report, errors, &output.console.warnings())
        };
        match self.output.as_str() {
            "json" if !self.watch => format!("{:#}\n", json()),
            "json" if round == 0 || !statuses.is_empty() => format!("{}\n", json()),
            _ => inventory::status(statuses),
        }
    }

    /// Runs the pipeline up to `resolve`. With a tag there is no object yet.
    async fn objects(&self, context: &Context) -> Result<Run<Watching>> {
        let options = Arc::new(PlanOptions {
            purpose: Purpose::Status,
            selection: self.input.selection()?,
            validate: false,
            gc_tag: self.gc_tag.clone(),
            ..PlanOptions::default()
        });
        let mut rendered = if self.gc_tag.is_some() {
            RenderedConfig::run_without_inputs(context, Settings::default())
        } else {
            let selected = run::select(context, &self.fleet.inputs(context, &self.input, None)?).await?;
            run::render(context, selected, &options).await?
        };
        for (_, config) in &mut rendered.items {
            remove_ciphertext(&mut config.objects);
        }
        let connected = run::connect(context, rendered, &options).await;
        let resolved = run::resolve(context, connected, &options).await;

        Ok(resolved.map(|_, config| {
            let observer = config.observer()?;
            let mut objects = Vec::new();
            for desired in config.resolved.desired {
                objects.push(Watched { object_ref: desired.object_ref.clone(), config: Some(desired) });
            }
            Ok(Watching { observer, objects })
        }))
    }

    /// Adds to `watching` the objects that have the tag, and describes what could not be searched.
    /// An object that has gone stays in the list, and is reported as missing.
    async fn search(&self, tag: &str, watching: &mut Watching) -> Result<Option<String>> {
        let Watching { observer, objects } = watching;
        let found = observe::inventory::search(&observer.cluster, Some(tag), None).await?;
        if let Some(unseen) = &found.unseen {
            observer.planner.notices.warn(format!("could not look into {unseen}"));
        }
        let tagged = found.apps.into_values().flat_map(|app| app.object_refs);
        objects.extend(tagged.map(|object_ref| Watched { object_ref, config: None }));
        objects.sort_by(|a, b| a.object_ref.cmp(&b.object_ref));
        objects.dedup_by(|a, b| a.object_ref == b.object_ref);
        if objects.is_empty() && !self.watch {
            let error = Diagnostic::new(observe::unknown_tag_message(tag, None, found.unseen.is_some()));
            return Err(error.hint("`kubemeld list` shows the tags").into());
        }
        Ok(found.unseen)
    }
}

/// Removes the values that are still encrypted. `status` writes nothing, so such a value is no error: it is only not known.
fn remove_ciphertext(objects: &mut [Rendered]) {
    for Rendered { object, .. } in objects {
        for field in sops::encrypted_fields(object) {
            if let Some(value) = field.lookup_mut(object) {
                value.take();
            }
        }
    }
}

/// Reads the status of every object of every environment.
async fn read(run: &Run<Watching>) -> Result<Vec<EnvironmentStatus>> {
    let each = run.items.iter().map(async |(environment, watching)| -> Result<_> {
        let statuses = observe::status::of_each(&watching.observer, watching.objects.clone()).await;
        let statuses = statuses.map_err(|errors| errors.within(environment.id.as_ref()))?;
        Ok(Vec::from_iter(statuses.into_iter().map(|status| (environment.id.clone(), status))))
    });
    Ok(try_join_all(each).await?.concat())
}
