//! A config with its name, its labels and its place: Tanka's, or any entry point.

use std::sync::Arc;

use serde_json::{Value, json};

use super::search::Candidate;
use super::settings::Settings;
use super::tanka::{ENTRY, Folder, TankaEnvironment};
use super::{Cache, Input, Sources};
use crate::base::diagnostic::{Errors, Result};
use crate::base::notice::{EnvironmentId, Notices};
use crate::format::selector::Labels;
use crate::jsonnet::{self, Declaration, ImportSource, guard};

/// One config, and what is known of it. A config that runs alone is an environment with no name.
#[derive(Clone)]
pub struct Environment {
    /// Its place among the environments of its run, which it keeps when others drop out.
    pub position: usize,
    /// It is empty for a config that runs alone.
    pub name: String,
    /// What messages call it. `None` for a config that runs alone, whose messages have no prefix.
    pub id: Option<Arc<EnvironmentId>>,
    /// Before it is rendered, only those that could be told without that.
    pub settings: Settings,
    pub sources: Sources,
    /// The file or folder that it was found in.
    pub source: String,
    /// Where its notices go before they are marked with its name.
    unmarked_notices: Notices,
}

/// A file that cannot tell its environments.
pub struct ListError {
    pub environment: Arc<EnvironmentId>,
    pub errors: Errors,
}

impl ListError {
    pub fn of_file(name: &str, errors: Errors) -> Self {
        let environment = Arc::new(EnvironmentId { name: name.into(), server: None });
        Self { errors: errors.within(Some(&environment)), environment }
    }
}

impl Environment {
    /// A config that runs alone.
    pub fn unnamed(sources: Sources) -> Result<Self> {
        Ok(Self::new(Settings::of(&sources)?, sources))
    }

    /// An environment whose objects are not rendered: they come from a saved plan, or from the cluster.
    pub fn without_inputs(settings: Settings, notices: Notices) -> Self {
        Self::new(settings, Sources::new(Vec::new(), jsonnet::Options { notices, ..Default::default() }))
    }

    fn new(settings: Settings, sources: Sources) -> Self {
        let unmarked_notices = sources.jsonnet.notices.clone();
        Self {
            position: 0,
            name: String::new(),
            id: None,
            settings,
            sources,
            source: String::new(),
            unmarked_notices,
        }
    }

    /// An environment that has been found in `source`. It has the name that its settings give, or else that of `source`.
    fn named(settings: Settings, sources: Sources, source: &str) -> Self {
        let name = settings.name.clone().unwrap_or_else(|| source.into());
        let mut environment =
            Self { name: name.clone(), source: source.into(), ..Self::new(settings, sources) };
        environment.set_title(name);
        environment
    }

    /// Its name, with its file if another environment has the same name.
    pub fn title(&self) -> &str {
        self.id.as_ref().map_or("", |id| &id.name)
    }

    fn set_title(&mut self, title: String) {
        self.id = Some(EnvironmentId { name: title, server: self.server().map(String::from) }.into());
    }

    pub fn notices(&self) -> &Notices {
        &self.sources.jsonnet.notices
    }

    /// From now on, whatever is said of it is marked with its name, if it has one.
    pub fn mark_notices(&mut self) {
        if let Some(id) = &self.id {
            self.sources.jsonnet.notices = self.unmarked_notices.within(id);
        }
    }

    /// From now on, messages name `server`, in place of the server that the config writes.
    pub fn set_server(&mut self, server: &str) {
        if let Some(id) = &mut self.id {
            Arc::make_mut(id).server = Some(server.into());
            self.mark_notices();
        }
    }

    /// For an inline Tanka environment, the others that its file holds.
    pub fn others_of_its_file(&self) -> Vec<Self> {
        let mut others = Vec::new();
        for other in self.tanka().map(|tanka| tanka.others_in_file()).unwrap_or_default() {
            let (source, input) = other.input();
            let sources = Sources { inputs: vec![(source.clone(), input)], ..self.sources.clone() };
            if let Ok(settings) = Settings::of(&sources) {
                others.push(Self::named(settings, sources, &source));
            }
        }
        others
    }

    pub fn labels(&self) -> &Labels {
        &self.settings.labels
    }

    pub fn tanka(&self) -> Option<&Arc<TankaEnvironment>> {
        self.settings.tanka.as_ref()
    }

    /// Whether `--name` may call it so, where it has been chosen by its path.
    pub fn answers_to(&self, name: &str) -> bool {
        self.tanka().map_or(self.name == name, |tanka| tanka.answers_to(name))
    }

    pub fn server(&self) -> Option<&str> {
        self.settings.written_server()
    }

    /// Its cluster and namespace, as they are written.
    pub fn whereabouts(&self) -> String {
        let namespace = self.settings.namespace.iter().map(|name| format!("namespace {name}"));
        [self.settings.cluster(), namespace.collect()].concat().join(", ")
    }

