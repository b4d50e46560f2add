//! `kubemeld traceback`

use std::path::Path;

use crate::base::diagnostic::{Context as _, Diagnostic, Errors, Result, SourceRef};
use crate::base::text;
use crate::cli::flags::environment_name;
use crate::format::yaml;
use crate::object::{Object, PROVENANCE_FILE, PROVENANCE_PATH};
use crate::render::{OpenOptions, Sources, locate, opening};
use crate::report;
use crate::run::Context;

#[derive(clap::Args)]
pub struct Traceback {
    /// A line of what `show --show-provenance` printed
    #[arg(value_name = "FILE.yaml:LINE", value_parser = file_and_line)]
    position: (String, usize),
    /// Also give lines of inline and remote code
    #[arg(long)]
    all: bool,
    /// The name of the environment to use, where the input holds several
    #[arg(long, value_parser = environment_name)]
    name: Option<String>,
}

fn file_and_line(text: &str) -> Result<(String, usize), &'static str> {
    text.rsplit_once(':')
        .and_then(|(file, line)| Some((file.into(), line.parse().ok()?)))
        .ok_or("expected FILE:LINE")
}

impl Traceback {
    pub fn run(&self, context: &Context) -> Result<()> {
        let (file, line) = &self.position;
        let text = text::read_file(Path::new(file)).context(|| format!("cannot read {file}"))?;
        let documents = yaml::read(&text).context(|| file.clone())?;
        let found = yaml::Layout::of(&text).field_at(*line).filter(|_| *line <= text.lines().count());
        let (document, field) =
            found.ok_or_else(|| Errors::new(format!("{file} has no field on line {line}")))?;
        let object = Object(documents.into_iter().nth(document).unwrap_or_default());
        let (Some(source), Some(path)) =
            (object.annotation(PROVENANCE_FILE), object.annotation(PROVENANCE_PATH))
        else {
            let error = Diagnostic::new(format!("{file}:{line}: the object has no provenance annotations"));
            return Err(error.hint("render it with `show --show-provenance`").into());
        };
        let shared = Sources::new(Vec::new(), context.jsonnet_options()?);
        let options = OpenOptions { name: self.name.clone(), ..OpenOptions::default() };
        let mut sources = opening::open(shared, [&resolve(source, file)], &options)?;
        let path = path.parse().context(|| format!("{file}: {PROVENANCE_PATH}"))?;
        let mut source_ref = SourceRef { file: sources.inputs[0].0.clone(), document: None, path };
        let is_same = |other: &Object| {
            (other.kind(), other.namespace(), other.name())
                == (object.kind(), object.namespace(), object.name())
        };
        if let Some(rendered) =
            sources.render()?.objects.into_iter().find(|rendered| is_same(&rendered.object))
        {
            source_ref = rendered.source_ref;
        }
        match &locate::field(&sources, &source_ref, &field)?[..] {
            [] => Err(Errors::new(format!("no line of {source_ref} could be found behind {field}"))),
            found => report::print(&report::source::lines(found, self.all)),
        }
    }
}

/// The annotation is relative to where `show` ran: kubecfg takes that to be the top of the git checkout.
fn resolve(source: &str, rendered: &str) -> String {
    let rendered = std::path::absolute(rendered).unwrap_or_default();
    let top = rendered.ancestors().find(|folder| folder.join(".git").exists());
    let candidate =
        top.map(|top| top.join(source)).filter(|path| path.exists() && !Path::new(source).exists());
    candidate.map_or(source.into(), |path| path.display().to_string())
}
