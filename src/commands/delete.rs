//! `kubemeld delete`

use super::Invocation;
use super::confirmation::Confirmation;
use crate::apply::Pace;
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
    /// In place of a config's objects, those that have this tag in any namespace, by the rules of garbage collection
    #[arg(long, value_name = "TAG", group = "input", conflicts_with_all = OF_A_CONFIG, conflicts_with = "order_by")]
    gc_tag: Option<String>,
    /// With --gc-tag, also delete Namespaces, CRDs, PersistentVolumes and their claims
    #[arg(long)]
    allow_data_loss: bool,
    /// With --gc-tag, delete everywhere; if false, only inside the namespace of -n
    #[arg(long, default_value_t = true)]
    gc_all_namespaces: bool,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
}

impl Delete {
    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let policy = Policy { purpose: Purpose::Delete, validate: false, ..Policy::default() };
        let (confirmation, notices) =
            (self.confirm.then(Confirmation::on_terminal).transpose()?, invocation.console.notices());
        let mut fleet = if self.gc_tag.is_some() {
            self.plan_by_tag(invocation, policy).await?
        } else if !self.gc_all_namespaces {
            return Err(Failure::new("--gc-all-namespaces=false needs --gc-tag"));
        } else {
            invocation
                .render(&self.input, &self.fleet, self.order_by.clone(), policy)?
                .plan_deletion(&notices)
                .await
        };
        if let Some(confirmation) = confirmation {
            confirmation.obtain(invocation, &mut fleet, diff::lines)?;
        }
        let pace = Pace { grace_period: self.grace_period.try_into().ok(), ..self.execution.pace() };
        invocation.carry_out(fleet, &self.execution, pace).await
    }

    async fn plan_by_tag(&self, invocation: &Invocation, policy: Policy) -> Result<Fleet<Plan>> {
        let (all_namespaces, notices) = (self.gc_all_namespaces, invocation.console.notices());
        let mut selection = self.input.without_inputs(invocation.jsonnet_options()?)?.selection;
        selection.is_shared = true;
        let policy = Policy {
            tag: self.gc_tag.clone(),
            collection: Some(Collection { all_namespaces, allow_empty: true, ..Collection::default() }),
            allow_data_loss: self.allow_data_loss,
            selection: selection.clone(),
            ..policy
        };
        let fleet = Fleet::of_one(invocation.connect(policy)?, None, Vec::new())
            .plan(Detail::ForWriting, &notices)
            .await;
        for (_, plan) in &fleet.members {
            selection.check_matches(true, &notices)?;
            let named = invocation.flags.connection.options().namespace;
            let mut namespaces = plan.deletions.iter().map(|deletion| deletion.target.namespace.as_str());
            if named.is_some_and(|named| namespaces.any(|other| !["", &named].contains(&other))) {
                notices.warn("the tag's objects outside the namespace of -n go too; --gc-all-namespaces=false spares them");
            }
        }
        Ok(fleet)
    }
}
