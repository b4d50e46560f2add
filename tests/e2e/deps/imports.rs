//! `deps` lists an entry point's imports, or the entry points that a change affects.

use rstest::rstest;

use crate::harness::Sandbox;

fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.file("prod/main.jsonnet", "(import 'app.libsonnet') + { motd: importstr '../motd.txt' }");
    sandbox.file("test/main.jsonnet", "import 'app.libsonnet'");
    sandbox.file("vendor/app.libsonnet", "{ base: import 'base.libsonnet' }");
    sandbox.file("vendor/base.libsonnet", "{ app:: import 'app.libsonnet' }");
    sandbox.file("motd.txt", "import 'not-code'");
    sandbox.file("README.md", "");
    sandbox
}

const BOTH: [&str; 5] = ["deps", "-J", "vendor", "prod/main.jsonnet", "test/main.jsonnet"];

#[test]
fn it_follows_the_search_path_through_cycles() {
    let sandbox = repository();
    let one = sandbox.run(&BOTH[..4]);
    assert_eq!(one.succeeds().stdout, "motd.txt\nvendor/app.libsonnet\nvendor/base.libsonnet\n");
    assert!(sandbox.run(&BOTH).succeeds().stdout.ends_with("test/main.jsonnet: vendor/base.libsonnet\n"));
}

#[rstest]
#[case(&["motd.txt"], "prod/main.jsonnet\n")]
#[case(&["README.md", "./test/main.jsonnet"], "test/main.jsonnet\n")]
#[case(&["vendor"], "prod/main.jsonnet\ntest/main.jsonnet\n")]
#[case(&["README.md", "deleted.txt"], "")]
#[case(&[], "")]
fn changed_prints_the_affected_entry_points(#[case] changed: &[&str], #[case] affected: &str) {
    let sandbox = repository();
    assert_eq!(sandbox.kubemeld(&BOTH).args(["--changed"]).args(changed).run().succeeds().stdout, affected);
}

#[test]
fn a_deleted_import_affects_its_importer() {
    let sandbox = repository();
    std::fs::remove_file(sandbox.path("motd.txt")).unwrap();
    let found = sandbox.kubemeld(&BOTH).args(["--changed", "motd.txt"]).run();
    assert_eq!(found.succeeds().stdout, "prod/main.jsonnet\n");
    sandbox.run(&["deps", "missing.jsonnet"]).fails_with(&["missing.jsonnet"]);
}
