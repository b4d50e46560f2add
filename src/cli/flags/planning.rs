//! The flags that shape a plan, which `diff` and `update` share.

use super::input::InputFlags;
use crate::base::diagnostic::Result;
use crate::plan::{GcOptions, PlanOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Plan")]
pub struct PlanFlags {
    /// Create objects that do not exist
    #[arg(long, default_value_t = true)]
    create: bool,
    /// Check the config against the server's schema, and have the server reject unknown fields
    #[arg(long, default_value_t = true)]
    validate: bool,
    /// Skip objects of kinds that the server lacks, with a warning
    #[arg(long)]
    ignore_unknown: bool,
    /// Delete and recreate an object whose change the server rejects as immutable
    #[arg(long)]
    force: bool,
    /// Let the run delete Namespaces, CRDs, volumes, claims and their owners, and drop fields that custom resources use
    #[arg(long)]
    allow_data_loss: bool,
    /// Go back: undo what a newer commit has deployed
    #[arg(long)]
    allow_older: bool,
    /// Count this field manager's fields as kubemeld's, so that those which the config lacks are removed; `helm` takes over a release; repeatable
    #[arg(long, value_name = "MANAGER", value_delimiter = ',')]
    adopt: Vec<String>,
    /// Take over objects that have another app's tag or Tanka label, and collect garbage that has this tag from another origin or namespace
    #[arg(long)]
    take_tag: bool,
    /// Refuse, before any write, a plan that deletes more objects than this
    #[arg(long, value_name = "N")]
    max_deletions: Option<usize>,
    /// Tag every object, and delete the tagged ones that have left the config
    #[arg(long, value_name = "TAG")]
    gc_tag: Option<String>,
    /// Annotate each object that is written with its origin: the repository, entry point, namespace and commit; if false, a write removes the annotation
    #[arg(long, default_value_t = true)]
    origin: bool,
}

impl PlanFlags {
    pub fn options(&self, input: &InputFlags) -> Result<PlanOptions> {
        Ok(PlanOptions {
            selection: input.selection()?,
            create: self.create,
            validate: self.validate,
            ignore_unknown: self.ignore_unknown,
            force: self.force,
            allow_data_loss: self.allow_data_loss,
            allow_older: self.allow_older,
            adopt: self.adopt.clone(),
            take_tag: self.take_tag,
            notes_origin: self.origin,
            max_deletions: self.max_deletions,
            gc_tag: self.gc_tag.clone().filter(|tag| !tag.is_empty()),
            ..PlanOptions::default()
        })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Garbage collection")]
pub struct GcFlags {
    /// Tag the objects, but collect no garbage
    #[arg(long)]
    skip_gc: bool,
    /// Delete the objects that have left a Tanka environment; with -n, only in that namespace
    #[arg(long, conflicts_with = "skip_gc")]
    pub prune: bool,
    /// With --each, also delete each environment that has been removed from the repository and is still deployed
    #[arg(long, conflicts_with = "skip_gc")]
    pub retire: bool,
    /// Also collect garbage by the tags that the config's own objects carry
    #[arg(long)]
    gc_tags_from_input: bool,
    /// Collect garbage in all namespaces; if false, only inside the namespace of -n
    #[arg(long, default_value_t = true)]
    gc_all_namespaces: bool,
    /// Collect garbage even if the config, or one of its inputs, has no objects
    #[arg(long)]
    allow_empty: bool,
}

impl GcFlags {
    /// The options of garbage collection, or `None` if `--skip-gc` turns it off.
    pub fn options(&self) -> Option<GcOptions> {
        if self.skip_gc {
            return None;
        }
        Some(GcOptions {
            tags_from_input: self.gc_tags_from_input,
            prunes: self.prune,
            all_namespaces: self.gc_all_namespaces,
            allow_empty: self.allow_empty,
        })
    }
}
