//! The manual's links lead somewhere, and its page of settings is complete.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

fn files_in(name: &str) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).into_iter();
    entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file())
}

/// A page without its code blocks.
fn prose_of(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors_of(page: &Path) -> Vec<String> {
    let punctuation = Regex::new(r"[^\w -]").unwrap();
    let prose = prose_of(page);
    let headings = prose.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    headings.map(|(_, title)| punctuation.replace_all(title, "").replace(' ', "-").to_lowercase()).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)#?([^):]*)\)").unwrap();
    let mut broken = Vec::new();
    for page in ["README.md", "CHANGELOG.md", "docs"].into_iter().flat_map(files_in) {
        for found in link.captures_iter(&prose_of(&page)) {
            let (whole, [file, anchor]) = found.extract();
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors_of(&target).contains(&anchor.into())) {
                broken.push(format!("{}: {whole}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_page_of_settings_has_every_annotation_and_variable() {
    let page = include_str!("../docs/reference/settings.md");
    let name = Regex::new(r#"&str = "(kubemeld/[a-z-]+)"|"(KUBEMELD_[A-Z_]+)""#).unwrap();
    let mut names = BTreeSet::new();
    // The evaluator's names of that form are native functions.
    for file in files_in("src").filter(|file| !file.ends_with("runtime/decryption.rs")) {
        let code = fs::read_to_string(file).unwrap_or_default();
        names.extend(name.captures_iter(&code).map(|found| found.extract::<1>().1[0].to_owned()));
    }
    assert!(names.len() > 15, "{names:?}");
    names.retain(|name| !page.contains(&format!("`{name}`")));
    assert!(names.is_empty(), "{names:?}");
}
