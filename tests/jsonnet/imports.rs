//! Where an import is found.

use serde_json::json;

use crate::harness::Project;

#[test]
fn the_nearest_copy_wins_and_the_built_in_library_comes_last() {
    let places = ["app", "from-environment", "from-flag"];
    let mut project = Project::new().variable("KUBECFG_JPATH", places[1]).flags(&["-J", places[2]]);
    for place in places {
        project = project.file(&format!("{place}/kubecfg.libsonnet"), &format!("{{ place: '{place}' }}"));
    }
    let project =
        project.file("app/main.libsonnet", "std.get(import 'kubecfg.libsonnet', 'place', 'built in')");
    for place in places {
        assert_eq!(project.evaluate("import 'app/main.libsonnet'"), Ok(json!(place)));
        std::fs::remove_file(project.path(place).join("kubecfg.libsonnet")).unwrap();
    }
    assert_eq!(project.evaluate("import 'app/main.libsonnet'"), Ok(json!("built in")));
}

#[test]
fn the_internal_url_passes_over_a_vendored_copy() {
    let project = Project::new().file("kubecfg.libsonnet", "{}");
    let code = "['fold' in k, 'fold' in (import 'internal:///kubecfg.libsonnet')]";
    assert_eq!(project.evaluate(code), Ok(json!([false, true])));
}

#[test]
fn a_file_url_names_a_file_that_imports_its_siblings() {
    let project = Project::new().file("a b/main.libsonnet", "importstr 'c.txt'").file("a b/c.txt", "text");
    let url = url::Url::from_file_path(project.path("a b/main.libsonnet")).unwrap();
    assert_eq!(project.evaluate(&format!("import '{url}'")), Ok(json!("text")));
}

#[test]
fn a_linked_file_imports_the_siblings_of_the_link() {
    let project = Project::new()
        .file("base/app.libsonnet", "import 'size.libsonnet'")
        .file("base/size.libsonnet", "1")
        .file("prod/size.libsonnet", "9");
    std::os::unix::fs::symlink("../base/app.libsonnet", project.path("prod/app.libsonnet")).unwrap();
    assert_eq!(project.evaluate("import 'prod/app.libsonnet'"), Ok(json!(9)));
}

#[test]
fn a_missing_import_names_its_importer() {
    let error = Project::new()
        .file("a.libsonnet", "import 'b.libsonnet'")
        .evaluate("import 'a.libsonnet'")
        .unwrap_err();
    assert!(error.contains("cannot import `b.libsonnet`: it is neither beside a.libsonnet"), "{error}");
}
