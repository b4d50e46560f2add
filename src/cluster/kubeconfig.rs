//! Reads kubeconfig files, and finds their entries by name.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::ConnectionOptions;
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, did_you_mean};
use crate::format::json::{entries, text};
use crate::format::yaml;

pub struct NamedContext {
    pub name: String,
    pub cluster: String,
    pub server: String,
    pub namespace: String,
}

pub fn contexts(options: &ConnectionOptions) -> Result<Vec<NamedContext>> {
    let files = Kubeconfigs::of(options)?;
    let in_force = files.all("context").map(|(_, entry)| entry).filter(|entry| {
        files.find("context", text(&entry["name"])).is_some_and(|(_, first)| std::ptr::eq(first, *entry))
    });
    let contexts = in_force.map(|entry| {
        let cluster = files.find("cluster", text(&entry["context"]["cluster"]));
        NamedContext {
            name: text(&entry["name"]).into(),
            cluster: text(&entry["context"]["cluster"]).into(),
            server: cluster.map_or("", |(_, cluster)| text(&cluster["cluster"]["server"])).into(),
            namespace: text(&entry["context"]["namespace"]).into(),
        }
    });
    Ok(contexts.collect())
}

/// The kubeconfig documents with their paths. The first to define a name wins.
///
/// kube's own reader takes an empty string for a setting, and quotes credentials in its errors.
pub struct Kubeconfigs {
    documents: Vec<(PathBuf, Value)>,
    /// By section and name, the numbers of the document and of the entry.
    positions: HashMap<(&'static str, String), (usize, usize)>,
}

impl Kubeconfigs {
    /// Read once for all the copies of `options`.
    pub fn of(options: &ConnectionOptions) -> Result<&Self> {
        options.files.get_or_init(|| Self::read(options)).as_ref().map_err(Errors::clone)
    }

    fn read(options: &ConnectionOptions) -> Result<Self> {
        let mut paths: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        paths.retain(|path| !matches!(path.try_exists(), Ok(false)));
        let mut files = Vec::new();
        for path in options.kubeconfig.clone().map_or(paths, |path| vec![path]) {
            let cannot = || format!("cannot use the kubeconfig {}", path.display());
            for document in
                yaml::read(&crate::base::text::read_file(&path).context(cannot)?).context(cannot)?
            {
                let is_config = document.is_object() && matches!(text(&document["kind"]), "" | "Config");
                if !is_config && !document.is_null() {
                    return Err(Errors::new(format!("{}: it holds something else", cannot())));
                }
                files.push((path.clone(), document));
            }
        }
        let mut positions = HashMap::new();
        for (file, (_, document)) in files.iter().enumerate() {
            for section in ["context", "cluster", "user"] {
                for (index, entry) in entries(&document[format!("{section}s")]).iter().enumerate() {
                    if let Some(name) = entry["name"].as_str() {
                        positions.entry((section, name.to_owned())).or_insert((file, index));
                    }
                }
            }
        }
        Ok(Self { documents: files, positions })
    }

    pub fn current_context(&self) -> Option<&str> {
        self.documents
            .iter()
            .map(|(_, document)| text(&document["current-context"]))
            .find(|name| !name.is_empty())
    }

    /// Each `context`, `cluster` or `user`, with its file.
    fn all(&self, section: &str) -> impl Iterator<Item = (&PathBuf, &Value)> {
        self.documents.iter().flat_map(move |(path, document)| {
            entries(&document[format!("{section}s")]).iter().map(move |entry| (path, entry))
        })
    }

    pub fn find(&self, section: &'static str, name: &str) -> Option<(&PathBuf, &Value)> {
        let (file, index) = *self.positions.get(&(section, name.to_owned()))?;
        let (path, document) = &self.documents[file];
        Some((path, &document[format!("{section}s")][index]))
    }

    /// The settings of the entry called `name`, or none if no name is given.
    pub fn entry<T: DeserializeOwned + Default>(
        &self,
        section: &'static str,
        name: Option<&str>,
    ) -> Result<T> {
        let Some(name) = name else { return Ok(T::default()) };
        let (path, entry) = self.find(section, name).ok_or_else(|| {
            let hint = did_you_mean(name, self.all(section).map(|(_, entry)| text(&entry["name"])));
            Diagnostic::new(format!("the kubeconfig has no {section} `{name}`")).maybe_hint(hint)
        })?;
        let settings = normalize(&entry[section], path.parent().unwrap_or(path));
        serde_json::from_value(settings).map_err(|error| {
            // The start of the message quotes the value, which may be a credential.
            let error = error.to_string();
            let expected = error.rsplit(", expected ").next().unwrap_or_default();
            let path = path.display();
            Errors::new(format!("the {section} `{name}` in {path} has a wrong value: expected {expected}"))
        })
    }
}

/// Settings as kubectl takes them: empty ones are unset, base64 may be wrapped, and paths start at `folder`.
fn normalize(settings: &Value, folder: &Path) -> Value {
    let beside = |path: &Value| folder.join(text(path)).to_string_lossy().into();
    let fields = settings.as_object().into_iter().flatten();
    let fields = fields.filter(|(_, value)| !value.is_null() && *value != "").map(|(key, value)| {
        let value = match key.as_str() {
            "exec" | "auth-provider" | "config" => normalize(value, folder),
            _ if !value.is_string() => value.clone(),
            "certificate-authority" | "client-certificate" | "client-key" | "tokenFile" => beside(value),
            "command" if text(value).contains('/') => beside(value),
            _ if key.ends_with("-data") => text(value).split_whitespace().collect::<String>().into(),
            _ => value.clone(),
        };
        (key.clone(), value)
    });
    Value::Object(fields.collect())
}
