//! Errors as users read them: a cause, where it arose and what to do.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::Arc;

use super::notice::EnvironmentId;
use crate::format::field_path::FieldPath;

pub type Result<T, E = Errors> = std::result::Result<T, E>;

/// One error or warning.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnostic {
    pub message: String,
    pub field_ref: Option<Box<FieldRef>>,
    /// The position that the message starts with, for an error in Jsonnet.
    pub position: Option<Box<SourcePosition>>,
    /// Further lines, such as a source excerpt or a trace.
    pub details: Vec<String>,
    pub hint: Option<String>,
    pub environment: Option<Arc<EnvironmentId>>,
}

/// The object and field of the config that an error is about.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldRef {
    pub source_ref: SourceRef,
    /// The field within the object. It is empty for the object as a whole.
    pub field: FieldPath,
    /// The object, as the message names it.
    pub object_name: Option<String>,
    /// The error's message without the name of its object: the field, if there is one, and what is wrong.
    pub bare_message: String,
    /// Whether the field's source text must not be shown.
    pub may_be_secret: bool,
    /// The name of the validation rule that the field breaks.
    pub rule: Option<&'static str>,
    /// Whether a key or a type is wrong, whatever the value.
    pub is_about_shape: bool,
    /// What names the failure, if other objects may meet the very same one, such as a missing namespace.
    pub common_cause: Option<String>,
    /// The line that gave the field its value, once that has been looked for.
    pub location: Option<Location>,
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub file: String,
    pub line: usize,
    /// The line's text with its number, clipped to the field. It may be empty.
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
    /// A position that is shown as `file:line:column`. Lines and columns count from 1.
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
        if let Some(field_ref) = &mut self.field_ref {
            field_ref.object_name.get_or_insert_with(|| object.to_string());
        }
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.maybe_hint(Some(hint.into()))
    }

    /// Sets the hint if `hint` has one, and else keeps the present hint.
    pub fn maybe_hint(mut self, hint: Option<String>) -> Self {
        self.hint = hint.or(self.hint);
        self
    }

    /// Adds each line of `text` below the message.
    pub fn detail(mut self, text: impl AsRef<str>) -> Self {
        self.details.extend(text.as_ref().lines().map(String::from));
        self
    }

    /// Says which object and field the error is about. The message so far becomes its [`FieldRef::bare_message`].
    pub fn at(mut self, source_ref: &SourceRef, field: FieldPath, may_be_secret: bool) -> Self {
        let source_ref = source_ref.clone();
        self.field_ref = Some(Box::new(FieldRef {
            source_ref,
            field,
            object_name: None,
            bare_message: self.message.clone(),
            may_be_secret,
            rule: None,
            is_about_shape: false,
            common_cause: None,
            location: None,
        }));
        self
    }

    /// The file and line of the field that the error is about, or else of its position in Jsonnet.
    pub fn file_and_line(&self) -> (Option<&str>, Option<usize>) {
        if let Some(field_ref) = &self.field_ref {
            return match &field_ref.location {
                Some(location) => (Some(&location.file), Some(location.line)),
                None => (Some(&field_ref.source_ref.file), None),
            };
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

    /// The error's environment, message and hint, with no line break.
    pub fn on_one_line(&self) -> String {
        let mut line = match &self.environment {
            Some(environment) => format!("[{environment}] {}", self.message),
            None => self.message.clone(),
        };
        if let Some(hint) = &self.hint {
            line += &format!("; {hint}");
        }
        line.replace('\n', " ")
    }

    /// Notes that other objects may meet the very same failure, which `cause` names. It does nothing before [`Self::at`].
    pub fn with_common_cause(mut self, cause: Option<String>) -> Self {
        if let Some(field_ref) = &mut self.field_ref {
            field_ref.common_cause = cause;
        }
        self
    }

    /// Notes that a key or a type is wrong, whatever the value. It does nothing before [`Self::at`].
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
                for line in location.excerpt.lines() {
                    write!(f, "\n  {line}")?;
                }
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

    /// Gives every error this hint.
    pub fn with_hint(self, hint: &str) -> Self {
        Self(self.0.into_iter().map(|error| error.hint(hint)).collect())
    }

    /// Keeps the first error of each common cause, and has it name the other objects.
    pub fn fold_common_causes(self) -> Self {
        let mut errors = Vec::new();
        let mut others = HashMap::<String, (usize, Vec<String>)>::new();
        for error in self.0 {
            let cause = error.field_ref.as_ref().and_then(|field_ref| field_ref.common_cause.clone());
            match cause.map(|cause| others.entry(cause)) {
                Some(Entry::Occupied(mut known)) => {
                    let (_, names) = known.get_mut();
                    names.extend(error.field_ref.and_then(|field_ref| field_ref.object_name));
                }
                Some(Entry::Vacant(new)) => {
                    new.insert((errors.len(), Vec::new()));
                    errors.push(error);
                }
                None => errors.push(error),
            }
        }
        for (position, names) in others.into_values().filter(|(_, names)| !names.is_empty()) {
            errors[position].details.push(format!("the same goes for {}", list_some(&names, 20)));
        }
        Self(errors)
    }

    /// Says of every error that it is about `environment`.
    pub fn within(mut self, environment: Option<&Arc<EnvironmentId>>) -> Self {
        for error in &mut self.0 {
            error.environment = environment.cloned();
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives `value` if there is no error, and else the errors.
    pub fn into_result<T>(self, value: T) -> Result<T> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    /// Gives every value of `results` if all have succeeded, and else every error.
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let mut values = Vec::new();
        let mut errors = Self::default();
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(error) => errors.add(error),
            }
        }
        errors.into_result(values)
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

/// Turns another crate's error into [`Errors`] that say what was being done.
pub trait Context<T> {
    fn context(self, doing: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|error| Errors::new(format!("{}: {error}", doing())))
    }
}

/// The message of the innermost error, which is the one that names the cause.
pub fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

/// A hint that names the candidate nearest to a misspelt word, if one is near.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let word = clip(word, 100).to_lowercase();
    let max_distance = word.len().div_ceil(3);
    let distance_to = |name: &str| strsim::damerau_levenshtein(&word, &name.to_lowercase());
    let (distance, nearest) = candidates.into_iter().map(|name| (distance_to(name), name)).min()?;
    if distance > max_distance {
        return None;
    }
    Some(format!("did you mean `{nearest}`?"))
}

/// Lists the first `limit` names and counts the rest, as in `a, b and 3 more`.
pub fn list_some(names: &[String], limit: usize) -> String {
    let shown = names[..names.len().min(limit)].join(", ");
    if names.len() > limit { format!("{shown} and {} more", names.len() - limit) } else { shown }
}

/// Cuts `text` to `limit` characters, and marks a cut with `…`.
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
