//! Finds the real programs, through the project's own scripts.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::Outcome;

pub fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts").join(name)
}

fn on_path(name: &str) -> Option<PathBuf> {
    find(name, &env::var("PATH").unwrap())
}

pub fn tool(name: &str) -> PathBuf {
    static RENDERERS: LazyLock<String> = LazyLock::new(|| printed_by("render-tools"));
    static REGISTRY: LazyLock<String> = LazyLock::new(|| printed_by("registry-binary"));
    static ENCRYPTERS: LazyLock<String> = LazyLock::new(|| printed_by("sops-binaries"));
    static HELM_3: LazyLock<String> = LazyLock::new(|| printed_by("helm-3-binary"));
    let found = match name {
        "helm-3" => find("helm", &HELM_3),
        "age-keygen" | "sops" => find(name, &ENCRYPTERS),
        "helm" | "kustomize" => find(name, &RENDERERS),
        "crane" => find(name, &REGISTRY),
        "kubectl" => find(name, &printed_by("server-binaries")),
        _ => on_path(name),
    };
    found.unwrap_or_else(|| panic!("the tests need the program {name}"))
}

/// Our own `PATH`, with the program's folder before it.
#[allow(dead_code, reason = "not every suite needs it")]
pub fn path_with(name: &str) -> std::ffi::OsString {
    let usual = env::var_os("PATH").unwrap();
    env::join_paths(tool(name).parent().map(PathBuf::from).into_iter().chain(env::split_paths(&usual)))
        .unwrap()
}

fn find(name: &str, folders: &str) -> Option<PathBuf> {
    env::split_paths(folders).map(|folder| folder.join(name)).find(|file| file.is_file())
}

fn printed_by(name: &str) -> String {
    Outcome::from(Command::new(script(name)).output().unwrap()).succeeds().stdout.trim_end().into()
}
