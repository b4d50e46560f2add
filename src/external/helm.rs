//! Renders a chart with `helm template`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{External, digest_of, program};
use crate::format::yaml;

pub enum Chart<'a> {
    /// The bytes of a `.tgz`.
    Archive(&'a [u8]),
    /// The absolute path of a folder or an archive.
    Path(&'a Path),
}

/// The field names are those of Tanka's options.
#[derive(Default, Serialize, Deserialize)]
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

impl Release {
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
        rules: yaml::Rules,
    ) -> Result<Arc<Value>, String> {
        let identity = match chart {
            Chart::Archive(bytes) => digest_of(bytes),
            Chart::Path(path) => path.display().to_string(),
        };
        self.runs.get((serde_json::json!([name, identity, release]).to_string(), rules), || {
            let cannot = |error: io::Error| format!("cannot use a temporary folder for helm: {error}");
            let scratch = tempfile::tempdir().map_err(cannot)?;
            let [values, archive, out] =
                ["values.json", "chart.tgz", "out"].map(|name| scratch.path().join(name));
            // Values may be secret, so they never go on the command line.
            fs::write(&values, values_file(release)).map_err(cannot)?;
            let chart = match chart {
                Chart::Archive(bytes) => {
                    fs::write(&archive, bytes).map(|()| archive.as_path()).map_err(cannot)?
                }
                Chart::Path(path) => path,
            };
            let mut helm = Command::new("helm");
            helm.arg("template")
                .args(release.flags())
                .arg("--values")
                .arg(&values)
                .arg("--output-dir")
                .arg(&out);
            program::run(helm.args(["--", name]).arg(chart))?
                .ok_or("a chart needs the program `helm`, which is not on PATH")?;
            let mut templates = Map::new();
            for file in files_under(&out).map_err(cannot)? {
                let template = file.strip_prefix(&out).unwrap_or(&file).display().to_string();
                let objects = program::documents(
                    &format!("what helm made of {template}"),
                    &fs::read(&file).map_err(cannot)?,
                    rules,
                )?;
                templates.insert(template, objects.into());
            }
            Ok(Arc::new(templates.into()))
        })
    }
}

/// helm reads this JSON as YAML, which refuses or folds some characters that JSON leaves bare.
fn values_file(release: &Release) -> String {
    let mut text = String::new();
    for character in Value::from(release.values.clone().unwrap_or_default()).to_string().chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                text += &format!("\\u{:04x}", u32::from(character));
            }
            _ => text.push(character),
        }
    }
    text
}

/// None if the folder is absent, as it is when a chart renders nothing.
fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), Vec::from_iter(folder.exists().then(|| folder.to_owned())));
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_dir() { &mut folders } else { &mut files }.push(path);
        }
    }
    Ok(files)
}
