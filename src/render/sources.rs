//! The inputs of one config, and how they are evaluated into objects.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::evaluation::EvaluatedConfig;
use super::input::Content;
use super::overlay::Overlay;
use super::settings::Settings;
use super::tanka::{self, TankaEnvironment};
use super::{
    ChartSummary, EvaluatorCache, FindChartTarget, Input, NamedInput, Rendering, charts, evaluation, filter,
    inline, integers, planned_kinds,
};
use crate::base::diagnostic::{Diagnostic, Errors, Result, SourceRef};
use crate::base::files::real_path;
use crate::base::notice::Notices;
use crate::external::External;
use crate::external::helm::{ChartCalls, ChartTarget};
use crate::jsonnet::{self, Declaration, Dialect, Evaluator, ImportSource, guard};
use crate::object::{self, Rendered};

/// The inputs of one config, and everything else that decides what they render to.
#[derive(Clone)]
pub struct Sources {
    pub inputs: Vec<NamedInput>,
    pub jsonnet: jsonnet::Options,
    /// The overlays that each input's value passes through.
    pub overlays: Vec<Overlay>,
    /// The commands of `--filter`, which the objects pass through.
    pub filters: Vec<String>,
    /// Whether several Tanka environments may be among the inputs. They can be printed together, though not deployed so.
    pub may_join_environments: bool,
    /// The value of `--name`. Of a file's inline environments, only the one that it names must be valid.
    pub environment_name: Option<String>,
    /// Whether every error is to get its source line, and not only the first few.
    pub locates_all_errors: bool,
    /// The Jsonnet files in the config's folder that are not read.
    pub unread_files: Vec<String>,
    /// How the target of the config's charts is found. It is `None` once the target in `jsonnet` is final.
    pub find_chart_target: Option<FindChartTarget>,
}

/// The result of evaluating one input.
#[derive(Clone)]
pub(super) struct Evaluated {
    documents: Vec<Value>,
    /// Every `kubemeld::` that the evaluation came across.
    used_settings: Vec<Declaration>,
}

impl Sources {
    pub fn new(inputs: Vec<NamedInput>, jsonnet: jsonnet::Options) -> Self {
        Self {
            inputs,
            jsonnet: jsonnet::Options { seeks_settings: true, ..jsonnet },
            overlays: Vec::new(),
            filters: Vec::new(),
            may_join_environments: false,
            environment_name: None,
            locates_all_errors: false,
            unread_files: Vec::new(),
            find_chart_target: Some(Arc::new(charts::target_from_settings)),
        }
    }

    /// A copy that has `inputs` in place of its own.
    pub fn with_inputs(&self, inputs: Vec<NamedInput>) -> Self {
        Self { inputs, ..self.clone() }
    }

    /// A copy that remembers downloads and runs of helm in `external`.
    pub fn with_external(&self, external: Arc<External>) -> Self {
        let mut sources = self.clone();
        sources.jsonnet.fetcher.external = external;
        sources
    }

    /// Has every later rendering use `target` for its charts.
    pub fn fix_chart_target(&mut self, target: ChartTarget) {
        self.jsonnet.fetcher.chart_target = target;
        self.find_chart_target = None;
    }

    /// A copy whose traces and warnings go nowhere.
    pub fn clone_silently(&self) -> Self {
        let mut sources = self.clone();
        sources.jsonnet.notices = Notices::default();
        sources
    }

    /// The local files and folders among the inputs.
    pub fn entry_points(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for (name, input) in &self.inputs {
            match input {
                Input::Jsonnet(ImportSource::File(path)) | Input::Kustomization(path) => {
                    paths.push(real_path(path));
                }
                Input::Tanka(environment) => paths.push(real_path(&environment.folder.entry)),
                Input::Data(_) => {
                    let path = Path::new(name);
                    if path.is_file() && !path.starts_with("/dev") {
                        paths.push(real_path(path));
                    }
                }
                Input::Jsonnet(_) | Input::RemoteData(..) => {}
            }
        }
        paths
    }

    /// The Tanka environments among the inputs.
    pub fn tanka_environments(&self) -> impl Iterator<Item = &Arc<TankaEnvironment>> {
        self.inputs.iter().filter_map(|(_, input)| match input {
            Input::Tanka(environment) => Some(environment),
            _ => None,
        })
    }

    /// Fails if `--dialect` has chosen kubecfg's for a Tanka environment.
    pub fn check_dialect(&self) -> Result<()> {
        let is_kubecfg_chosen = self.jsonnet.is_dialect_given && self.jsonnet.dialect == Dialect::Kubecfg;
        if is_kubecfg_chosen && let Some(tanka) = self.tanka_environments().next() {
            let input = tanka.input_name();
            return Err(Errors::new(format!("--dialect contradicts {input}, which is a Tanka environment")));
        }
        Ok(())
    }

    /// Warns of the outdated keys in the specs of the Tanka environments.
    pub fn warn_of_outdated_specs(&self) {
        for environment in self.tanka_environments() {
            for warning in &environment.spec.warnings {
                self.jsonnet.notices.warn(format!("{}: {warning}", environment.input_name()));
            }
        }
    }

