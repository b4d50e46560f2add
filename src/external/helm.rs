//! Renders a chart with `helm template`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::process::Command;

use super::{External, digest_of, program};
use crate::base::text;
use crate::format::yaml;

/// What helm prints before each document, with the path of its template.
const HEADER: &str = "\n---\n# Source: ";

pub enum Chart<'a> {
    /// The bytes of a `.tgz`.
    Archive(&'a [u8]),
    /// The absolute path of a folder or an archive.
    Path(&'a Path),
}

/// The field names are those of Tanka's options.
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

/// What charts are told of a cluster, where their call does not say.
#[derive(Clone, Default)]
pub enum Capabilities {
    /// Whatever helm assumes.
    #[default]
    Helm,
    /// The same for now, and a chart that fails on that is empty.
    Pending,
    Cluster {
        version: String,
        /// Each as `apps/v1`, and as `apps/v1/Deployment`.
        apis: Arc<BTreeSet<String>>,
    },
}

impl Release {
    fn given(&self, capabilities: &Capabilities) -> Self {
        let mut release = self.clone();
        if let Capabilities::Cluster { version, apis } = capabilities {
            release.kube_version.take_if(|own| own.is_empty());
            release.kube_version.get_or_insert_with(|| version.clone());
            release.api_versions.get_or_insert_default().extend(apis.iter().cloned());
        }
        release
    }

    fn flags(&self) -> Vec<String> {
        let given = |name: &str, value: &Option<String>| {
            value.as_ref().filter(|text| !text.is_empty()).map(|text| format!("--{name}={text}"))
        };
        let switches = [
            ("--include-crds", self.include_crds != Some(false)),
            ("--no-hooks", self.no_hooks == Some(true)),
            ("--skip-tests", self.skip_tests == Some(true)),
        ];
        // Without a namespace, helm would take the one of the user's kubeconfig.
        let flags = [
            given("namespace", &self.namespace).or(Some("--namespace=default".into())),
            given("kube-version", &self.kube_version),
        ];
        let flags = flags
            .into_iter()
            .flatten()
            .chain(self.api_versions.iter().flatten().map(|version| format!("--api-versions={version}")));
        flags.chain(switches.into_iter().filter(|(_, on)| *on).map(|(flag, _)| flag.into())).collect()
    }
}

impl External {
    /// The objects of each template, keyed by its path, such as `CHART/templates/service.yaml`.
    pub fn helm(
        &self,
        name: &str,
        chart: &Chart,
        release: &Release,
        rules: yaml::Flavour,
    ) -> Result<Arc<Value>, String> {
        let identity = match chart {
            Chart::Archive(bytes) => digest_of(bytes),
            Chart::Path(path) => path.display().to_string(),
        };
        let rendered = self.charts.get(
            ChartKey { name: name.into(), identity, release: serde_json::json!(release), rules },
            || {
                let release = &release.given(&self.capabilities);
                let output = self.template(name, chart, release)?;
                let mut parts = sections(&output)?;
                // A file in crds/ is printed as it is, and may itself be helm's output, headers and all.
                if parts.iter().any(|(path, _)| is_crd_file(path))
                    && parts
                        .iter()
                        .any(|(path, text)| !is_crd_file(path) && text.contains("CustomResourceDefinition"))
                {
                    let without = Release { include_crds: Some(false), ..release.clone() };
                    let count =
                        parts.len().saturating_sub(sections(&self.template(name, chart, &without)?)?.len());
                    for position in 1..count {
                        if !is_crd_file(parts[position].0) {
                            parts[position].0 = parts[position - 1].0;
                        }
                    }
                }
                by_template(&parts, rules).map(Arc::new)
            },
        );
        match self.capabilities {
            Capabilities::Pending => Ok(rendered.unwrap_or_else(|_| Arc::new(Map::new().into()))),
            _ => rendered,
        }
    }

    pub fn has_rendered_a_chart(&self) -> bool {
        !self.charts.is_empty()
    }

    /// The values that each chart so far has been given.
    pub fn chart_values(&self) -> Vec<Value> {
        self.charts.keys().into_iter().map(|key| key.release["values"].clone()).collect()
    }

    /// One that runs helm again, and repeats nothing else.
    pub fn with_charts_afresh(&self, capabilities: Capabilities) -> Arc<Self> {
        Arc::new(Self {
            settings: self.settings,
            capabilities,
            sops: self.sops.clone(),
            files: self.files.clone(),
            bundles: self.bundles.clone(),
            digests: self.digests.clone(),
            kustomizations: self.kustomizations.clone(),
            ..Self::default()
        })
    }

    /// With `--output-dir` Secrets would reach the disk, and before 3.12 a hook would overwrite its neighbours.
    fn template(&self, name: &str, chart: &Chart, release: &Release) -> Result<String, String> {
        let mut helm = Command::new("helm");
        helm.arg("template").args(release.flags()).args(["--values", "-", "--", name]);
        let _archive = match chart {
            Chart::Archive(bytes) => Some(
                pass_as_unnamed_file(bytes, &mut helm)
                    .map_err(|error| format!("cannot pass the chart to helm: {error}"))?,
            ),
            Chart::Path(path) => {
                helm.arg(path);
                None
            }
        };
        let output = self.run(&mut helm, &release.values.clone().unwrap_or_default().into())?;
        let output = output.ok_or("a chart needs the program `helm`, which is not on PATH")?;
        let text =
            text::decode(&output).map_err(|cause| format!("cannot read what helm printed: {cause}"))?;
        Ok(format!("\n{text}"))
    }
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

/// Each path and its text, with its final newline. `output` starts with a newline.
fn sections(output: &str) -> Result<Vec<(&str, &str)>, String> {
    let starts: Vec<_> = output.match_indices(HEADER).map(|(at, _)| at).collect();
    if !output[..starts.first().copied().unwrap_or(output.len())].trim().is_empty() {
        return Err("helm printed something that names no template".into());
    }
    let ends = starts.iter().skip(1).map(|at| at + 1).chain([output.len()]);
    let section = |(start, end): (&usize, usize)| {
        let text = &output[start + HEADER.len()..end];
        text.split_once('\n').unwrap_or((text, ""))
    };
    Ok(starts.iter().zip(ends).map(section).collect())
}

fn is_crd_file(path: &str) -> bool {
    !path.contains("/templates/") && path.split('/').any(|folder| folder == "crds")
}

fn by_template(sections: &[(&str, &str)], rules: yaml::Flavour) -> Result<Value, String> {
    // An old helm leaves the chart's name out of a CRD's path.
    let chart = sections.iter().find_map(|(path, _)| path.split_once('/').filter(|(top, _)| *top != "crds"));
    let mut templates = BTreeMap::<String, Vec<Value>>::new();
    for (path, text) in sections {
        let path = match chart {
            Some((chart, _)) if path.starts_with("crds/") => format!("{chart}/{path}"),
            _ => (*path).into(),
        };
        let objects = program::documents(&format!("what helm made of {path}"), text.as_bytes(), rules)?;
        templates.entry(path).or_default().extend(objects);
    }
    Ok(templates.into_iter().collect())
}
