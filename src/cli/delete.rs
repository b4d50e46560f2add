//! `kubemeld delete`

use std::sync::Arc;

use super::flags::connection::ConnectionFlags;
use super::flags::execution::{ExecutionFlags, ReviewFlags};
use super::flags::fleet::FleetFlags;
use super::flags::input::{CONFIG_FLAGS, InputFlags};
use super::output::Output;
use super::reporter::WriteReporter;
use crate::base::diagnostic::{Errors, Result};
use crate::plan::{GcOptions, PlanOptions, Purpose};
use crate::render::settings::Settings;
use crate::run::{self, Context, Planned, RenderedConfig, Run};

#[derive(clap::Args)]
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
    /// Also delete objects that have another app's tag or Tanka label
    #[arg(long)]
    take_tag: bool,
    /// With `helm`, also delete objects of a Helm release
    #[arg(long, value_name = "MANAGER", value_delimiter = ',')]
    adopt: Vec<String>,
    /// With --gc-tag, whether to delete everywhere or only inside the run's namespace; by default everywhere unless -n is given
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    gc_all_namespaces: Option<bool>,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
}

impl Delete {
    pub async fn run(&self, context: &Context, connection: &ConnectionFlags, output: &Output) -> Result<()> {
        if self.gc_tag.is_some() && connection.has_empty_namespace() {
            return Err(Errors::new("-n is empty; name a namespace, or leave the flag out to delete in all"));
        }
        if self.gc_tag.is_none() && self.gc_all_namespaces == Some(false) {
            return Err(Errors::new("--gc-all-namespaces=false needs --gc-tag"));
        }
        let reporter = WriteReporter::new(output, &self.review, &self.execution, self.fleet.each)?;
        let options = PlanOptions {
            purpose: Purpose::Delete,
            selection: self.input.selection()?,
            validate: false,
            allow_data_loss: self.allow_data_loss,
            take_tag: self.take_tag,
            adopt: self.adopt.clone(),
            ..PlanOptions::default()
        };
        let mut rollout = self.execution.rollout();
        rollout.apply.grace_period = self.grace_period.try_into().ok();

        if self.gc_tag.is_some() {
            let planned = self.plan_by_tag(context, options).await?;
            return run::apply(context, planned, rollout, &reporter).await;
        }
        let inputs = self.fleet.inputs(context, &self.input, self.order_by.clone())?;
        run::deploy(context, &inputs, &Arc::new(options), rollout, &reporter).await
    }

    /// Plans an empty config with the tag, so that every object which has the tag is garbage.
    async fn plan_by_tag(&self, context: &Context, options: PlanOptions) -> Result<Run<Planned>> {
        let all_namespaces = self.gc_all_namespaces.unwrap_or(context.namespace_flag().is_none());
        let gc = GcOptions { all_namespaces, allow_empty: true, ..GcOptions::default() };
        let options = Arc::new(PlanOptions { gc_tag: self.gc_tag.clone(), gc: Some(gc), ..options });

        let empty = RenderedConfig::run_without_inputs(context, Settings::default());
        let connected = run::connect(context, empty, &options).await;
        let resolved = run::resolve(context, connected, &options).await;
        let planned = run::plan(context, resolved, &options).await;
        if planned.errors.is_empty() {
            options.selection.check_matches(true, &context.notices)?;
        }
        Ok(planned)
    }
}
