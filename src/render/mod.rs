//! From input files to objects.

pub mod changes;
mod dependencies;
mod each;
mod environment;
mod filter;
mod inline;
mod input;
mod integers;
mod locate;
pub mod manifests;
mod namespace;

mod opening;
pub mod overlay;
mod pack;
mod passed_over;
pub mod search;
pub mod settings;
pub mod tanka;
mod unseen;

use std::path::Path;
use std::sync::Arc;

pub use each::environments;
pub use environment::{Environment, ListError};
use input::Content;
pub use input::{Data, Input};
pub use opening::Opening;
use overlay::Overlay;
use parking_lot::Mutex;
use serde_json::Value;
use settings::Settings;

use crate::base::diagnostic::{Diagnostic, Errors, Result, SourceRef};
use crate::base::notice::Notices;
use crate::external::External;
use crate::jsonnet::{self, Declaration, Dialect, Evaluator, ImportSource, guard};
use crate::object::{self, Rendered};

/// Everything that decides what is rendered.
#[derive(Clone)]
pub struct Sources {
    pub inputs: Vec<(String, Input)>,
    pub jsonnet: jsonnet::Options,
    /// What each input's value passes through.
    pub overlays: Vec<Overlay>,
    /// Commands that the objects pass through.
    pub filters: Vec<String>,
    /// Whether several Tanka environments may be among the inputs. They can be printed together, though not deployed so.
    pub may_join_environments: bool,
    /// Whether every error is to get its source line, and not only the first few.
    pub locates_all: bool,
    /// The Jsonnet files in the config's folder that are not read.
    pub passed_over: Vec<String>,
}

#[derive(Default)]
pub struct Rendering {
    pub objects: Vec<Rendered>,
    /// A sentence for each reason why objects may be missing: an input that gave none, or Jsonnet that was not read.
    pub omissions: Vec<String>,
    /// The hidden fields `kubemeld` of each input.
    pub declared: Vec<Vec<Declaration>>,
    /// Every `kubemeld::` that evaluation came across.
    pub used_settings: Vec<Declaration>,
}

/// A thread's evaluator, kept from input to input with the imports that they can share.
#[derive(Default)]
struct Cache(Option<Evaluator>);

impl Cache {
    fn evaluator(&mut self, options: &jsonnet::Options) -> &Evaluator {
        let evaluator =
            self.0.take().map_or_else(|| Evaluator::new(options), |earlier| earlier.switched_to(options));
        self.0.insert(evaluator)
    }
}

/// An input's documents, and every `kubemeld::` that its evaluation came across.
type Evaluated = (Vec<Value>, Vec<Declaration>);

impl Sources {
    pub fn new(inputs: Vec<(String, Input)>, jsonnet: jsonnet::Options) -> Self {
        Self {
            inputs,
            jsonnet: jsonnet::Options { seeks_settings: true, ..jsonnet },
            overlays: Vec::new(),
            filters: Vec::new(),
            may_join_environments: false,
            locates_all: false,
            passed_over: Vec::new(),
        }
    }

    /// The same sources, with another memory of downloads and runs of helm.
    pub fn with_external(&self, external: Arc<External>) -> Self {
        let mut sources = self.clone();
        sources.jsonnet.fetcher.external = external;
        sources
    }

    /// The same sources, whose traces and warnings go nowhere.
    pub fn clone_silently(&self) -> Self {
        let mut sources = self.clone();
        sources.jsonnet.notices = Notices::default();
        sources
    }

    /// The config's settings, as far as they can be evaluated. Rendering it will report any fault.
    pub fn settings(&self) -> Settings {
        let sources = self.clone_silently();
        let found = Mutex::new(Settings::of(self).unwrap_or_default());
        let _ = sources.evaluate(|input, declarations| {
            let _ = found.lock().add(input, &declarations);
        });
        found.into_inner()
    }

    /// Fails if `--dialect` has chosen kubecfg's for a Tanka environment.
    pub fn check_dialect(&self) -> Result<()> {
        match self.environments().next() {
            Some(tanka) if self.jsonnet.is_dialect_given && self.jsonnet.dialect == Dialect::Kubecfg => {
                let input = tanka.input().0;
                Err(Errors::new(format!("--dialect contradicts {input}, which is a Tanka environment")))
            }
            _ => Ok(()),
        }
    }

    /// The objects of every input, in order, with identical copies folded. A file that turns out to hold inline
    /// environments is replaced by its environment. The config's settings are not checked.
    pub fn render(&mut self) -> Result<Rendering> {
        let render = |sources: &Self| {
            let results = each::configs(&[sources], |_, _| (), |_, rendering| Ok(rendering))?;
            Errors::gather(results).map(|mut renderings| renderings.remove(0))
        };
        match render(self) {
            Err(errors) if self.reopen_inline_environments(&errors)? => render(self),
            rendered => rendered,
        }
    }

    fn filtered(&self, mut rendering: Rendering) -> Result<Rendering> {
        for command in &self.filters {
            rendering.objects = filter::apply(command, rendering.objects, &self.jsonnet)?;
        }
        for rendered in &rendering.objects {
            rendered.check_keys()?;
        }
        Ok(rendering)
    }

