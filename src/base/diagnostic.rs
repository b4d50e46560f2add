//! Errors as users read them: a cause, where it arose and what to do.

use std::fmt;
use std::sync::Arc;

use super::notice::EnvironmentId;
use crate::format::field_path::FieldPath;

pub type Result<T, E = Errors> = std::result::Result<T, E>;

/// One thing that went wrong.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnostic {
    pub message: String,
    pub field_ref: Option<Box<FieldRef>>,
    /// The place in the source that the message starts with, for an error in Jsonnet.
    pub position: Option<Box<SourcePosition>>,
    /// Further lines, such as a source excerpt or a trace.
    pub details: Vec<String>,
    pub hint: Option<String>,
    pub environment: Option<Arc<EnvironmentId>>,
}

/// The place in the config that an error is about.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldRef {
    pub source_ref: SourceRef,
    /// The field within the object; empty for the object as a whole.
    pub field: FieldPath,
    /// The error's message without the name of its object: the field, if there is one, and its fault.
    pub bare_message: String,
    /// Whether its source text must not be shown.
    pub may_be_secret: bool,
    /// The name of the rule that it breaks.
    pub rule: Option<&'static str>,
    /// Whether a key or a type is at fault, whatever the value.
    pub is_about_shape: bool,
    /// The line that gave the field its value, once that has been looked for.
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub file: String,
    pub line: usize,
    /// The numbered line, clipped to the field; or empty.
    pub excerpt: String,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Where in the source an error arose, as exactly as that is known.
#[derive(Clone, Debug, PartialEq)]
pub enum SourcePosition {
    /// Shown as `file:line:column`. Lines and columns count from 1.
    Exact { file: String, line: usize, column: usize },
    /// The name of an input, or of a part of its value.
    Input(String),
}

impl fmt::Display for SourcePosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact { file, line, column } => write!(f, "{file}:{line}:{column}"),
            Self::Input(name) => f.write_str(name),
        }
    }
}

/// Where in the input an object was found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceRef {
    pub file: String,
    /// The position, from 0, in a file of several documents.
    pub document: Option<usize>,
    pub path: FieldPath,
}

impl fmt::Display for SourceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file)?;
        if let Some(index) = self.document {
            write!(f, ", document {}", index + 1)?;
        }
        if !self.path.is_empty() {
            write!(f, ", {}", self.path.rooted())?;
        }
        Ok(())
    }
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// An error whose message is `position: cause`.
    pub fn in_source(position: SourcePosition, cause: impl fmt::Display) -> Self {
        let message = format!("{position}: {cause}");
        Self { position: Some(position.into()), ..Self::new(message) }
    }

    /// Puts the name of the object that the error is about before its message.
    pub fn about(mut self, object: impl fmt::Display) -> Self {
        self.message = format!("{object}: {}", self.message);
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.maybe_hint(Some(hint.into()))
    }

    pub fn maybe_hint(mut self, hint: Option<String>) -> Self {
        self.hint = hint.or(self.hint);
        self
    }

    /// Adds each line of `text` below the message.
    pub fn detail(mut self, text: impl AsRef<str>) -> Self {
        self.details.extend(text.as_ref().lines().map(String::from));
        self
    }

    /// Gives the error its site. The message so far becomes the site's `objection`.
    pub fn at(mut self, source_ref: &SourceRef, field: FieldPath, may_be_secret: bool) -> Self {
        let source_ref = source_ref.clone();
        self.field_ref = Some(Box::new(FieldRef {
            source_ref,
            field,
            bare_message: self.message.clone(),
            may_be_secret,
            rule: None,
            is_about_shape: false,
            location: None,
        }));
        self
    }

    /// The file and line of the error's site, or else of its position in Jsonnet.
    pub fn file_and_line(&self) -> (Option<&str>, Option<usize>) {
        if let Some(field_ref) = &self.field_ref {
            let location = field_ref.location.as_ref();
            return (
                Some(location.map_or(&field_ref.source_ref.file, |found| &found.file)),
                location.map(|found| found.line),
            );
        }
        match self.position.as_deref() {
            Some(SourcePosition::Exact { file, line, .. }) => (Some(file), Some(*line)),
            Some(SourcePosition::Input(_)) | None => (None, None),
        }
    }

    /// The message without the name of the object that it is about.
    pub fn bare_message(&self) -> &str {
        self.field_ref.as_ref().map_or(&self.message, |field_ref| &field_ref.bare_message)
    }

    /// Its environment, message and hint, with no line break.
    pub fn on_one_line(&self) -> String {
        let prefix =
            self.environment.as_ref().map(|environment| format!("[{environment}] ")).unwrap_or_default();
        let hint = self.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
        format!("{prefix}{}{hint}", self.message).replace('\n', " ")
    }

    pub fn about_shape(mut self) -> Self {
        if let Some(field_ref) = &mut self.field_ref {
            field_ref.is_about_shape = true;
        }
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(environment) = &self.environment {
            write!(f, "[{environment}] ")?;
        }
        write!(f, "{}", self.message)?;
        if let Some(field_ref) = &self.field_ref {
            write!(f, "\n  in {}", field_ref.source_ref)?;
            if let Some(location) = &field_ref.location {
                write!(f, "\n  at {location}")?;
                location.excerpt.lines().try_for_each(|line| write!(f, "\n  {line}"))?;
            }
        }
        for line in &self.details {
            write!(f, "\n  {line}")?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "\n  hint: {hint}")?;
        }
        Ok(())
    }
}

