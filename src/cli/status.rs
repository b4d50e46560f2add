//! `kubemeld status`

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::{pending, try_join_all};

use super::DIFFERS;
use super::flags::subject::SubjectFlags;
use super::output::Output;
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::notice::EnvironmentId;
use crate::object::ObjectRef;
use crate::observe::status::Watched;
use crate::observe::{self, Observer};
use crate::plan::{ObjectStatus, Resolved};
use crate::report::apps::status::{self, EnvironmentStatus};
use crate::report::{ReportForm, apps};
use crate::run::select::OnRemoved;
use crate::run::{Context, Run};

/// How long `--watch` waits between two rounds.
const PAUSE: Duration = Duration::from_secs(2);
/// A search costs a request for each kind, so a watch makes one only in some of its rounds.
const ROUNDS_PER_SEARCH: u32 = 5;

#[derive(clap::Args)]
pub struct Status {
    /// Go on until interrupted, and print each line that changes
    #[arg(short, long)]
    watch: bool,
    /// The form of the report
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    output: String,
    #[command(flatten)]
    subject: SubjectFlags,
}

/// The objects of one environment that are reported on.
struct Watching {
    observer: Observer,
    resolved: Resolved,
    objects: Vec<Watched>,
    /// A description of what could not be searched for an app's objects.
    unseen: Option<String>,
}

/// What one round prints.
struct Round<'a> {
    statuses: &'a [EnvironmentStatus],
    /// The environments that have been removed from the repository, and are still deployed.
    removed: &'a [Arc<EnvironmentId>],
    unseen: Option<&'a str>,
    errors: &'a Errors,
}

impl Status {
    pub fn report_form(&self) -> ReportForm {
        if self.output == "json" && !self.watch { ReportForm::AppsJson } else { ReportForm::None }
    }

    pub async fn run(&self, context: &Context, output: &Output) -> Result<ExitCode> {
        let (resolved, removed) = self.subject.resolve(context, OnRemoved::Report).await?;
        let mut run = resolved.map(|_, config| {
            Ok(Watching {
                observer: config.observer()?,
                resolved: config.resolved,
                objects: Vec::new(),
                unseen: None,
            })
        });
        if self.watch {
            context.interrupt.stop_gracefully();
        }
        let mut shown = HashMap::<(Option<String>, ObjectRef), ObjectStatus>::new();
        let mut is_healthy = false;
        for number in 0.. {
            let reading = async {
                if number % ROUNDS_PER_SEARCH == 0 {
                    try_join_all(run.items.iter_mut().map(|(_, watching)| self.find_objects(watching)))
                        .await?;
                }
                read(&run).await
            };
            let Some(statuses) = context.interrupt.unless_requested(reading).await else { break };
            let mut statuses = statuses?;
            let unseen = run.states().find_map(|watching| watching.unseen.as_deref());
            let is_complete = unseen.is_none() && removed.is_empty() && !statuses.is_empty();
            is_healthy = is_complete && statuses.iter().all(|(_, one)| one.is_healthy());
            // A watch prints only what has changed since the round before.
            statuses.retain(|(environment, status)| {
                let object = (environment.as_ref().map(ToString::to_string), status.object_ref.clone());
                let last_shown = shown.insert(object, status.clone());
                last_shown.as_ref() != Some(status)
            });

            output.console.clear();
            if number == 0 || !statuses.is_empty() {
                let removed = if number == 0 { &removed[..] } else { &[] };
                let round = Round { statuses: &statuses, removed, unseen, errors: &run.errors.all };
                output.report.print_instead(&self.report(&round, output))?;
            }
            if !self.watch || !run.errors.is_empty() {
                break;
            }
            context.interrupt.within(Instant::now() + PAUSE, pending::<()>()).await;
        }
        run.errors.all.into_result(if is_healthy { ExitCode::SUCCESS } else { DIFFERS.into() })
    }

    fn report(&self, round: &Round, output: &Output) -> String {
        if self.output != "json" {
            return status::text(round.statuses, round.removed);
        }
        let report = status::as_json(round.statuses, round.removed, round.unseen);
        let report = apps::with_messages(report, round.errors, &output.console.warnings());
        if self.watch { format!("{report}\n") } else { format!("{report:#}\n") }
    }

    /// Finds the objects to report on. One of an app that has gone stays in the list, and is reported as missing.
    async fn find_objects(&self, watching: &mut Watching) -> Result<()> {
        let Watching { observer, resolved, objects, unseen } = watching;
        let app = observer.planner.destination.app.as_ref();
        let Some(app) = app.filter(|_| self.subject.names_an_app()) else {
            *objects = observe::status::objects_of_config(observer, resolved).await?;
            return Ok(());
        };
        let (found, gaps) = observe::status::objects_of_app(observer, app).await?;
        if let Some(gaps) = &gaps {
            observer.planner.notices.warn(format!("could not look into {gaps}"));
        }
        *unseen = gaps;
        objects.extend(found);
        objects.sort_by(|a, b| a.object_ref.cmp(&b.object_ref));
        objects.dedup_by(|a, b| a.object_ref == b.object_ref);
        if objects.is_empty() && !self.watch {
            let error = Diagnostic::new(observe::unknown_app_message(app, None, unseen.is_some()));
            return Err(error.hint("`kubemeld list` shows the tags").into());
        }
        Ok(())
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
