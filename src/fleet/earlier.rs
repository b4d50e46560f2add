//! Renders a config as it was at a git revision.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use serde_json::Value;
use url::Url;

use super::Draft;
use crate::base::diagnostic::{Context, Diagnostic, Failure, Result};
use crate::base::notice::Notices;
use crate::external::is_remote;
use crate::external::replica::Replica;
use crate::jsonnet::{Binding, Options, Place, absolute};
use crate::render::changes::real;

pub struct Earlier<'a> {
    pub revision: &'a str,
    replica: Arc<Replica>,
    start: PathBuf,
}

/// `None` for what is not local.
fn path_of(argument: &str) -> Option<PathBuf> {
    match Url::parse(argument) {
        Ok(url) if url.scheme() == "file" => url.to_file_path().ok(),
        Ok(url) if is_remote(&url) || url.scheme() == "data" => None,
        _ => Some(argument.into()),
    }
}

impl<'a> Earlier<'a> {
    pub fn open(revision: &'a str, arguments: &[String]) -> Result<Self> {
        let start = env::current_dir().context(|| "cannot find the working directory".into())?;
        if arguments.iter().any(|argument| argument == "-") {
            return Err(Failure::new("--against: standard input has no earlier revision"));
        }
        let paths = Vec::from_iter(
            arguments.iter().filter_map(|argument| Some((argument, real(&path_of(argument)?)))),
        );
        let inside = paths.first().and_then(|(_, path)| path.ancestors().find(|above| above.is_dir()));
        let replica = Replica::of(revision, inside.unwrap_or(&start), &start)
            .context(|| format!("--against {revision}"))?;
        if let Some((argument, _)) = paths.iter().find(|(_, path)| !path.starts_with(&replica.top)) {
            return Err(Failure::new(format!(
                "--against: {argument} is not in the checkout {}",
                replica.top.display()
            )));
        }
        Ok(Self { revision, replica: replica.into(), start })
    }

    /// The arguments for now and for then. Each side goes without what only the other has.
    pub fn arguments(&self, arguments: &[String], notices: &Notices) -> Result<[Vec<String>; 2]> {
        for module in &self.replica.lost_modules {
            notices.warn(format!(
                "the submodule {} is not checked out, so it counts as empty at {}",
                Place::file(module),
                self.revision
            ));
        }
        let (mut now, mut then) = (Vec::new(), Vec::new());
        for argument in arguments {
            let (mut moved, mut exist) = (argument.clone(), [true; 2]);
            if let Some(path) = path_of(argument) {
                let is_plain = path.is_relative() && absolute(&path).starts_with(&self.replica.top);
                let copy = self.replica.earlier(&absolute(&path)).unwrap_or_default();
                exist = [path.exists(), copy.exists()];
                if exist[0] && real(&copy) == real(&path) {
                    let error = Diagnostic::new(format!(
                        "--against: git ignores {argument}, so it has no earlier revision"
                    ));
                    return Err(error.hint("commit it, or leave it out").into());
                }
                if !is_plain {
                    moved = copy.display().to_string();
                }
            }
            now.extend((exist[0] || !exist[1]).then(|| argument.clone()));
            then.extend((exist[1] || !exist[0]).then_some(moved));
        }
        Ok([now, then])
    }

    /// Runs `work` in the copy's working directory. Nothing else may use a relative path meanwhile.
    pub fn within<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let enter = |folder: &Path| {
            env::set_current_dir(folder).context(|| format!("cannot enter {}", folder.display()))
        };
        enter(&self.replica.copy_of(&self.start))?;
        let result = work();
        enter(&self.start)?;
        result
    }

    /// Makes the absolute paths into the checkout lead into the copy. What was wrong then is no news now.
    pub fn options(&self, mut options: Options) -> Options {
        let moved = |path: &Path| path.is_absolute().then(|| self.replica.earlier(path)).flatten();
        for path in &mut options.library_paths {
            *path = moved(path).unwrap_or_else(|| path.clone());
        }
        for (_, binding) in options.variables.iter_mut().chain(&mut options.arguments) {
            match binding {
                Binding::Code(Place::File(path)) => *path = moved(path).unwrap_or_else(|| path.clone()),
                // Such as the root from which charts are found.
                Binding::Text(text) if Path::new(text).exists() => {
                    let slash = if text.ends_with('/') { "/" } else { "" };
                    *text = moved(Path::new(text))
                        .map_or_else(|| text.clone(), |path| format!("{}{slash}", path.display()));
                }
                _ => {}
            }
        }
        // Evaluators are never freed, and must not keep the copy from being removed.
        let replica = Arc::downgrade(&self.replica);
        options.past = Some(Arc::new(move |path: &Path| {
            replica.upgrade()?.earlier(path).map(|copy| fs::read(copy).ok())
        }));
        Options { notices: Notices::default(), ..options }
    }

    pub fn as_original(&self, text: &str) -> String {
        self.replica.as_original(text)
    }

    /// A config may put its own path into an object.
    pub fn restore_paths(&self, draft: &mut Draft) {
        let mut pending = Vec::from_iter(draft.objects.iter_mut().map(|rendered| &mut rendered.object.0));
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) if text.contains("/kubemeld.") => *text = self.as_original(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                _ => {}
            }
        }
    }

    /// Says that the errors are of the earlier config, whose lines are not those of the checkout.
    pub fn blame(&self, failure: Failure) -> Failure {
        let lost = self.replica.lost.first().map(|folder| {
            format!(
                "{} is not in git, and the file that lists it has changed, so what it held is unknown",
                Place::file(folder)
            )
        });
        let blamed = failure.0.into_iter().map(|error| {
            let origin = error.site.iter().map(|site| format!("in {}", site.origin));
            Diagnostic {
                message: self.as_original(&format!("at {}: {}", self.revision, error.message)),
                details: origin.chain(error.details).map(|line| self.as_original(&line)).collect(),
                site: None,
                position: None,
                hint: lost.clone().or(error.hint),
                scope: error.scope,
            }
        });
        Failure(blamed.collect())
    }
}
