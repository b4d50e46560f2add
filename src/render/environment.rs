//! A config with its name, its labels and its place: Tanka's, or any entry point.

use std::sync::Arc;

use serde_json::{Value, json};

use super::search::Candidate;
use super::settings::Settings;
use super::tanka::{ENTRY, Folder, TankaEnvironment};
use super::{Cache, Input, Rendering, Sources};
use crate::base::diagnostic::{Failure, Result};
use crate::base::notice::Scope;
use crate::format::selector::Labels;
use crate::jsonnet::{Declaration, Place, guard};

#[derive(Clone)]
pub struct Environment {
    pub name: String,
    /// What messages call it: its name, and its file if another has that name.
    title: String,
    /// As far as they are known before it is rendered.
    pub settings: Settings,
    pub sources: Sources,
    /// The candidate that it came from.
    pub source: String,
    /// The server whose capabilities its charts are given.
    pub server_of_charts: Option<String>,
}

/// An environment, or a file of them, that has failed.
pub struct Broken {
    pub scope: Arc<Scope>,
    pub failure: Failure,
}

impl Broken {
    pub fn new(scope: Arc<Scope>, failure: Failure) -> Self {
        Self { failure: failure.within(Some(&scope)), scope }
    }

    pub(super) fn of_candidate(candidate: &Candidate, failure: Failure) -> Self {
        Self::new(Scope { environment: candidate.name.clone(), server: None }.into(), failure)
    }
}

impl Environment {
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

    pub fn scope(&self) -> Scope {
        Scope { environment: self.title.clone(), server: self.server().map(String::from) }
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
    pub fn list_environments(&self, candidates: &[Candidate]) -> Result<(Vec<Environment>, Vec<Broken>)> {
        let (mut found, mut broken, mut plain) = (Vec::new(), Vec::new(), Vec::new());
        let mut fail = |candidate: &Candidate, failure| broken.push(Broken::of_candidate(candidate, failure));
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
                    found.extend(Failure::gather(
                        all.iter().map(|one| self.environment(candidate, vec![one.input()], &[])),
                    )?);
                }
                Err(failure) if candidate.is_static() => fail(candidate, failure),
                listed => plain.push((name, (candidate, listed.err()))),
            }
        }
        let declared = guard::each(&plain, |cache: &mut Cache, (candidate, _)| {
            Ok(Failure::gather(candidate.inputs.iter().map(|(_, input)| self.declared(cache, input)))?
                .concat())
        })?;
        let mut passed_over = Vec::new();
        for ((_, (candidate, unlistable)), declared) in plain.into_iter().zip(declared) {
            let is_ours = declared.as_ref().is_ok_and(|declared| !declared.is_empty());
            // A config of ours need not work by Tanka's rules.
            if let Some(failure) = unlistable.filter(|_| !is_ours) {
                fail(candidate, failure);
                continue;
            }
            match declared {
                Ok(_) if !is_ours && !candidate.is_named => passed_over.push(candidate),
                Ok(declared) => match self.environment(candidate, candidate.inputs.clone(), &declared) {
                    Ok(environment) => found.push(environment),
                    Err(failure) => fail(candidate, failure),
                },
                Err(failure) if candidate.is_named || self.may_declare(candidate) => fail(candidate, failure),
                Err(_) => passed_over.push(candidate),
            }
        }
        self.look_closer(&passed_over, &mut found, &mut broken)?;
        found.sort_by(|a, b| a.name.cmp(&b.name));
        for namesakes in found.chunk_by_mut(|a, b| a.name == b.name).filter(|namesakes| namesakes.len() > 1) {
            for environment in namesakes {
                environment.title = format!("{} ({})", environment.name, environment.source);
            }
        }
        Ok((found, broken))
    }

    /// For a file that cannot be listed by Tanka's rules: whether it has Tanka's name, a spec or inline environments.
    fn is_meant_for_tanka(&self, cache: &mut Cache, folder: &Folder) -> bool {
        if folder.entry.ends_with(ENTRY) || folder.is_static() {
            return true;
        }
        let entry = Place::file(&folder.entry);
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
        let name = settings.name.clone().unwrap_or_else(|| candidate.name.clone());
        Ok(Environment {
            title: name.clone(),
            name,
            settings,
            sources,
            source: candidate.name.clone(),
            server_of_charts: None,
        })
    }

    /// The field `kubemeld` at the top of an input's value, if it has one.
    pub(super) fn declared(&self, cache: &mut Cache, input: &Input) -> Result<Vec<Declaration>> {
        let options = self.clone_silently().options_for(input);
        let Some(entry) = input.program(&options.fetcher)? else { return Ok(Vec::new()) };
        cache.evaluator(&options).settings(&entry, &self.transforms(input, &self.overlay_data(&options)?))
    }

    /// Renders many configs side by side, with the libraries that they share evaluated once for each thread.
    /// `then` takes each one's position, objects and settings on that thread, so that not all need be held at once.
    pub fn render_each<T: Send>(
        configs: &[&Self],
        then: impl Fn(usize, Rendering, Settings) -> Result<T> + Sync,
    ) -> Result<Vec<Result<T>>> {
        let name = |sources: &Self| sources.inputs.first().map(|(name, _)| name.clone()).unwrap_or_default();
        let numbered = Vec::from_iter(
            configs.iter().enumerate().map(|(position, sources)| (name(sources), (position, *sources))),
        );
        guard::each(&numbered, |cache: &mut Cache, (position, sources)| {
            let (mut settings, mut evaluated) = (Settings::of(sources)?, Vec::new());
            for (name, input) in &sources.inputs {
                let mut declared = Vec::new();
                evaluated.push(sources.evaluate_one(cache, name, input, &mut |found| declared = found)?);
                settings.add(name, &declared)?;
            }
            then(*position, sources.filtered(sources.assemble(evaluated)?)?, settings)
        })
    }
}
