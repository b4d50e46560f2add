//! The flags that describe a new environment, which `init` and `env add` share. `--namespace` and `--server` are global ones.

use std::path::{Path, PathBuf};

use crate::base::diagnostic::{Diagnostic, Errors, Result, did_you_mean};
use crate::base::files;
use crate::cluster::{self, ConnectionOptions};
use crate::external::vendor::ProjectChanges;
use crate::render::tanka::{ENTRY, SPEC, Skeleton};
use crate::validation::syntax::DNS_LABEL;

#[derive(clap::Args)]
#[command(next_help_heading = "Environment")]
pub struct NewEnvironmentFlags {
    /// Deploy it to the server of this kubeconfig context, by that server's address
    #[arg(long, value_name = "NAME")]
    server_from_context: Option<String>,
    /// Deploy it through the first kubeconfig context that matches; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    context_name: Vec<String>,
    /// Label its objects, so that --prune can find them
    #[arg(long, default_value_t = true)]
    inject_labels: bool,
    /// Describe it in main.jsonnet, and write no spec.json
    #[arg(short, long)]
    inline: bool,
}

impl NewEnvironmentFlags {
    /// Adds to `changes` the files of an environment in `folder`, in the project at `root`. It fails if one exists.
    pub fn add_files(
        &self,
        folder: &Path,
        root: &Path,
        connection: &ConnectionOptions,
        changes: &mut ProjectChanges,
    ) -> Result<()> {
        // A `spec.json` would turn an inline environment into a static one.
        require_new(&[folder.join(ENTRY), folder.join(SPEC)])?;
        let skeleton = self.skeleton(files::relative(folder, root).display().to_string(), connection)?;
        for (name, text) in skeleton.files() {
            changes.replace_file(folder.join(name), text);
        }
        if skeleton.server.is_none() && skeleton.context_names.is_empty() {
            let file = files::shown(&folder.join(if self.inline { ENTRY } else { SPEC }));
            changes
                .advice
                .push(format!("Before you deploy, set spec.contextNames or spec.apiServer in {file}"));
        }
        Ok(())
    }

    fn skeleton(&self, name: String, connection: &ConnectionOptions) -> Result<Skeleton> {
        let context_names = Vec::from_iter(self.context_name.iter().chain(&connection.context).cloned());
        let ways =
            [connection.server.is_some(), self.server_from_context.is_some(), !context_names.is_empty()];
        if ways.iter().filter(|is_given| **is_given).count() > 1 {
            return Err(Errors::new(
                "name the cluster in one way: --server, --server-from-context or --context-name",
            ));
        }
        let server = match &self.server_from_context {
            Some(context) => Some(server_of(context, connection)?),
            None => connection.server.clone(),
        };
        let namespace = connection.namespace.clone().unwrap_or("default".into());
        if !(DNS_LABEL.accepts)(&namespace) {
            return Err(Errors::new(format!(
                "--namespace {namespace}: use up to 63 small letters, digits and `-`"
            )));
        }
        Ok(Skeleton {
            name,
            id: format!("{:08x}", fastrand::u32(..)),
            namespace,
            server,
            context_names,
            injects_labels: self.inject_labels,
            is_inline: self.inline,
        })
    }
}

/// The address that the kubeconfig has for `context`.
fn server_of(context: &str, connection: &ConnectionOptions) -> Result<String> {
    let all = cluster::contexts(connection)?;
    match all.iter().find(|known| known.name == context) {
        Some(found) if !found.server.is_empty() => Ok(found.server.clone()),
        Some(_) => Err(Errors::new(format!("the context `{context}` has no server"))),
        None => {
            let hint = did_you_mean(context, all.iter().map(|known| known.name.as_str()));
            Err(Diagnostic::new(format!("the kubeconfig has no context `{context}`")).maybe_hint(hint).into())
        }
    }
}

/// Fails for each of `paths` that exists.
pub fn require_new(paths: &[PathBuf]) -> Result<()> {
    let existing = paths.iter().filter(|path| path.symlink_metadata().is_ok());
    let errors = existing.map(|path| {
        Diagnostic::new(format!("{} exists already, so nothing was written", files::shown(path)))
    });
    Errors(errors.collect()).into_result(())
}