    /// The config's settings, as far as they can be evaluated. Any error is left for rendering to report.
    pub fn evaluate_settings(&self) -> Settings {
        let silent = self.clone_silently();
        let settings = Mutex::new(Settings::before_evaluation(self).unwrap_or_default());
        let _ = silent.evaluate_all(|input, declarations| {
            let _ = settings.lock().add(input, &declarations);
        });
        settings.into_inner()
    }

    /// Renders the objects of every input, in order, with identical copies folded.
    ///
    /// A file that turns out to hold inline environments is replaced by its environment. The config's settings are not checked.
    pub fn render(&mut self) -> Result<Rendering> {
        let mut result = self.render_as_opened();
        if let Err(errors) = &result
            && inline::open_after_errors(self, errors)?
        {
            result = self.render_as_opened();
        }
        let rendering = result?;
        if let Some(charts) = &rendering.charts {
            self.fix_chart_target(charts.target.clone());
        }
        Ok(rendering)
    }

    fn render_as_opened(&self) -> Result<Rendering> {
        evaluation::configs(&[self], |_, _| (), |_, config| Self::rendering_of(config))?.remove(0)
    }

    /// Makes the rendering of a config from what its inputs have evaluated to.
    pub(super) fn rendering_of(mut config: EvaluatedConfig) -> Result<Rendering> {
        let sources = config.sources;
        let inputs = std::mem::replace(&mut config.inputs, Ok(Vec::new()));
        let first = inputs.and_then(|inputs| {
            let charts = ChartSummary::of(&config);
            if let Some(charts) = &charts {
                charts.check_target(&config)?;
            }
            Ok(Rendering { charts, declared: config.declared.clone(), ..sources.find_objects(inputs)? })
        });
        sources.apply_filters(planned_kinds::render_with_them(&config, first)?)
    }

    /// The documents of all inputs, in order. A Jsonnet program is one document.
    pub fn values(&self) -> Result<Vec<Value>> {
        let mut sources = self.clone();
        sources.jsonnet.seeks_settings = false;
        let evaluated = evaluation::configs(&[&sources], |_, _| (), |_, config| config.inputs)?.remove(0)?;
        Ok(evaluated.into_iter().flat_map(|input| input.documents).collect())
    }

    /// Evaluates the inputs side by side, with the charts' target as it is. `on_settings` gets the name and the fields `kubemeld` of each.
    pub(super) fn evaluate_all(
        &self,
        on_settings: impl Fn(&str, Vec<Declaration>) + Sync,
    ) -> Result<Vec<Evaluated>> {
        let jobs = Vec::from_iter(self.inputs.iter().map(|named| (named.0.clone(), named)));
        guard::map(&jobs, |cache: &mut EvaluatorCache, (name, input)| {
            self.evaluate_one(cache, name, input, &ChartCalls::default(), &mut |settings| {
                on_settings(name, settings)
            })
        })
    }

    /// Evaluates one input. `on_settings` gets its fields `kubemeld` as soon as they are known, and `calls` its charts.
    pub(super) fn evaluate_one(
        &self,
        cache: &mut EvaluatorCache,
        name: &str,
        input: &Input,
        calls: &ChartCalls,
        on_settings: &mut dyn FnMut(Vec<Declaration>),
    ) -> Result<Evaluated> {
        let mut options = self.options_for(input);
        options.fetcher.chart_calls = calls.clone();
        let documents = self.documents_of(cache, name, input, &options, on_settings)?;
        Ok(Evaluated { documents, used_settings: cache.used_settings() })
    }

    /// The documents of one input, with the overlays applied.
    fn documents_of(
        &self,
        cache: &mut EvaluatorCache,
        name: &str,
        input: &Input,
        options: &jsonnet::Options,
        on_settings: &mut dyn FnMut(Vec<Declaration>),
    ) -> Result<Vec<Value>> {
        let manifest = match input.content(name, &options.fetcher)? {
            Content::Data(manifest) => manifest,
            Content::Program(program) => {
                let data = self.overlay_data(options)?;
                let evaluator = cache.evaluator(options);
                let value = self.overlaid(evaluator, input, &data, |_| program.clone(), on_settings)?;
                return Ok(vec![value]);
            }
        };
        if self.overlays.is_empty() {
            on_settings(Vec::new());
            return manifest.decrypted(&options.fetcher);
        }

        // To take an overlay, each document is evaluated as a Jsonnet program.
        let mut documents = manifest.decrypted(&options.fetcher)?;
        let mut data = self.overlay_data(options)?;
        let overlay_count = data.len();
        let as_program = |data: &[Value]| ImportSource::inline(name, &data[overlay_count].to_string());
        let mut settings = Vec::new();
        for document in &mut documents {
            if document.is_null() {
                continue;
            }
            data.truncate(overlay_count);
            data.push(document.take());
            let evaluator = cache.evaluator(options);
            *document =
                self.overlaid(evaluator, input, &data, as_program, &mut |found| settings.extend(found))?;
        }
        on_settings(settings);
        Ok(documents)
    }

