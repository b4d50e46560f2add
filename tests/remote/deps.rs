//! `deps --changed`, for the charts and kustomizations that natives open.

use std::os::unix::fs::symlink;

use rstest::rstest;

use crate::harness::Project;

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}";
const ALL: &str = "deps chart.jsonnet again.jsonnet prod.jsonnet unused.jsonnet --changed";

fn repository() -> Project {
    let project = Project::new();
    project
        .install(&["helm", "kustomize"])
        .file("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .file("shop/templates/web.yaml", SETTINGS)
        .file("common/_names.tpl", "")
        .file("base/kustomization.yaml", "resources: [web.yaml]")
        .file("base/web.yaml", SETTINGS)
        .file("prod/kustomization.yaml", "\u{feff}resources:\r\n- ../base\r\n")
        .file(
            "lib.libsonnet",
            "{ chart:: std.native('helmTemplate')('shop', 'shop', { calledFrom: std.thisFile }) }",
        )
        .file("chart.jsonnet", "(import 'lib.libsonnet').chart")
        .file("again.jsonnet", "(import 'lib.libsonnet').chart")
        .file("unused.jsonnet", "import 'lib.libsonnet'")
        .file("prod.jsonnet", "std.native('kustomizeBuild')('prod', { calledFrom: std.thisFile })");
    symlink("../../common/_names.tpl", project.path("shop/templates/_names.tpl")).unwrap();
    project
}

#[rstest]
#[case("shop/templates/web.yaml", "chart again")]
#[case("shop/templates/deleted.yaml", "chart again")]
#[case("common", "chart again")]
#[case("prod/kustomization.yaml", "prod")]
#[case("base/web.yaml", "prod")]
#[case("shopping.md", "")]
fn an_entry_point_is_affected_by_what_it_opens(#[case] changed: &str, #[case] affected: &str) {
    let found = repository().run(&format!("{ALL} {changed}"));
    assert_eq!(found.succeeds().text().replace(".jsonnet\n", " ").trim(), affected);
}

#[test]
fn one_that_cannot_be_evaluated_counts_as_affected() {
    let project = repository();
    std::fs::remove_dir_all(project.path("base")).unwrap();
    assert_eq!(project.run(&format!("{ALL} base")).warns_of(&["prod.jsonnet"]).stdout, "prod.jsonnet\n");
}

#[rstest]
#[case("base/web.yaml", "prod\nbase\n")]
#[case("prod/gone.yaml", "prod\n")]
#[case("shopping.md", "")]
fn a_kustomization_is_affected_by_its_own_files_and_its_bases(#[case] changed: &str, #[case] affected: &str) {
    assert_eq!(repository().run(&format!("deps prod base --changed {changed}")).succeeds().stdout, affected);
}