    /// Tanka's Environment object, or the nearest thing to one.
    pub fn object(&self) -> Value {
        if let Some(tanka) = self.tanka() {
            return tanka.spec.object.clone();
        }
        let Settings { server, context, namespace, labels, .. } = &self.settings;
        let spec = [
            ("apiServer", json!(server)),
            ("contextNames", json!(context.as_ref().map(|name| [name]))),
            ("namespace", json!(namespace)),
        ];
        json!({
            "apiVersion": "tanka.dev/v1alpha1",
            "kind": "Environment",
            "metadata": {"name": self.name, "namespace": self.source, "labels": labels},
            "spec": spec.into_iter().filter(|(_, value)| !value.is_null()).collect::<Value>(),
        })
    }
}

impl Sources {
    /// The environments that `candidates` hold, by name, and the candidates that cannot tell. No object is computed.
    pub fn list_environments(&self, candidates: &[Candidate]) -> Result<(Vec<Environment>, Vec<ListError>)> {
        let (mut found, mut list_errors, mut plain) = (Vec::new(), Vec::new(), Vec::new());
        let mut fail =
            |candidate: &Candidate, errors| list_errors.push(ListError::of_file(&candidate.name, errors));
        // Tanka's first and then the others, since an evaluator cannot serve both.
        let named = Vec::from_iter(candidates.iter().map(|candidate| (candidate.name.clone(), candidate)));
        let listed = guard::each(&named, |cache: &mut Cache, candidate| match &candidate.folder {
            Some(folder) => match self.environments_in(cache, folder) {
                Err(_) if !self.is_meant_for_tanka(cache, folder) => Ok(Vec::new()),
                listed => listed,
            },
            None => Ok(Vec::new()),
        })?;
        for ((name, candidate), listed) in named.into_iter().zip(listed) {
            match listed {
                Ok(all) if !all.is_empty() => {
                    found.extend(Errors::gather(
                        all.iter().map(|one| self.environment(candidate, vec![one.input()], &[])),
                    )?);
                }
                Err(errors) if candidate.is_static() => fail(candidate, errors),
                listed => plain.push((name, (candidate, listed.err()))),
            }
        }
        let declared = guard::each(&plain, |cache: &mut Cache, (candidate, _)| {
            Ok(Errors::gather(candidate.inputs.iter().map(|(_, input)| self.declared(cache, input)))?
                .concat())
        })?;
        let mut passed_over = Vec::new();
        for ((_, (candidate, unlistable)), declared) in plain.into_iter().zip(declared) {
            let is_ours = declared.as_ref().is_ok_and(|declared| !declared.is_empty());
            // A config of ours need not work by Tanka's rules.
            if let Some(errors) = unlistable.filter(|_| !is_ours) {
                fail(candidate, errors);
                continue;
            }
            match declared {
                Ok(_) if !is_ours && !candidate.is_named => passed_over.push(candidate),
                Ok(declared) => match self.environment(candidate, candidate.inputs.clone(), &declared) {
                    Ok(environment) => found.push(environment),
                    Err(errors) => fail(candidate, errors),
                },
                Err(errors) if candidate.is_named || self.may_declare(candidate) => fail(candidate, errors),
                Err(_) => passed_over.push(candidate),
            }
        }
        self.look_closer(&passed_over, &mut found, &mut list_errors)?;
        found.sort_by(|a, b| a.name.cmp(&b.name));
        for namesakes in found.chunk_by_mut(|a, b| a.name == b.name).filter(|namesakes| namesakes.len() > 1) {
            for environment in namesakes {
                environment.set_title(format!("{} ({})", environment.name, environment.source));
            }
        }
        Ok((found, list_errors))
    }

    /// For a file that cannot be listed by Tanka's rules: whether it has Tanka's name, a spec or inline environments.
    fn is_meant_for_tanka(&self, cache: &mut Cache, folder: &Folder) -> bool {
        if folder.entry.ends_with(ENTRY) || folder.is_static() {
            return true;
        }
        let entry = ImportSource::file(&folder.entry);
        let options = self.clone_silently().options_for(&Input::Jsonnet(entry.clone()));
        cache.evaluator(&options).inline_environments(&entry).is_ok_and(|all| !all.is_empty())
    }

    /// For a program that fails: whether it, or anything that it imports, has the word. Where that cannot be told, it may.
    fn may_declare(&self, candidate: &Candidate) -> bool {
        let alone = Self { inputs: candidate.inputs.clone(), ..self.clone_silently() };
        alone
            .dependencies()
            .map_or(true, |found| found.iter().any(|found| found.may_declare || !found.missing.is_empty()))
    }

    pub(super) fn environment(
        &self,
        candidate: &Candidate,
        inputs: Vec<(String, Input)>,
        declared: &[Declaration],
    ) -> Result<Environment> {
        let sources = Self { inputs, passed_over: candidate.passed_over.clone(), ..self.clone() };
        let mut settings = Settings::of(&sources)?;
        settings.add(&candidate.name, declared)?;
        Ok(Environment::named(settings, sources, &candidate.name))
    }

    /// The field `kubemeld` at the top of an input's value, if it has one.
    pub(super) fn declared(&self, cache: &mut Cache, input: &Input) -> Result<Vec<Declaration>> {
        let options = self.clone_silently().options_for(input);
        let Some(entry) = input.program(&options.fetcher)? else { return Ok(Vec::new()) };
        cache.evaluator(&options).settings(&entry, &self.transforms(input, &self.overlay_data(&options)?))
    }
}
