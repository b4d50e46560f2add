//! Configs that are rendered for no cluster.

use std::collections::HashMap;
use std::sync::Arc;

use super::Faults;
use crate::base::diagnostic::{Failure, Result};
use crate::base::notice::{Notices, Scope};
use crate::jsonnet::Declaration;
use crate::object::{Object, Rendered};
use crate::plan::{Policy, collect};
use crate::render::settings::Settings;
use crate::render::{Environment, Rendering, Sources};

pub struct Draft {
    /// Both are `None` for a lone config.
    pub name: Option<String>,
    pub scope: Option<Arc<Scope>>,
    pub sources: Sources,
    pub settings: Settings,
    pub objects: Vec<Rendered>,
    /// Every `kubemeld::` that evaluation came across.
    used_settings: Vec<Declaration>,
    /// The CRDs of all the run's environments that name the same cluster.
    definitions: Vec<Arc<Object>>,
}

impl Draft {
    pub fn of_one(mut sources: Sources) -> Result<Self> {
        let (rendering, settings) =
            sources.or_as_environment(|sources| sources.render_with_settings(Settings::of(sources)?))?;
        Ok(Self::new(sources, rendering, settings))
    }

    /// Those that fail are added to `faults`.
    pub fn of_each(mut environments: Vec<Environment>, faults: &mut Faults) -> Result<Vec<Self>> {
        for environment in &mut environments {
            let notices = environment.sources.jsonnet.notices.within(&environment.scope());
            environment.sources.jsonnet.notices = notices;
        }
        let configs = Vec::from_iter(environments.iter().map(|environment| &environment.sources));
        let rendered = Sources::render_each(&configs, |_, rendering, settings| Ok((rendering, settings)))?;
        let (mut drafts, mut definitions) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (environment, rendered) in environments.into_iter().zip(rendered) {
            let scope = Arc::new(environment.scope());
            match rendered {
                Ok((rendering, settings)) => drafts.push(Self {
                    name: Some(environment.name),
                    scope: Some(scope),
                    ..Self::new(environment.sources, rendering, settings)
                }),
                Err(failure) => faults.add_of(Some(&scope), Some(&environment.sources), failure),
            }
        }
        for draft in &drafts {
            let own = draft.objects.iter().filter(|rendered| rendered.object.is_definition());
            definitions
                .entry(draft.settings.cluster())
                .or_default()
                .extend(own.map(|one| Arc::new(one.object.clone())));
        }
        for draft in &mut drafts {
            draft.definitions.clone_from(&definitions[&draft.settings.cluster()]);
        }
        Ok(drafts)
    }

    fn new(sources: Sources, rendering: Rendering, settings: Settings) -> Self {
        Self {
            name: None,
            scope: None,
            sources,
            settings,
            objects: rendering.objects,
            used_settings: rendering.used_settings,
            definitions: Vec::new(),
        }
    }

    pub fn notices(&self) -> &Notices {
        &self.sources.jsonnet.notices
    }

    /// The flags' policy, joined with the config's settings. `namespace` is that of `-n`.
    pub fn policy(&self, flags: &Policy, namespace: Option<String>) -> Result<Policy> {
        let mut settings = self.settings.clone();
        settings.gc_tag = settings.tag_with(flags.tag.clone())?;
        settings.namespace = settings.namespace_with(namespace)?;
        settings.gc_tag.as_deref().map(collect::check_tag).transpose().map_err(Failure::new)?;
        if !self.sources.jsonnet.is_earlier() {
            settings.require_in_force(&self.used_settings)?;
        }
        Ok(Policy {
            namespace: settings.namespace.unwrap_or("default".into()),
            tag: settings.gc_tag,
            selection: self.sources.selection.clone(),
            earlier_definitions: self.definitions.clone(),
            ..flags.clone()
        })
    }
}
