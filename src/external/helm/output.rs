//! Reads what `helm template` prints.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::external::program;
use crate::format::yaml;

/// What helm prints before each document, with the path of its template.
const HEADER: &str = "\n---\n# Source: ";

/// The objects of each template, by a path such as `CHART/templates/service.yaml`.
pub type Templates = BTreeMap<String, Vec<Value>>;

/// The text after one `# Source:` header of helm's output.
#[derive(Serialize, Deserialize)]
pub struct Section {
    /// The path of the template or CRD file that the text came from.
    path: String,
    /// The text, with its final newline.
    text: String,
}

/// Splits helm's output at its headers.
pub fn sections(output: &str) -> Result<Vec<Section>, String> {
    let output = format!("\n{output}");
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
        sections.push(Section { path: path.into(), text: text.into() });
    }
    Ok(sections)
}

/// Whether a section that names a template may really be part of a CRD file.
/// A file in `crds/` is printed as it is, and may itself be helm's output, headers and all.
pub fn may_have_headers_within_crd_files(sections: &[Section]) -> bool {
    let is_crd_in_a_template =
        |section: &Section| !is_crd_file(&section.path) && section.text.contains("CustomResourceDefinition");
    sections.iter().any(|section| is_crd_file(&section.path)) && sections.iter().any(is_crd_in_a_template)
}

/// Gives each of the first `crd_count` sections, which are all from CRD files, the path of the file that it is part of.
pub fn join_crd_files(sections: &mut [Section], crd_count: usize) {
    for position in 1..crd_count {
        if !is_crd_file(&sections[position].path) {
            sections[position].path = sections[position - 1].path.clone();
        }
    }
}

/// Whether `path` is that of a file in a chart's `crds/` folder.
fn is_crd_file(path: &str) -> bool {
    !path.contains("/templates/") && path.split('/').any(|folder| folder == "crds")
}

/// Parses the sections, and gives the objects of each path.
pub fn by_template(sections: &[Section], rules: yaml::Flavour) -> Result<Templates, String> {
    let chart_name = sections.iter().find_map(|section| chart_name_in(&section.path));
    let mut templates = Templates::new();
    for Section { path, text } in sections {
        let path = match chart_name {
            Some(chart_name) if path.starts_with("crds/") => format!("{chart_name}/{path}"),
            _ => path.clone(),
        };
        let objects = program::documents(&format!("what helm made of {path}"), text.as_bytes(), rules)?;
        templates.entry(path).or_default().extend(objects);
    }
    Ok(templates)
}

/// The chart's name, which is the first folder of a path. An old helm leaves it out of the path of a CRD file.
fn chart_name_in(path: &str) -> Option<&str> {
    let (first_folder, _) = path.split_once('/')?;
    if first_folder == "crds" { None } else { Some(first_folder) }
}
