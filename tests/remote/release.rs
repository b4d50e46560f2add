//! `scripts/release`, and the man pages in its archive.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::harness::{Outcome, Sandbox, script};

#[test]
fn the_archive_holds_a_stripped_binary_man_pages_completions_and_docs() {
    let project = Sandbox::bare();
    symlink(env!("CARGO_BIN_EXE_kubemeld"), project.path("built")).unwrap();
    let mut release = Command::new(script("release"));
    release.arg("dist").current_dir(project.path("")).env("KUBEMELD", "built");
    let archive = Outcome::from(release.output().unwrap()).succeeds().stdout.trim_end().to_owned();
    let name = archive.rsplit('/').next().unwrap();
    assert!(name.starts_with(concat!("kubemeld-", env!("CARGO_PKG_VERSION"), "-")), "{name}");
    project.tar(&format!("-xzf dist/{name} --strip-components=1"));

    let size = |name: &str| fs::metadata(project.path(name)).unwrap().len();
    assert!(size("bin/kubemeld") < size("built"));
    for file in [
        "bash-completion/completions/kubemeld",
        "zsh/site-functions/_kubemeld",
        "fish/vendor_completions.d/kubemeld.fish",
        "powershell/kubemeld.ps1",
        "doc/kubemeld/README.md",
        "doc/kubemeld/docs/reference/remote.md",
        "man/man1/kubemeld.1",
    ] {
        assert!(project.read(&format!("share/{file}")).contains("kubemeld"), "{file}");
    }
    let help = Outcome::from(project.isolated(project.path("bin/kubemeld")).arg("--help").output().unwrap());
    for (command, flag) in
        [("update", "dry"), ("lock", "prune"), ("pack", "annotations"), ("httpd", "listen")]
    {
        assert!(help.succeeds().stdout.contains(command));
        let page = project.read(&format!("share/man/man1/kubemeld-{command}.1"));
        assert!(page.contains(".SH OPTIONS") && page.contains(&format!(r"\-\-{flag}")), "{page}");
    }
    assert!(!project.path("share/man/man1/kubemeld-manual.1").exists());
}
