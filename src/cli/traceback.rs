//! `kubemeld traceback`

use std::path::Path;

use crate::base::diagnostic::{Context as _, Diagnostic, Errors, Result, SourceRef};
use crate::base::text;
use crate::cli::flags::environment_name;
use crate::format::field_path::FieldPath;
use crate::format::yaml;
use crate::object::{Object, PROVENANCE_FILE, PROVENANCE_PATH};
use crate::render::{OpenOptions, Sources, locate, opening};
use crate::report;
use crate::run::Context;

#[derive(clap::Args)]
pub struct Traceback {
    /// A line of what `show --show-provenance` printed
    #[arg(value_name = "FILE.yaml:LINE", value_parser = file_and_line)]
    position: FileAndLine,
    /// Also give lines of inline and remote code
    #[arg(long)]
    all: bool,
    /// The name of the environment to use, where the input holds several
    #[arg(long, value_parser = environment_name)]
    name: Option<String>,
}

/// A line of a file, as the command line names it.
#[derive(Clone)]
struct FileAndLine {
    file: String,
    line: usize,
}

/// Parses an argument `FILE:LINE`.
fn file_and_line(text: &str) -> Result<FileAndLine, &'static str> {
    if let Some((file, line)) = text.rsplit_once(':')
        && let Ok(line) = line.parse()
    {
        return Ok(FileAndLine { file: file.into(), line });
    }
    Err("expected FILE:LINE")
}

impl Traceback {
    pub fn run(&self, context: &Context) -> Result<()> {
        let FileAndLine { file, line } = &self.position;
        let (object, field) = read_field_at(file, *line)?;
        let (Some(source), Some(path)) =
            (object.annotation(PROVENANCE_FILE), object.annotation(PROVENANCE_PATH))
        else {
            let error = Diagnostic::new(format!("{file}:{line}: the object has no provenance annotations"));
            return Err(error.hint("render it with `show --show-provenance`").into());
        };
        let shared = Sources::new(Vec::new(), context.jsonnet_options()?);
        let options = OpenOptions { name: self.name.clone(), ..OpenOptions::default() };
        let mut sources = opening::open(shared, [&find_source_file(source, file)], &options)?;
        let path = path.parse().context(|| format!("{file}: {PROVENANCE_PATH}"))?;
        let (input_name, _) = &sources.inputs[0];
        let mut source_ref = SourceRef { file: input_name.clone(), document: None, path };

        let objects = sources.render()?.objects;
        if let Some(rendered) = objects.into_iter().find(|rendered| is_same_object(&rendered.object, &object))
        {
            source_ref = rendered.source_ref;
        }
        let locations = locate::field(&sources, &source_ref, &field)?;
        if locations.is_empty() {
            return Err(Errors::new(format!("no line of {source_ref} could be found behind {field}")));
        }
        report::print(&report::source::lines(&locations, self.all))
    }
}

/// The object and the field that are written at `line` of the YAML `file`.
fn read_field_at(file: &str, line: usize) -> Result<(Object, FieldPath)> {
    let text = text::read_file(Path::new(file)).context(|| format!("cannot read {file}"))?;
    let documents = yaml::read(&text).context(|| file.to_owned())?;
    if line <= text.lines().count()
        && let Some((document, field)) = yaml::Layout::of(&text).field_at(line)
    {
        let object = Object(documents.into_iter().nth(document).unwrap_or_default());
        return Ok((object, field));
    }
    Err(Errors::new(format!("{file} has no field on line {line}")))
}

fn is_same_object(one: &Object, other: &Object) -> bool {
    one.kind() == other.kind() && one.namespace() == other.namespace() && one.name() == other.name()
}

/// The path of the `source` file that a provenance annotation in the file `rendered` names.
///
/// The annotation is relative to where `show` ran: kubecfg takes that to be the top of the git checkout.
fn find_source_file(source: &str, rendered: &str) -> String {
    let rendered = std::path::absolute(rendered).unwrap_or_default();
    if !Path::new(source).exists()
        && let Some(top) = rendered.ancestors().find(|folder| folder.join(".git").exists())
        && top.join(source).exists()
    {
        return top.join(source).display().to_string();
    }
    source.into()
}
