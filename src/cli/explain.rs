//! `kubemeld explain`

use super::flags::{KindAndName, environment_name, kind_and_name};
use crate::base::diagnostic::{Diagnostic, Errors, Result, did_you_mean};
use crate::format::field_path::FieldPath;
use crate::object::{self, ObjectKey, Rendered, ResourceAliases};
use crate::render::{OpenOptions, Sources, locate, opening};
use crate::report;
use crate::run::Context;
use crate::run::select::{ChartOptions, ChartTargets};

#[derive(clap::Args)]
pub struct Explain {
    /// The Jsonnet, JSON or YAML input, or a folder
    file: String,
    /// One of its objects, such as deployment/web
    #[arg(value_name = "KIND/NAME", value_parser = kind_and_name)]
    object: KindAndName,
    /// A field of that object, such as spec.template.spec.containers[0].image
    #[arg(value_name = "FIELD.PATH")]
    field: FieldPath,
    /// The name of the environment to use, where the input holds several
    #[arg(long, value_parser = environment_name)]
    name: Option<String>,
}

impl Explain {
    pub fn run(&self, context: &Context) -> Result<()> {
        let mut shared = Sources::new(Vec::new(), context.jsonnet_options()?);
        ChartTargets::new(context, ChartOptions::default()).apply_to(&mut shared);
        let options = OpenOptions { name: self.name.clone(), ..OpenOptions::default() };
        let mut sources = opening::open(shared, [&self.file], &options)?;
        let objects = sources.render()?.objects;
        let rendered = self.choose(&objects, context.namespace_flag())?;
        let mut stored = rendered.object.clone();
        object::secret::fold_string_data(&mut stored);
        let field = self.field.spelt_as_in(&rendered.object).or_else(|| self.field.spelt_as_in(&stored));
        let Some(field) = field else {
            return Err(rendered.error(self.field.clone(), "the config does not set this field").into());
        };
        let found = locate::field_of_object(&sources, &objects, rendered, &field)?;
        report::print(&report::source::explanation(&found, &rendered.source_ref))
    }

    /// The one of `objects` that the command line names. With `-n`, it must be in that `namespace` or name none.
    fn choose<'a>(&self, objects: &'a [Rendered], namespace: Option<String>) -> Result<&'a Rendered> {
        let KindAndName { kind, name } = &self.object;
        let mut aliases = ResourceAliases::default();
        aliases.learn_crds(objects.iter().map(|rendered| &rendered.object));
        let mut matching = Vec::new();
        for rendered in objects {
            let object = &rendered.object;
            let is_in_namespace =
                namespace.as_ref().is_none_or(|namespace| [namespace, ""].contains(&object.namespace()));
            if aliases.names(kind, object) && object.name() == name && is_in_namespace {
                matching.push(rendered);
            }
        }
        match matching[..] {
            [rendered] => Ok(rendered),
            [] => {
                let mut names = Vec::new();
                for Rendered { object, .. } in objects {
                    names.push(format!("{}/{}", object.kind(), object.name()));
                }
                let hint = did_you_mean(&format!("{kind}/{name}"), names.iter().map(String::as_str));
                let error = Diagnostic::new(format!("{} has no object {kind}/{name}", self.file));
                Err(error.maybe_hint(hint).into())
            }
            [first, second, ..] => {
                let first = ObjectKey::of(&first.object);
                let second = ObjectKey::of(&second.object);
                Err(Errors::new(format!("{kind}/{name} could be {first} or {second}; choose with -n")))
            }
        }
    }
}
