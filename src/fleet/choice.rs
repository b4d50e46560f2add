//! Which environments a run is about.

use super::revision::Revision;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::format::selector::Selector;
use crate::jsonnet::Programs;
use crate::render::{Broken, Environment, Sources};

#[derive(Default)]
pub struct Choice {
    pub selector: Selector,
    /// The whole name.
    pub name: Option<String>,
    /// A git revision.
    pub changed_since: Option<String>,
    /// Whether a folder of manifests takes in its subfolders.
    pub recursive: bool,
    /// Whether it is no error if there is none.
    pub may_be_empty: bool,
}

impl Choice {
    pub fn has(&self, environment: &Environment) -> bool {
        self.selector.matches(environment.labels())
            && self.name.as_ref().is_none_or(|name| *name == environment.name)
    }

    /// Those in `arguments`, and the files that cannot tell theirs. `shared` has all but the inputs.
    pub fn environments(
        &self,
        arguments: &[String],
        mut shared: Sources,
    ) -> Result<(Vec<Environment>, Vec<Broken>)> {
        shared.jsonnet.programs = Some(Programs::default());
        shared.selection.is_shared = true;
        let candidates = shared.search(arguments, self.recursive)?;
        if let Some(revision) = &self.changed_since {
            return Revision::open(revision, arguments, &shared)?.affected(candidates, self);
        }
        let (mut found, broken) = shared.list_environments(&candidates)?;
        let count = found.len();
        found.retain(|environment| self.has(environment));
        if found.is_empty() && broken.is_empty() && !self.may_be_empty {
            let error = match count {
                0 => Diagnostic::new(format!("there is no environment in {}", arguments.join(", ")))
                    .hint("one needs a spec.json, an inline Environment or a field `kubemeld::`; a file that you name needs none"),
                _ => Diagnostic::new(format!("none of the {count} environments is selected")).hint("`env list -o json` shows their names and labels"),
            };
            return Err(error.into());
        }
        Ok((found, broken))
    }
}