/// Why a command failed: every error that it gathered before it stopped.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Errors(pub Vec<Diagnostic>);

impl Errors {
    pub fn new(message: impl Into<String>) -> Self {
        Diagnostic::new(message).into()
    }

    pub fn add(&mut self, other: impl Into<Errors>) {
        self.0.extend(other.into().0);
    }

    pub fn with_hint(self, hint: &str) -> Self {
        Self(self.0.into_iter().map(|error| error.hint(hint)).collect())
    }

    pub fn within(self, environment: Option<&Arc<EnvironmentId>>) -> Self {
        Self(
            self.0
                .into_iter()
                .map(|error| Diagnostic { environment: environment.cloned(), ..error })
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `value`, unless an error was gathered.
    pub fn unless_failed<T>(self, value: T) -> Result<T> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    /// Every value, or else every error.
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let (mut values, mut errors) = (Vec::new(), Self::default());
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(error) => errors.add(error),
            }
        }
        errors.unless_failed(values)
    }
}

impl From<Diagnostic> for Errors {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors: Vec<_> = self.0.iter().map(Diagnostic::to_string).collect();
        f.write_str(&errors.join("\n"))
    }
}

/// Turns another crate's error into a [`Errors`] that says what was being done.
pub trait Context<T> {
    fn context(self, doing: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|error| Errors::new(format!("{}: {error}", doing())))
    }
}

/// The innermost error, which is the one that names the cause.
pub fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

/// A hint that names the candidate nearest to a misspelt word, if one is near.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let word = clip(word, 100).to_lowercase();
    candidates
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&word, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= word.len().div_ceil(3))
        .min()
        .map(|(_, name)| format!("did you mean `{name}`?"))
}

/// `a, b and 3 more`.
pub fn list_some(names: &[String], limit: usize) -> String {
    let shown = names[..names.len().min(limit)].join(", ");
    if names.len() > limit { format!("{shown} and {} more", names.len() - limit) } else { shown }
}

/// `text`, cut to `limit` characters.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("replica", Some("replicas"))]
    #[case("Replicas", Some("replicas"))]
    #[case("selcetor", Some("selector"))]
    #[case("colour", None)]
    fn suggests_only_near_words(#[case] word: &str, #[case] nearest: Option<&str>) {
        let hint = did_you_mean(word, ["replicas", "selector", "paused"]);
        assert_eq!(hint, nearest.map(|name| format!("did you mean `{name}`?")));
    }

    #[test]
    fn the_file_and_line_come_from_the_position_and_not_from_the_message() {
        let position = SourcePosition::Exact { file: "a: b.jsonnet".into(), line: 2, column: 7 };
        let error = Diagnostic::in_source(position, "no such field");
        assert_eq!(error.message, "a: b.jsonnet:2:7: no such field");
        assert_eq!(error.file_and_line(), (Some("a: b.jsonnet"), Some(2)));
        assert_eq!(Diagnostic::new("roles team:1:2: it is forbidden").file_and_line(), (None, None));
    }

    #[test]
    fn the_bare_message_leaves_out_the_whole_name_of_its_object() {
        let error = Diagnostic::new("it is refused").at(&SourceRef::default(), FieldPath::default(), false);
        let error = error.about("Role team: admins");
        assert_eq!(error.message, "Role team: admins: it is refused");
        assert_eq!(error.bare_message(), "it is refused");
    }

    #[test]
    fn clips_between_characters() {
        assert_eq!(clip("Zürich", 2), "Zü…");
        assert_eq!(clip("Zürich", 6), "Zürich");
    }
}
