//! Garbage that a configured workload still requires is spared.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::Edit;
use crate::harness::gc::{is_deleted, tagged_scenario};
use crate::harness::objects::*;

#[rstest]
#[case(config_map("used"), "containers/0/envFrom", json!([{"configMapRef": {"name": "used"}}]), true)]
#[case(config_map("used"), "containers/0/envFrom", json!([{"configMapRef": {"name": "used", "optional": true}}]), false)]
#[case(config_map("used"), "containers/0/envFrom", json!([{"secretRef": {"name": "used"}}]), false)]
#[case(secret("used"), "imagePullSecrets", json!([{"name": "used"}]), true)]
#[case(object("v1", "ServiceAccount", "used"), "serviceAccountName", json!("used"), true)]
#[case(claim("used"), "volumes", json!([{"name": "v", "persistentVolumeClaim": {"claimName": "used"}}]), true)]
fn it_stays_with_a_warning_until_no_workload_requires_it(
    #[case] used: Value,
    #[case] field: &str,
    #[case] reference: Value,
    #[case] is_spared: bool,
    #[values(".*", ".*/used")] target: &str,
) {
    let s = tagged_scenario().with_flags(&["--allow-data-loss"]);
    let web = deployment("web").with(&format!("{POD}/{field}"), reference);
    s.update([&used, &web]).succeeds();

    let outcome = s.with_flags(&["--target", target]).update([web]);

    assert_eq!(outcome.succeeds().stderr.contains("still need it"), is_spared, "{outcome}");
    assert_eq!(is_deleted(&s, &used), !is_spared);
    s.update([deployment("web")]).succeeds();
    assert!(is_deleted(&s, &used));
}
