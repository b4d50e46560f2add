//! Reads kubeconfig files, and finds their entries by name.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::ConnectionOptions;
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, did_you_mean};
use crate::format::json::{entries, text};
use crate::format::yaml;

/// A kubeconfig context, with the address of its cluster. What it does not set is empty.
pub struct NamedContext {
    pub name: String,
    pub cluster: String,
    pub server: String,
    pub namespace: String,
}

/// The contexts of all the kubeconfig files. Of several with one name, only the first counts.
pub fn contexts(options: &ConnectionOptions) -> Result<Vec<NamedContext>> {
    let files = Kubeconfigs::of(options)?;
    let mut contexts = Vec::new();
    for entry in files.all("context") {
        let name = text(&entry["name"]);
        let is_first_of_its_name =
            files.find("context", name).is_some_and(|first| std::ptr::eq(first.value, entry));
        if !is_first_of_its_name {
            continue;
        }
        let cluster_name = text(&entry["context"]["cluster"]);
        let server = match files.find("cluster", cluster_name) {
            Some(cluster) => text(&cluster.value["cluster"]["server"]),
            None => "",
        };
        contexts.push(NamedContext {
            name: name.into(),
            cluster: cluster_name.into(),
            server: server.into(),
            namespace: text(&entry["context"]["namespace"]).into(),
        });
    }
    Ok(contexts)
}

/// The documents of all the kubeconfig files. The first to define a name wins.
///
/// A section is `context`, `cluster` or `user`. kube's own reader is not used, since it takes an empty string
/// for a setting, and quotes credentials in its errors.
pub struct Kubeconfigs {
    documents: Vec<Document>,
    /// Where each entry is, by its section and name.
    positions: HashMap<(&'static str, String), EntryPosition>,
}

/// One YAML document of a kubeconfig file.
struct Document {
    file: PathBuf,
    value: Value,
}

/// The index of a document, and that of an entry within one of its sections.
struct EntryPosition {
    document: usize,
    entry: usize,
}

/// A named context, cluster or user, with the file that defines it.
pub struct Entry<'a> {
    pub file: &'a Path,
    value: &'a Value,
}

impl Document {
    fn entries(&self, section: &str) -> &[Value] {
        entries(&self.value[format!("{section}s")])
    }
}

impl Kubeconfigs {
    /// The kubeconfig files that `options` lead to. They are read once for all the clones of `options`.
    pub fn of(options: &ConnectionOptions) -> Result<&Self> {
        options.files.get_or_init(|| Self::read(options)).as_ref().map_err(Errors::clone)
    }

    fn read(options: &ConnectionOptions) -> Result<Self> {
        let mut documents = Vec::new();
        for path in paths(options) {
            documents.extend(read_documents(&path)?);
        }
        let mut positions = HashMap::new();
        for (document_index, document) in documents.iter().enumerate() {
            for section in ["context", "cluster", "user"] {
                for (entry_index, entry) in document.entries(section).iter().enumerate() {
                    let Some(name) = entry["name"].as_str() else { continue };
                    let position = EntryPosition { document: document_index, entry: entry_index };
                    positions.entry((section, name.to_owned())).or_insert(position);
                }
            }
        }
        Ok(Self { documents, positions })
    }

    pub fn current_context(&self) -> Option<&str> {
        let mut names = self.documents.iter().map(|document| text(&document.value["current-context"]));
        names.find(|name| !name.is_empty())
    }

    /// The entries of `section` in every document, even those whose name is taken.
    fn all(&self, section: &str) -> impl Iterator<Item = &Value> {
        self.documents.iter().flat_map(move |document| document.entries(section))
    }

    /// The first entry of `section` that is called `name`.
    pub fn find(&self, section: &'static str, name: &str) -> Option<Entry<'_>> {
        let position = self.positions.get(&(section, name.to_owned()))?;
        let document = &self.documents[position.document];
        Some(Entry { file: &document.file, value: &document.entries(section)[position.entry] })
    }

    /// The settings of the entry called `name`, or empty settings if no name is given.
    pub fn entry<T: DeserializeOwned + Default>(
        &self,
        section: &'static str,
        name: Option<&str>,
    ) -> Result<T> {
        let Some(name) = name else { return Ok(T::default()) };
        let Some(entry) = self.find(section, name) else {
            let hint = did_you_mean(name, self.all(section).map(|entry| text(&entry["name"])));
            let error = Diagnostic::new(format!("the kubeconfig has no {section} `{name}`"));
            return Err(error.maybe_hint(hint).into());
        };
        let folder = entry.file.parent().unwrap_or(entry.file);
        let settings = normalize(&entry.value[section], folder);
        serde_json::from_value(settings).map_err(|error| {
            // The start of the message quotes the value, which may be a credential.
            let error = error.to_string();
            let expected = error.rsplit(", expected ").next().unwrap_or_default();
            let path = entry.file.display();
            Errors::new(format!("the {section} `{name}` in {path} has a wrong value: expected {expected}"))
        })
    }
}

/// The file of `--kubeconfig`, or else the files of `$KUBECONFIG` or `~/.kube/config` that exist.
fn paths(options: &ConnectionOptions) -> Vec<PathBuf> {
    if let Some(path) = &options.kubeconfig {
        return vec![path.clone()];
    }
    let mut paths: Vec<_> = match env::var_os("KUBECONFIG") {
        Some(list) if !list.is_empty() => env::split_paths(&list).collect(),
        _ => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
    };
    paths.retain(|path| !matches!(path.try_exists(), Ok(false)));
    paths
}

fn read_documents(path: &Path) -> Result<Vec<Document>> {
    let cannot_use = || format!("cannot use the kubeconfig {}", path.display());
    let content = crate::base::text::read_file(path).context(cannot_use)?;
    let mut documents = Vec::new();
    for value in yaml::read(&content).context(cannot_use)? {
        let is_config = value.is_object() && matches!(text(&value["kind"]), "" | "Config");
        if !is_config && !value.is_null() {
            return Err(Errors::new(format!("{}: it holds something else", cannot_use())));
        }
        documents.push(Document { file: path.into(), value });
    }
    Ok(documents)
}

/// Rewrites settings as kubectl takes them: empty ones are unset, base64 may be wrapped, and paths start at `folder`.
fn normalize(settings: &Value, folder: &Path) -> Value {
    let in_folder = |path: &Value| folder.join(text(path)).to_string_lossy().into();
    let mut normalized = Map::new();
    for (key, value) in settings.as_object().into_iter().flatten() {
        if value.is_null() || value == "" {
            continue;
        }
        let value = match key.as_str() {
            "exec" | "auth-provider" | "config" => normalize(value, folder),
            _ if !value.is_string() => value.clone(),
            "certificate-authority" | "client-certificate" | "client-key" | "tokenFile" => in_folder(value),
            "command" if text(value).contains('/') => in_folder(value),
            _ if key.ends_with("-data") => text(value).split_whitespace().collect::<String>().into(),
            _ => value.clone(),
        };
        normalized.insert(key.clone(), value);
    }
    Value::Object(normalized)
}
