//! Which local charts and kustomizations may be rendered once remote code has been loaded.
//!
//! A value does not know who made it, and remote code can call through a local library. So what counts is
//! what the local files say.

use std::path::{Component, Path};

use crate::base::files::real_path;
use crate::jsonnet::ImportSource;
use crate::jsonnet::source::{SourceFile, SourceFiles};
use crate::jsonnet::syntax::Expression;

/// `folder` is that of `called_from`, and `path` starts there.
pub fn allows(
    files: &SourceFiles,
    variables: &[String],
    called_from: &str,
    folder: &Path,
    path: &str,
    working_directory: &Path,
) -> bool {
    let mut local = files.loaded();
    if !local.iter().any(|file| matches!(file.import_source, ImportSource::Remote(_))) {
        return true;
    }
    local.retain(|file| matches!(file.import_source, ImportSource::File(_) | ImportSource::Inline { .. }));
    let any_written = |test: &dyn Fn(&str) -> bool| {
        variables.iter().any(|text| test(text)) || local.iter().any(|file| has_string(file, test))
    };
    let is_written = |text: &str| any_written(&|written| written == text);
    if local.iter().any(|file| hands_over(file, folder, working_directory)) {
        stays_inside(path) || any_written(&|written| written == path || leads_to(written, path))
    } else {
        is_written(called_from) && is_written(path)
    }
}

fn has_string(file: &SourceFile, test: &dyn Fn(&str) -> bool) -> bool {
    let program = &file.program;
    let tree = &file.program.tree;
    tree.ids().any(|id| matches!(tree[id].form, Expression::String) && test(&program.string(tree[id].span)))
}

/// Whether the file lies in `folder` and uses `std.thisFile`.
fn hands_over(file: &SourceFile, folder: &Path, working_directory: &Path) -> bool {
    let own = match &file.import_source {
        ImportSource::File(path) => path.parent().unwrap_or(path),
        _ => &working_directory.join("."),
    };
    let program = &file.program;
    let tree = &file.program.tree;
    tree.ids()
        .any(|id| matches!(tree[id].form, Expression::Member(_, name) if program.source(name) == "thisFile"))
        && real_path(own) == real_path(folder)
}

fn stays_inside(path: &str) -> bool {
    Path::new(path).components().all(|part| part != Component::ParentDir)
}

/// Whether `written` names a folder around `path`, as `'../charts/'` and `'../charts/%s'` do.
fn leads_to(written: &str, path: &str) -> bool {
    let start = written.split('%').next().unwrap_or_default();
    matches!(Path::new(start).components().next_back(), Some(Component::Normal(_)))
        && path.strip_prefix(start).is_some_and(stays_inside)
}
