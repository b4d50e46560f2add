//! `deps --changed`, for the charts and kustomizations that natives open.

use std::os::unix::fs::symlink;

use rstest::rstest;

use crate::harness::Sandbox;

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}";
const ALL: &str = "deps chart.jsonnet again.jsonnet prod.jsonnet unused.jsonnet --changed";

fn repository() -> Sandbox {
    let project = Sandbox::bare();
    project
        .install(&["helm", "kustomize"])
        .write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .write("shop/templates/web.yaml", SETTINGS)
        .write("common/_names.tpl", "")
        .write("base/kustomization.yaml", "resources: [web.yaml]")
        .write("base/web.yaml", SETTINGS)
        .write("prod/kustomization.yaml", "\u{feff}resources:\r\n- ../base\r\n")
        .write(
            "lib.libsonnet",
            "{ chart:: std.native('helmTemplate')('shop', 'shop', { calledFrom: std.thisFile }) }",
        )
        .write("chart.jsonnet", "(import 'lib.libsonnet').chart")
        .write("again.jsonnet", "(import 'lib.libsonnet').chart")
        .write("unused.jsonnet", "import 'lib.libsonnet'")
        .write("prod.jsonnet", "std.native('kustomizeBuild')('prod', { calledFrom: std.thisFile })");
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
    let found = repository().run_line(&format!("{ALL} {changed}"));
    assert_eq!(found.succeeds().text().replace(".jsonnet\n", " ").trim(), affected);
}

#[test]
fn one_that_cannot_be_evaluated_counts_as_affected() {
    let project = repository();
    std::fs::remove_dir_all(project.path("base")).unwrap();
    assert_eq!(project.run_line(&format!("{ALL} base")).warns_of(&["prod.jsonnet"]).stdout, "prod.jsonnet\n");
}

#[rstest]
#[case("base/web.yaml", "prod\nbase\n")]
#[case("prod/gone.yaml", "prod\n")]
#[case("shopping.md", "")]
fn a_kustomization_is_affected_by_its_own_files_and_its_bases(#[case] changed: &str, #[case] affected: &str) {
    assert_eq!(
        repository().run_line(&format!("deps prod base --changed {changed}")).succeeds().stdout,
        affected
    );
}
