//! Files of code, each read and parsed once, and positions in them.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use parking_lot::Mutex;

use super::import_source::unix_lines;
use super::lower::LongSums;
use super::resolver::{Resolver, own_library};
use super::syntax::{self, CompileError, Program};
use super::{ImportSource, Options};
use crate::base::diagnostic::{Diagnostic, Location, SourcePosition, did_you_mean};
use crate::base::files::real_path;
use crate::base::text;
use crate::external::vendor;

/// A parsed file of code.
pub struct SourceFile {
    pub import_source: ImportSource,
    pub program: Arc<Program>,
    pub long_sums: RefCell<LongSums>,
    /// Whether the file is a library's, in a `vendor` that does not hold the entry point too.
    pub is_vendored: bool,
    newlines: OnceCell<Vec<u32>>,
}

/// Why a file of code could not be loaded.
pub enum Unloadable {
    Unreadable(String),
    DoesNotCompile(Box<CompileDiagnostics>),
}

/// The error of a file that does not compile, with its position.
pub struct CompileDiagnostics {
    /// The error as it is usually shown.
    pub usual: Diagnostic,
    /// The error with no source quoted, for a file that a Secret needs.
    pub redacted: Diagnostic,
}

/// The libraries that any thread of a run has parsed.
#[derive(Clone, Default)]
pub struct Programs(Arc<Mutex<HashMap<ImportSource, ParsedSlot>>>);

/// Holds one parsed library. It is locked while the file is parsed, so that other threads wait for that.
type ParsedSlot = Arc<Mutex<Option<Arc<Program>>>>;

/// The files that one thread's evaluators have parsed.
pub struct SourceFiles {
    resolver: RefCell<Rc<Resolver>>,
    parsed: RefCell<HashMap<ImportSource, Rc<SourceFile>>>,
}

impl SourceFiles {
    pub fn new(options: &Options) -> Self {
        Self { resolver: Rc::new(Resolver::new(options)).into(), parsed: RefCell::default() }
    }

    pub fn resolver(&self) -> Rc<Resolver> {
        self.resolver.borrow().clone()
    }

    /// Resolves later imports by `options`, and forgets the files for which `is_spent` is true.
    pub fn switch_to(&self, options: &Options, is_spent: impl Fn(&ImportSource) -> bool) {
        self.resolver.replace(Resolver::new(options).into());
        self.parsed.borrow_mut().retain(|import_source, _| !is_spent(import_source));
    }

    pub fn load(&self, import_source: &ImportSource) -> Result<Rc<SourceFile>, Unloadable> {
        if let Some(file) = self.parsed.borrow().get(import_source) {
            return Ok(file.clone());
        }
        let resolver = self.resolver();
        let Options { programs, fetcher, .. } = resolver.options();
        let is_library =
            matches!(import_source, ImportSource::File(path) if !path.starts_with(&fetcher.start));
        let slot = match programs {
            Some(all) if is_library => all.0.lock().entry(import_source.clone()).or_default().clone(),
            _ => ParsedSlot::default(),
        };
        let program = match &mut *slot.lock() {
            Some(program) => program.clone(),
            empty => empty.insert(parse(&resolver, import_source)?.into()).clone(),
        };
        let file = Rc::new(SourceFile {
            import_source: import_source.clone(),
            program,
            long_sums: RefCell::default(),
            is_vendored: matches!(import_source, ImportSource::File(path) if is_vendored(path, &fetcher.start)),
            newlines: OnceCell::new(),
        });
        self.parsed.borrow_mut().insert(import_source.clone(), file.clone());
        Ok(file)
    }

    pub fn loaded(&self) -> Vec<Rc<SourceFile>> {
        self.parsed.borrow().values().cloned().collect()
    }

    /// Whether any file that was read has this text.
    pub fn any_has(&self, text: &str) -> bool {
        self.parsed.borrow().values().any(|file| file.program.text.contains(text))
    }
}

/// Whether `file` lies in a folder `vendor` that the folder `start` does not. A local package is only linked from there.
fn is_vendored(file: &Path, start: &Path) -> bool {
    let lies_in_vendor = |file: &Path, start: &Path| {
        file.ancestors().any(|folder| folder.ends_with(vendor::FOLDER) && !start.starts_with(folder))
    };
    lies_in_vendor(file, start) && lies_in_vendor(&real_path(file), &real_path(start))
}

