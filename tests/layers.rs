//! A module imports only from those before it, as `docs/contributing/architecture.md` lists them.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn imports_follow_the_table_of_modules() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = fs::read_to_string(root.join("docs/contributing/architecture.md")).unwrap();
    let table =
        manual.lines().skip_while(|line| !line.starts_with("| Modules")).take_while(|line| !line.is_empty());
    let rows: Vec<Vec<_>> =
        table.map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2).collect()).collect();
    let (order, used) = (rows.concat(), Regex::new(r"crate::(\w+)").unwrap());
    let position = |name: &str| {
        order.iter().position(|module| *module == name).unwrap_or_else(|| panic!("{name} is not listed"))
    };
    for file in files_under(&root.join("src")).iter().filter(|file| file.extension() == Some("rs".as_ref())) {
        let module = file.strip_prefix(root.join("src")).unwrap().iter().next().unwrap().to_str().unwrap();
        // `base` and `format` need each other: an error holds a field's path.
        let own = position(module.trim_end_matches(".rs")).max(position("format"));
        for import in used.captures_iter(&fs::read_to_string(file).unwrap()) {
            assert!(position(&import[1]) <= own, "{} uses {}", file.display(), &import[1]);
        }
    }
}

#[test]
fn the_repository_has_one_package_so_that_cargo_install_needs_no_name() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries =
        walkdir::WalkDir::new(root).into_iter().filter_entry(|entry| entry.path() != root.join("target"));
    assert_eq!(entries.flatten().filter(|entry| entry.file_name() == "Cargo.toml").count(), 1);
}
