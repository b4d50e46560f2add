//! `kubemeld delete`

use super::Invocation;
use super::confirmation::Confirmation;
use crate::apply::ApplyOptions;
use crate::base::diagnostic::{Failure, Result};
use crate::cli::execution::ExecutionFlags;
use crate::cli::fleet::FleetFlags;
use crate::cli::input::{InputFlags, OF_A_CONFIG};
use crate::fleet::Fleet;
use crate::plan::{Collection, Detail, Plan, Policy, Purpose};
use crate::report::diff;

#[derive(clap::Args)]
pub struct Delete {
    /// The seconds that pods get to end; if negative, their own setting
    #[arg(long, value_name = "SECONDS", default_value_t = -1, allow_negative_numbers = true)]
    grace_period: i64,
    /// With --each, delete in groups, by the sorted values of this label, the last first
    #[arg(long, value_name = "LABEL")]
    order_by: Option<String>,
    /// Show what is to go, and ask before deleting; needs a terminal
    #[arg(long)]
    confirm: bool,
    /// In place of a config's objects, those that have this tag; -n limits it to a namespace
    #[arg(long, value_name = "TAG", group = "input", conflicts_with_all = OF_A_CONFIG, conflicts_with = "order_by")]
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
    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let policy = Policy {
            purpose: Purpose::Delete,
            validate: false,
            allow_data_loss: self.allow_data_loss,
            take_tag: self.take_tag,
            adopt: self.adopt.clone(),
            ..Policy::default()
        };
        let namespace = invocation.flags.connection.options().namespace;
        if self.gc_tag.is_some() && invocation.flags.connection.has_empty_namespace() {
            return Err(Failure::new(
                "-n is empty; name a namespace, or leave the flag out to delete in all",
            ));
        }
        let (confirmation, notices) =
            (self.confirm.then(Confirmation::on_terminal).transpose()?, invocation.console.notices());
        let mut fleet = if self.gc_tag.is_some() {
            self.plan_by_tag(invocation, policy, self.gc_all_namespaces.unwrap_or(namespace.is_none()))
                .await?
        } else if self.gc_all_namespaces == Some(false) {
            return Err(Failure::new("--gc-all-namespaces=false needs --gc-tag"));
        } else {
            invocation
                .render(&self.input, &self.fleet, self.order_by.clone(), policy)?
                .plan_deletion(namespace.as_deref(), &notices)
                .await
        };
        if let Some(confirmation) = confirmation {
            confirmation.obtain(invocation, &mut fleet, diff::lines)?;
        }
        let pace = ApplyOptions { grace_period: self.grace_period.try_into().ok(), ..self.execution.pace() };
        invocation.carry_out(fleet, &self.execution, pace).await
    }

    async fn plan_by_tag(
        &self,
        invocation: &Invocation,
        policy: Policy,
        all_namespaces: bool,
    ) -> Result<Fleet<Plan>> {
        let notices = invocation.console.notices();
        let mut selection = self.input.without_inputs(invocation.jsonnet_options()?)?.selection;
        selection.is_shared = true;
        let policy = Policy {
            tag: self.gc_tag.clone(),
            collection: Some(Collection { all_namespaces, allow_empty: true, ..Collection::default() }),
            selection: selection.clone(),
            ..policy
        };
        let fleet = Fleet::of_one(invocation.connect(policy)?, None, Vec::new())
            .plan(Detail::ForWriting, &notices)
            .await;
        if fleet.faults.failure.is_empty() {
            selection.check_matches(true, &notices)?;
        }
        Ok(fleet)
    }
}
