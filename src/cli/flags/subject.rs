//! The flags that say which objects or apps `status` and `history` are about.

use std::sync::Arc;

use super::fleet::FleetFlags;
use super::input::{CONFIG_FLAGS, InputFlags, as_app_name};
use crate::base::diagnostic::{Errors, Result};
use crate::base::notice::EnvironmentId;
use crate::external::sops;
use crate::object::Rendered;
use crate::plan::{PlanOptions, Purpose};
use crate::run::select::OnRemoved;
use crate::run::{self, Context, ResolvedConfig, Run};

#[derive(clap::Args)]
#[command(mut_arg("name", as_app_name))]
pub struct SubjectFlags {
    /// In place of a config, the app that has this tag, in any namespace
    #[arg(long, value_name = "TAG", group = "input", conflicts_with_all = CONFIG_FLAGS, conflicts_with = "target")]
    gc_tag: Option<String>,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
}

impl SubjectFlags {
    /// Whether the flags name a deployed app, and no config.
    pub fn names_an_app(&self) -> bool {
        self.input.named_app(self.gc_tag.is_some()).is_some()
    }

    /// Runs the pipeline up to `resolve`. A named app has no object yet.
    /// It also gives the environments that have been removed and are still deployed, if `on_removed` asks for them.
    pub async fn resolve(
        &self,
        context: &Context,
        on_removed: OnRemoved,
    ) -> Result<(Run<ResolvedConfig>, Vec<Arc<EnvironmentId>>)> {
        let options = Arc::new(PlanOptions {
            purpose: Purpose::Status,
            selection: self.input.selection()?,
            validate: false,
            gc_tag: self.gc_tag.clone(),
            ..PlanOptions::default()
        });
        if let Some(app) = self.input.named_app(self.gc_tag.is_some()) {
            if !options.selection.is_everything() {
                return Err(Errors::new("--target needs a file or a folder"));
            }
            return Ok((run::resolve_app(context, &app, &options).await, Vec::new()));
        }
        let inputs = self.fleet.inputs_with_removed(context, &self.input, None, on_removed)?;
        let selected = run::select(context, &inputs)?;
        let mut rendered = run::render(context, selected, &options).await?;
        for (_, config) in &mut rendered.items {
            remove_ciphertext(&mut config.objects);
        }
        let connected = run::connect(context, rendered, &options).await;
        let mut resolved = run::resolve(context, connected, &options).await;
        let removed = run::removed::report(context, &mut resolved, &options).await;
        Ok((resolved, removed))
    }
}

/// Removes the values that are still encrypted. Nothing is written, so such a value is no error: it is only not known.
fn remove_ciphertext(objects: &mut [Rendered]) {
    for Rendered { object, .. } in objects {
        for field in sops::encrypted_fields(object) {
            if let Some(value) = field.lookup_mut(object) {
                value.take();
            }
        }
    }
}