    /// Evaluates the program that `program_of` makes from `data`, and applies the overlays to its value.
    ///
    /// `data` starts with the data of each overlay, and ends with any that the program needs.
    fn overlaid(
        &self,
        evaluator: &Evaluator,
        input: &Input,
        data: &[Value],
        program_of: impl Fn(&[Value]) -> ImportSource,
        on_settings: &mut dyn FnMut(Vec<Declaration>),
    ) -> Result<Value> {
        let value = evaluator.evaluate(&program_of(data), &self.transforms(input, data), on_settings)?;
        integers::restore(value, data, |data| {
            evaluator.silent().evaluate(&program_of(data), &self.transforms(input, data), &mut drop).ok()
        })
    }

    /// Finds the objects in what the inputs have `evaluated` to, and folds identical copies.
    pub(super) fn find_objects(&self, evaluated: Vec<Evaluated>) -> Result<Rendering> {
        let mut rendering = Rendering::default();
        let mut errors = Errors::default();
        for ((name, input), evaluated) in self.inputs.iter().zip(evaluated) {
            let objects = objects_in(name, input, evaluated.documents, &mut errors);
            if objects.iter().any(|rendered| rendered.object.is("tanka.dev", "Environment")) {
                let error =
                    Diagnostic::new(format!("{name} holds a Tanka Environment, which no cluster takes"));
                errors.add(error.hint("name the environment's folder or its Jsonnet file"));
            }
            if objects.is_empty() {
                rendering.omissions.push(format!("{name} holds no object"));
            }
            rendering.objects.extend(objects);
            rendering.used_settings.extend(evaluated.used_settings);
        }
        errors.into_result(())?;
        for file in &self.unread_files {
            rendering.omissions.push(format!("{file} is not read"));
        }
        rendering.objects = object::fold_duplicates(rendering.objects)?;
        Ok(rendering)
    }

    /// Passes the objects through each `--filter`, drops those that are only for filters, and checks the keys of the rest.
    fn apply_filters(&self, mut rendering: Rendering) -> Result<Rendering> {
        for command in &self.filters {
            rendering.objects = filter::apply(command, rendering.objects, &self.jsonnet)?;
        }
        rendering.objects.retain(|rendered| !rendered.object.is_local_config());
        for rendered in &rendering.objects {
            rendered.check_keys()?;
        }
        Ok(rendering)
    }

    /// The field `kubemeld` at the top of an input's value, if it has one. No object is computed.
    pub(super) fn top_level_settings(
        &self,
        cache: &mut EvaluatorCache,
        input: &Input,
    ) -> Result<Vec<Declaration>> {
        let options = self.clone_silently().options_for(input);
        let Some(program) = input.program(&options.fetcher)? else { return Ok(Vec::new()) };
        let evaluator = cache.evaluator(&options);
        let data = self.overlay_data(&options)?;
        evaluator.settings(&program, &self.transforms(input, &data))
    }

    /// The data of each overlay, which is null for an overlay of code.
    pub(super) fn overlay_data(&self, options: &jsonnet::Options) -> Result<Vec<Value>> {
        self.overlays.iter().map(|overlay| overlay.data(options)).collect()
    }

    /// The Jsonnet functions that an input's value passes through, given the overlays' `data`.
    pub(super) fn transforms(&self, input: &Input, data: &[Value]) -> Vec<ImportSource> {
        let mut functions = Vec::new();
        if let Input::Tanka(environment) = input {
            functions.extend(environment.data_function());
        }
        for (overlay, data) in self.overlays.iter().zip(data) {
            functions.push(overlay.function(data));
        }
        functions
    }

    /// The options with which `input` is evaluated: the shared ones, and the library paths of its project.
    pub(super) fn options_for(&self, input: &Input) -> jsonnet::Options {
        let mut options = self.jsonnet.clone();
        let folder = input.folder_from(&options.fetcher.working_directory);
        if let Input::Tanka(environment) = input {
            environment.configure(&mut options);
        } else if let Some(root) = project_root(&folder) {
            options.library_paths.push(root.join("lib"));
            options.library_paths.push(root.join("vendor"));
        }
        options.fetcher.start = folder;
        options
    }
}

/// The objects in the documents of one input. A document that holds anything else adds to `errors`.
fn objects_in(name: &str, input: &Input, documents: Vec<Value>, errors: &mut Errors) -> Vec<Rendered> {
    let has_several = documents.len() > 1;
    let mut objects = Vec::new();
    for (index, value) in documents.into_iter().enumerate() {
        let document = if has_several { Some(index) } else { None };
        let source_ref = SourceRef { file: name.into(), document, ..SourceRef::default() };
        let found = match input {
            Input::Tanka(environment) => tanka::find_objects(&environment.spec, value, source_ref),
            _ => object::find(value, source_ref),
        };
        match found {
            Ok(found) => objects.extend(found),
            Err(document_errors) => errors.add(document_errors),
        }
    }
    objects
}

/// The nearest folder at or above `folder` that jsonnet-bundler manages.
fn project_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join("jsonnetfile.json").is_file())
}
