//! The flags that shape a plan, which `diff` and `update` share.

use crate::deploy::Policy;

#[derive(clap::Args)]
#[command(next_help_heading = "Plan")]
pub struct PlanFlags {
    /// Create objects that do not exist
    #[arg(long, default_value_t = true)]
    create: bool,
    /// Check the config against the server's schema, and have the server refuse unknown fields
    #[arg(long, default_value_t = true)]
    validate: bool,
    /// Skip objects of kinds that the server lacks, with a warning
    #[arg(long)]
    ignore_unknown: bool,
}

impl PlanFlags {
    pub fn policy(&self) -> Policy {
        Policy { create: self.create, validate: self.validate, ignore_unknown: self.ignore_unknown }
    }
}
