//! `scripts/ci/install` and `scripts/ci/publish`.

use std::path::Path;

use serde_json::{Value, json};

use super::project::publish_archive;
use super::stand_in::{StandIn, TOKEN};
use crate::harness::programs::{bash, outcome_of, program};
use crate::harness::{Edit, Sandbox, project_file};

#[test]
fn an_archive_is_installed_only_if_it_has_the_pinned_sum() {
    let sandbox = Sandbox::new();
    let api = StandIn::start();
    let sum = publish_archive(&sandbox, &api);
    let install = |sum: &str| {
        let mut shell = bash(&sandbox, "\"$INSTALL\" prefix && prefix/bin/kubemeld version");
        shell.env("INSTALL", project_file("scripts/ci/install")).env("KUBEMELD_SHA256", sum);
        outcome_of(shell.env("KUBEMELD_ARCHIVE", format!("{}/releases/kubemeld.tar.gz", api.url)))
    };
    install("").fails_with(&["needs its SHA-256"]);
    install(&"0".repeat(64)).fails_with(&["has the sum", &sum]);
    assert!(!sandbox.path("prefix").exists());

    assert!(install(&sum).succeeds().stdout.contains(env!("CARGO_PKG_VERSION")));
    sandbox.file("prefix/bin/kubemeld", "exit 1");
    install(&sum).succeeds();
}

/// A tiny crate takes the place of kubemeld, whose build takes minutes.
#[test]
fn a_build_is_kept_until_the_source_changes() {
    let source = Sandbox::new();
    source.file("Cargo.toml", "[package]\nname = 'kubemeld'\nversion = '0.0.0'\nedition = '2024'\n");
    source.file("Cargo.lock", "version = 4\n[[package]]\nname = 'kubemeld'\nversion = '0.0.0'\n");
    source
        .write("lib/a.libsonnet", "")
        .write("scripts/ci/install", include_str!("../../../scripts/ci/install"));
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    let install = |word: &str| {
        source.file("src/main.rs", format!("fn main() {{ print!(\"{word}\") }}"));
        let mut shell = bash(&source, "bash scripts/ci/install prefix && prefix/bin/kubemeld");
        let outcome = outcome_of(shell.env("PATH", format!("{toolchain}:/usr/bin:/bin")));
        assert_eq!(outcome.succeeds().stdout, word);
        outcome.stderr.contains("Compiling")
    };
    assert_eq!([install("one"), install("one"), install("two")], [true, false, true]);

    program(&source, "git", "init -q").succeeds();
    assert_eq!(program(&source, "git", "status --porcelain prefix").succeeds().stdout, "");
}

#[test]
fn a_release_is_published_once_it_has_its_archives_and_their_sums() {
    let sandbox = Sandbox::new();
    let api = StandIn::start();
    let archive = "kubemeld-1.2.3-linux-x86_64.tar.gz";
    sandbox.file(&format!("dist/{archive}"), "abc");
    let requests = [
        "POST /repos/team/kubemeld/releases",
        &format!("POST /assets?name={archive}"),
        "POST /assets?name=SHA256SUMS",
        "PATCH /repos/team/kubemeld/releases/4",
    ];
    for request in requests {
        api.reply_json(request, json!({"id": 4, "upload_url": format!("{}/assets{{?name,label}}", api.url)}));
    }
    let publish = |tag: &str| {
        outcome_of(bash(&sandbox, "\"$PUBLISH\" dist").envs([
            ("PUBLISH", &*project_file("scripts/ci/publish")),
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_API_URL", &api.url),
            ("GITHUB_REF_NAME", tag),
            ("GITHUB_REPOSITORY", "team/kubemeld"),
            ("GITHUB_RUN_NUMBER", "1"),
            ("GITHUB_TOKEN", TOKEN),
        ]))
    };
    publish("v1.2.4").fails_with(&["not an archive of the tag"]);
    publish("v1.2.3").is_silent();

    let (lines, bodies): (Vec<_>, Vec<_>) = api.state().requests.iter().cloned().unzip();
    assert_eq!(lines, requests);
    let created: Value = serde_json::from_slice(&bodies[0]).unwrap();
    assert_eq!((created.text("/tag_name"), &created["draft"]), ("v1.2.3", &true.into()));
    let sums = format!("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  {archive}\n");
    assert_eq!(bodies[1..], [b"abc", sums.as_bytes(), b"{\"draft\": false}\n"]);
}
