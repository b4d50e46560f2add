//! `kubemeld delete`

use std::sync::Arc;

use super::flags::connection::ConnectionFlags;
use super::flags::execution::{ExecutionFlags, ReviewFlags};
use super::flags::fleet::FleetFlags;
use super::flags::input::{CONFIG_FLAGS, InputFlags, as_app_name};
use super::output::Output;
use super::reporter::WriteReporter;
use crate::base::diagnostic::{Errors, Result};
use crate::plan::{GcOptions, PlanOptions, Purpose};
use crate::run::{self, Context};

#[derive(clap::Args)]
#[command(mut_arg("name", as_app_name))]
pub struct Delete {
    /// The seconds that pods get to end; if negative, their own setting
    #[arg(long, value_name = "SECONDS", default_value_t = -1, allow_negative_numbers = true)]
    grace_period: i64,
    /// With --each, delete in groups, by the sorted values of this label, the last first
    #[arg(long, value_name = "LABEL")]
    order_by: Option<String>,
    #[command(flatten)]
    pub review: ReviewFlags,
    /// In place of a config's objects, those that have this tag; -n limits it to a namespace
    #[arg(long, value_name = "TAG", group = "input", conflicts_with_all = CONFIG_FLAGS, conflicts_with = "order_by")]
    gc_tag: Option<String>,
    /// Also delete Namespaces, CRDs, volumes, claims and their owners
    #[arg(long)]
    allow_data_loss: bool,
    /// Also delete what a newer commit than the checkout's has deployed
    #[arg(long)]
    allow_older: bool,
    /// Also delete objects that have another app's tag or Tanka label
    #[arg(long)]
    take_tag: bool,
    /// With `helm`, also delete objects of a Helm release
    #[arg(long, value_name = "MANAGER", value_delimiter = ',')]
    adopt: Vec<String>,
    /// With --gc-tag or with --name alone, whether to delete everywhere or only inside the run's namespace; by default everywhere unless -n is given
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    gc_all_namespaces: Option<bool>,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    pub execution: ExecutionFlags,
}

impl Delete {
    pub async fn run(&self, context: &Context, connection: &ConnectionFlags, output: &Output) -> Result<()> {
        let named_app = self.input.named_app(self.gc_tag.is_some());
        if named_app.is_some() && connection.has_empty_namespace() {
            return Err(Errors::new("-n is empty; name a namespace, or leave the flag out to delete in all"));
        }
        if named_app.is_none() && self.gc_all_namespaces == Some(false) {
            return Err(Errors::new("--gc-all-namespaces=false needs --gc-tag or --name, in place of files"));
        }
        let reporter = WriteReporter::new(output, &self.review, &self.execution, self.fleet.each)?;
        let options = PlanOptions {
            purpose: Purpose::Delete,
            selection: self.input.selection()?,
            validate: false,
            allow_data_loss: self.allow_data_loss,
            allow_older: self.allow_older,
            take_tag: self.take_tag,
            adopt: self.adopt.clone(),
            ..PlanOptions::default()
        };
        let mut rollout = self.execution.rollout();
        rollout.apply.grace_period = self.grace_period.try_into().ok();

        if let Some(app) = named_app {
            let options = self.options_for_an_app(context, options);
            let resolved = run::resolve_app(context, &app, &options).await;
            let planned = run::plan(context, resolved, &options).await;
            if planned.errors.is_empty() {
                options.selection.check_matches(true, &context.notices)?;
            }
            return run::apply(context, planned, &options, rollout, &reporter).await;
        }
        let inputs = self.fleet.inputs(context, &self.input, self.order_by.clone())?;
        run::deploy(context, &inputs, &Arc::new(options), rollout, &reporter).await
    }

    /// The options with which every object of an app is garbage, since the run has no config.
    fn options_for_an_app(&self, context: &Context, options: PlanOptions) -> Arc<PlanOptions> {
        let all_namespaces = self.gc_all_namespaces.unwrap_or(context.namespace_flag().is_none());
        let gc = GcOptions { all_namespaces, allow_empty: true, ..GcOptions::default() };
        Arc::new(PlanOptions { gc_tag: self.gc_tag.clone(), gc: Some(gc), ..options })
    }
}
