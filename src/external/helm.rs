//! Renders a chart with `helm template`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::process::Command;

use super::{digest_of, program};
use crate::base::text;
use crate::format::yaml;

/// What helm prints before each document, with the path of its template.
const HEADER: &str = "\n---\n# Source: ";

/// Where a chart's content is.
pub enum Chart<'a> {
    /// The bytes of a `.tgz`.
    Archive(&'a [u8]),
    /// The absolute path of a folder or an archive.
    Path(&'a Path),
}

/// The values and options that a chart is rendered with. The field names are those of Tanka's options.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Release {
    pub values: Option<Map<String, Value>>,
    pub namespace: Option<String>,
    pub kube_version: Option<String>,
    pub api_versions: Option<Vec<String>>,
    #[serde(alias = "includeCRDs")]
    pub include_crds: Option<bool>,
    pub no_hooks: Option<bool>,
    pub skip_tests: Option<bool>,
}

/// All that one rendering of a chart depends on, but for the cluster's capabilities.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ChartKey {
    name: String,
    /// The chart's path, or the digest of its archive.
    identity: String,
    release: Value,
    rules: yaml::Flavour,
}

impl ChartKey {
    pub fn new(name: &str, chart: &Chart, release: &Release, rules: yaml::Flavour) -> Self {
        let identity = match chart {
            Chart::Archive(bytes) => digest_of(bytes),
            Chart::Path(path) => path.display().to_string(),
        };
        Self { name: name.into(), identity, release: serde_json::json!(release), rules }
    }

    /// The values that the chart is given.
    pub fn values(&self) -> &Value {
        &self.release["values"]
    }
}

/// What charts are told of the cluster, where their own options do not say.
#[derive(Clone, Default)]
pub enum Capabilities {
    /// Charts get whatever helm assumes.
    #[default]
    Helm,
    /// The cluster is not known yet. Charts get what helm assumes, and a chart that fails on that is empty.
    Pending,
    /// Charts get the version and the APIs of the real cluster.
    Cluster {
        version: String,
        /// Each API version as `apps/v1`, and each kind as `apps/v1/Deployment`.
        apis: Arc<BTreeSet<String>>,
    },
}

impl Release {
    /// This release with the cluster's APIs added, and with the cluster's version unless it sets its own.
    pub(super) fn with_capabilities(&self, capabilities: &Capabilities) -> Self {
        let mut release = self.clone();
        if let Capabilities::Cluster { version, apis } = capabilities {
            if non_empty(&release.kube_version).is_none() {
                release.kube_version = Some(version.clone());
            }
            release.api_versions.get_or_insert_default().extend(apis.iter().cloned());
        }
        release
    }

    /// The flags of `helm template` for these options.
    fn flags(&self) -> Vec<String> {
        // Without a namespace, helm would take the one of the user's kubeconfig.
        let namespace = non_empty(&self.namespace).unwrap_or("default");
        let mut flags = vec![format!("--namespace={namespace}")];
        if let Some(version) = non_empty(&self.kube_version) {
            flags.push(format!("--kube-version={version}"));
        }
        for version in self.api_versions.iter().flatten() {
            flags.push(format!("--api-versions={version}"));
        }
        if self.include_crds != Some(false) {
            flags.push("--include-crds".into());
        }
        if self.no_hooks == Some(true) {
            flags.push("--no-hooks".into());
        }
        if self.skip_tests == Some(true) {
            flags.push("--skip-tests".into());
        }
        flags
    }
}

fn non_empty(option: &Option<String>) -> Option<&str> {
    option.as_deref().filter(|text| !text.is_empty())
}

/// The text after one `# Source:` header of helm's output.
struct Section<'a> {
    /// The path of the template or CRD file that the text came from.
    path: &'a str,
    /// The text, with its final newline.
    text: &'a str,
}

/// Renders `chart` as the release `name`. Gives the objects of each template, keyed by its path.
pub(super) fn render(
    name: &str,
    chart: &Chart,
    release: &Release,
    rules: yaml::Flavour,
    request_timeout: Duration,
) -> Result<Value, String> {
    let output = run_template(name, chart, release, request_timeout)?;
    let mut all_sections = sections(&output)?;
    if may_have_headers_within_crd_files(&all_sections) {
        // CRD files are printed first, so a run without them tells how many sections are theirs.
        let without_crds = Release { include_crds: Some(false), ..release.clone() };
        let template_count = sections(&run_template(name, chart, &without_crds, request_timeout)?)?.len();
        let crd_count = all_sections.len().saturating_sub(template_count);
        for position in 1..crd_count {
            if !is_crd_file(all_sections[position].path) {
                all_sections[position].path = all_sections[position - 1].path;
            }
        }
    }
    by_template(&all_sections, rules)
}