    fn assemble(&self, evaluated: Vec<Evaluated>) -> Result<Rendering> {
        let (mut rendering, mut errors) = (Rendering::default(), Errors::default());
        for ((name, input), (documents, used_settings)) in self.inputs.iter().zip(evaluated) {
            let (several, before) = (documents.len() > 1, rendering.objects.len());
            for (index, value) in documents.into_iter().enumerate() {
                let source_ref = SourceRef {
                    file: name.clone(),
                    document: several.then_some(index),
                    ..SourceRef::default()
                };
                let found = match input {
                    Input::Tanka(environment) => environment.spec.objects(value, source_ref),
                    _ => object::find(value, source_ref),
                };
                match found {
                    Ok(objects) => rendering.objects.extend(objects),
                    Err(strays) => errors.add(strays),
                }
            }
            if rendering.objects[before..].iter().any(|found| found.object.is("tanka.dev", "Environment")) {
                let error =
                    Diagnostic::new(format!("{name} holds a Tanka Environment, which no cluster takes"));
                errors.add(error.hint("name the environment's folder or its Jsonnet file"));
            }
            if rendering.objects.len() == before {
                rendering.omissions.push(format!("{name} holds no object"));
            }
            rendering.used_settings.extend(used_settings);
        }
        rendering.omissions.extend(self.passed_over.iter().map(|file| format!("{file} is not read")));
        rendering.objects = object::fold_duplicates(errors.unless_failed(rendering.objects)?)?;
        Ok(rendering)
    }

    /// The documents of all inputs, in order. A Jsonnet program is one document.
    pub fn values(&self) -> Result<Vec<Value>> {
        let mut sources = self.clone();
        sources.jsonnet.seeks_settings = false;
        Ok(sources.evaluate(|_, _| ())?.into_iter().flat_map(|(documents, _)| documents).collect())
    }

    fn evaluate(&self, on_settings: impl Fn(&str, Vec<Declaration>) + Sync) -> Result<Vec<Evaluated>> {
        let inputs: Vec<_> = self.inputs.iter().map(|(name, input)| (name.clone(), (name, input))).collect();
        guard::map(&inputs, |cache: &mut Cache, (name, input)| {
            self.evaluate_one(cache, name, input, &mut |settings| on_settings(name, settings))
        })
    }

    fn evaluate_one(
        &self,
        cache: &mut Cache,
        name: &str,
        input: &Input,
        on_settings: &mut dyn FnMut(Vec<Declaration>),
    ) -> Result<Evaluated> {
        let documents = self.documents(cache, name, input, on_settings)?;
        Ok((documents, cache.0.as_ref().map(Evaluator::used_settings).unwrap_or_default()))
    }

    fn documents(
        &self,
        cache: &mut Cache,
        name: &str,
        input: &Input,
        on_settings: &mut dyn FnMut(Vec<Declaration>),
    ) -> Result<Vec<Value>> {
        let options = self.options_for(input);
        let documents = match input.content(name, &options.fetcher)? {
            Content::Program(import_source) => {
                let data = self.overlay_data(&options)?;
                return Ok(vec![self.overlaid(
                    cache.evaluator(&options),
                    input,
                    &data,
                    |_| import_source.clone(),
                    on_settings,
                )?]);
            }
            Content::Data(data) if self.overlays.is_empty() => {
                on_settings(Vec::new());
                return data.decrypted(&options.fetcher);
            }
            Content::Data(data) => data.decrypted(&options.fetcher)?,
        };
        let (mut data, mut settings) = (self.overlay_data(&options)?, Vec::new());
        let last = data.len();
        let overlaid = documents.into_iter().map(|document| {
            if document.is_null() {
                return Ok(document);
            }
            data.splice(last.., [document]);
            let entry = |data: &[Value]| ImportSource::inline(name, &data[last].to_string());
            self.overlaid(cache.evaluator(&options), input, &data, entry, &mut |found| settings.extend(found))
        });
        let documents = overlaid.collect::<Result<_>>()?;
        on_settings(settings);
        Ok(documents)
    }

    /// The value of `entry`, with the overlays applied. `data` has theirs, and then any that `entry` needs.
    fn overlaid(
        &self,
        evaluator: &Evaluator,
        input: &Input,
        data: &[Value],
        entry: impl Fn(&[Value]) -> ImportSource,
        on_settings: &mut dyn FnMut(Vec<Declaration>),
    ) -> Result<Value> {
        let value = evaluator.evaluate(&entry(data), &self.transforms(input, data), on_settings)?;
        integers::restore(value, data, |data| {
            evaluator.silent().evaluate(&entry(data), &self.transforms(input, data), &mut drop).ok()
        })
    }

    fn overlay_data(&self, options: &jsonnet::Options) -> Result<Vec<Value>> {
        self.overlays.iter().map(|overlay| overlay.data(options)).collect()
    }

    /// The functions that an input's value passes through, given the overlays' `data`.
    fn transforms(&self, input: &Input, data: &[Value]) -> Vec<ImportSource> {
        let picker = if let Input::Tanka(environment) = input { environment.picker() } else { None };
        picker
            .into_iter()
            .chain(self.overlays.iter().zip(data).map(|(overlay, data)| overlay.function(data)))
            .collect()
    }

    fn options_for(&self, input: &Input) -> jsonnet::Options {
        let mut options = self.jsonnet.clone();
        let folder = input.folder_from(&options.fetcher.working_directory);
        match input {
            Input::Tanka(environment) => environment.configure(&mut options),
            _ => options
                .library_paths
                .extend(project_of(&folder).iter().flat_map(|root| [root.join("lib"), root.join("vendor")])),
        }
        options.fetcher.start = folder;
        options
    }
}

/// The nearest folder at or above this one that jsonnet-bundler manages.
fn project_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join("jsonnetfile.json").is_file())
}