fn parse(resolver: &Resolver, import_source: &ImportSource) -> Result<Program, Unloadable> {
    let text = match import_source {
        ImportSource::Inline { code, .. } => code.clone(),
        _ => {
            let bytes = resolver.read(import_source).map_err(Unloadable::Unreadable)?;
            let cannot = |cause| Unloadable::Unreadable(format!("cannot read {import_source}: {cause}"));
            unix_lines(&text::decode(&bytes).map_err(cannot)?)
        }
    };
    Program::parse(&text)
        .map_err(|compile_error| Unloadable::DoesNotCompile(describe(import_source, &text, compile_error)))
}

/// Words the error of a file that does not compile, with and without its source.
fn describe(
    import_source: &ImportSource,
    text: &str,
    compile_error: CompileError,
) -> Box<CompileDiagnostics> {
    let (written, at) = as_written(import_source, text, compile_error.at);
    let (line, column) = syntax::line_and_column(written, at);
    let position = SourcePosition::Exact { file: import_source.to_string(), line, column };
    let mut redacted = Diagnostic::in_source(position, &compile_error.message);
    let mut usual = redacted.clone().detail(syntax::excerpt(written, at));
    // An unknown name may be a value that lacks its quotes.
    if let Some((name, known)) = compile_error.misspelt {
        usual.message += &format!(" `{name}`");
        usual.hint = did_you_mean(&name, known.iter().map(String::as_str));
        if usual.hint.is_some() {
            redacted = Diagnostic { details: Vec::new(), ..usual.clone() };
        }
    }
    // Code that does not compile cannot tell which of its lines are a Secret's, and data never can.
    let is_code =
        |path: &Path| path.extension().is_some_and(|end| end.as_encoded_bytes().ends_with(b"sonnet"));
    if syntax::may_have_secret(text) || matches!(import_source, ImportSource::File(path) if !is_code(path)) {
        usual = redacted.clone();
    }
    Box::new(CompileDiagnostics { usual, redacted })
}

/// Gives the part of `text` that the user wrote, and the offset in it that is nearest to `at`.
fn as_written<'a>(import_source: &ImportSource, text: &'a str, at: u32) -> (&'a str, usize) {
    let range = if let ImportSource::Inline { written, .. } = import_source {
        written.clone()
    } else {
        0..text.len()
    };
    (&text[range.clone()], (at as usize).clamp(range.start, range.end) - range.start)
}

/// A byte offset in a file of code.
#[derive(Clone)]
pub struct Position {
    pub file: Rc<SourceFile>,
    pub at: u32,
}

impl Position {
    fn written(&self) -> (&str, usize) {
        as_written(&self.file.import_source, &self.file.program.text, self.at)
    }

    /// Whether the user wrote the code at this position, and not kubemeld, as around an overlay or an
    /// expression.
    pub fn is_written(&self) -> bool {
        !matches!(&self.file.import_source, ImportSource::Inline { written, .. } if !written.contains(&(self.at as usize)))
    }

    /// Whether the position is in the project's own code: in no library, and in nothing that kubemeld has written.
    pub fn is_own(&self) -> bool {
        let import_source = &self.file.import_source;
        let is_built_in = *import_source == ImportSource::Library || import_source == own_library();
        !self.file.is_vendored && !is_built_in && self.is_written()
    }

    pub fn lies_in_secret(&self) -> bool {
        self.file.program.lies_in_secret(self.at)
    }

    pub fn shares_line_with(&self, other: &Self) -> bool {
        let find = || self.file.program.text.match_indices('\n').map(|(at, _)| at as u32).collect();
        let line = |at| self.file.newlines.get_or_init(find).partition_point(|newline| *newline < at);
        Rc::ptr_eq(&self.file, &other.file) && line(self.at) == line(other.at)
    }

    /// Gives the numbered line, clipped to one field, with a caret beneath.
    pub fn excerpt(&self) -> String {
        let (text, at) = self.written();
        syntax::excerpt(text, at)
    }

    /// Gives the file, line and column, as an error carries them.
    pub fn in_source(&self) -> SourcePosition {
        let (text, at) = self.written();
        let (line, column) = syntax::line_and_column(text, at);
        SourcePosition::Exact { file: self.file.import_source.to_string(), line, column }
    }

    pub fn location(&self) -> Location {
        let (text, at) = self.written();
        Location {
            file: self.file.import_source.to_string(),
            line: syntax::line_and_column(text, at).0,
            excerpt: self.excerpt().lines().next().unwrap_or_default().into(),
        }
    }
}

impl PartialEq for Position {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.file, &other.file) && self.at == other.at
    }
}

/// Writes the position as `file:line:column`.
impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.in_source().fmt(f)
    }
}