/// Whether a section that names a template may really be part of a CRD file.
/// A file in `crds/` is printed as it is, and may itself be helm's output, headers and all.
fn may_have_headers_within_crd_files(sections: &[Section]) -> bool {
    let is_crd_in_a_template =
        |section: &Section| !is_crd_file(section.path) && section.text.contains("CustomResourceDefinition");
    sections.iter().any(|section| is_crd_file(section.path)) && sections.iter().any(is_crd_in_a_template)
}

/// Runs `helm template`, and gives its output after a newline.
///
/// With `--output-dir` Secrets would reach the disk, and before helm 3.12 a hook would overwrite the other
/// objects of its file.
fn run_template(
    name: &str,
    chart: &Chart,
    release: &Release,
    request_timeout: Duration,
) -> Result<String, String> {
    let mut helm = Command::new("helm");
    helm.arg("template").args(release.flags()).args(["--values", "-", "--", name]);
    // The archive's file must stay open until helm has run.
    let _archive = match chart {
        Chart::Archive(bytes) => {
            let file = pass_as_unnamed_file(bytes, &mut helm);
            Some(file.map_err(|error| format!("cannot pass the chart to helm: {error}"))?)
        }
        Chart::Path(path) => {
            helm.arg(path);
            None
        }
    };
    let values = Value::Object(release.values.clone().unwrap_or_default());
    let output = program::run(&mut helm, &values, request_timeout)?;
    let output = output.ok_or("a chart needs the program `helm`, which is not on PATH")?;
    let text = text::decode(&output).map_err(|cause| format!("cannot read what helm printed: {cause}"))?;
    Ok(format!("\n{text}"))
}

/// Adds an argument that names a file with this content. It has no name on disk, so no signal can leave it behind.
fn pass_as_unnamed_file(content: &[u8], command: &mut Command) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(content)?;
    file.rewind()?;
    let descriptor = file.as_raw_fd();
    command.arg(format!("/dev/fd/{descriptor}"));
    // SAFETY: fcntl is safe between fork and exec. It lets this one child keep the file open.
    unsafe {
        command.pre_exec(move || match libc::fcntl(descriptor, libc::F_SETFD, 0) {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        });
    }
    Ok(file)
}

/// Splits helm's output at its headers. `output` must start with a newline.
fn sections(output: &str) -> Result<Vec<Section<'_>>, String> {
    let starts: Vec<_> = output.match_indices(HEADER).map(|(at, _)| at).collect();
    let first_start = starts.first().copied().unwrap_or(output.len());
    if !output[..first_start].trim().is_empty() {
        return Err("helm printed something that names no template".into());
    }
    let mut sections = Vec::new();
    for (index, start) in starts.iter().enumerate() {
        // The newline that starts the next header also ends this section.
        let end = starts.get(index + 1).map_or(output.len(), |next| next + 1);
        let after_header = &output[start + HEADER.len()..end];
        let (path, text) = after_header.split_once('\n').unwrap_or((after_header, ""));
        sections.push(Section { path, text });
    }
    Ok(sections)
}

/// Whether `path` is that of a file in a chart's `crds/` folder.
fn is_crd_file(path: &str) -> bool {
    !path.contains("/templates/") && path.split('/').any(|folder| folder == "crds")
}

/// Parses the sections, and gives the objects of each path.
fn by_template(sections: &[Section], rules: yaml::Flavour) -> Result<Value, String> {
    let chart_name = sections.iter().find_map(|section| chart_name_in(section.path));
    let mut templates = BTreeMap::<String, Vec<Value>>::new();
    for Section { path, text } in sections {
        let path = match chart_name {
            Some(chart_name) if path.starts_with("crds/") => format!("{chart_name}/{path}"),
            _ => (*path).into(),
        };
        let objects = program::documents(&format!("what helm made of {path}"), text.as_bytes(), rules)?;
        templates.entry(path).or_default().extend(objects);
    }
    Ok(templates.into_iter().collect())
}

/// The chart's name, which is the first folder of a path. An old helm leaves it out of the path of a CRD file.
fn chart_name_in(path: &str) -> Option<&str> {
    let (first_folder, _) = path.split_once('/')?;
    if first_folder == "crds" { None } else { Some(first_folder) }
}
