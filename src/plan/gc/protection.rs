//! What keeps an object from being deleted, by collection, `delete` or a rollback.

use crate::format::json::text;
use crate::object::Object;

const STRATEGY: &str = "kubecfg.ksonnet.io/garbage-collect-strategy";
const HELM_POLICY: &str = "helm.sh/resource-policy";
const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const ARGO_KEEPS: [&str; 4] = ["Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm"];

/// The annotation or label by which the object asks kubecfg, Helm, Flux or Argo CD not to delete it.
pub fn keep_mark(object: &Object) -> Option<&'static str> {
    let annotation = |name| object.annotation(name).unwrap_or_default();
    let is = |value: &str, word: &str| value.trim().eq_ignore_ascii_case(word);
    let flux_label = text(&object["metadata"]["labels"][FLUX_PRUNE]);
    let mut argo_options = annotation(ARGO_OPTIONS).split(',');
    if opts_out_of_gc(object) {
        Some(STRATEGY)
    } else if is(annotation(HELM_POLICY), "keep") {
        Some(HELM_POLICY)
    } else if is(annotation(FLUX_PRUNE), "disabled") || is(flux_label, "disabled") {
        Some(FLUX_PRUNE)
    } else if argo_options.any(|option| ARGO_KEEPS.iter().any(|keep| is(option, keep))) {
        Some(ARGO_OPTIONS)
    } else {
        None
    }
}

/// Whether the object has kubecfg's annotation against collection.
pub fn opts_out_of_gc(object: &Object) -> bool {
    object.annotation(STRATEGY).is_some_and(|strategy| strategy != "auto")
}

/// Whether the object itself shows that deleting it can destroy what no config could bring back.
/// An object that owns a claim holds data too, which only the claim shows.
pub fn holds_data(object: &Object) -> bool {
    object.is_crd()
        || ["Namespace", "PersistentVolume", "PersistentVolumeClaim"].iter().any(|kind| object.is("", kind))
        || object.is("apps", "StatefulSet")
            && object["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(STRATEGY, "ignore", true)]
    #[case(STRATEGY, "auto", false)]
    #[case(HELM_POLICY, " Keep", true)]
    #[case(FLUX_PRUNE, "Disabled", true)]
    #[case(FLUX_PRUNE, "enabled", false)]
    #[case(ARGO_OPTIONS, "Replace=true, Prune=false", true)]
    #[case(ARGO_OPTIONS, "Delete=confirm", true)]
    #[case(ARGO_OPTIONS, "PruneLast=true", false)]
    fn each_tools_annotation_keeps_an_object(#[case] name: &str, #[case] value: &str, #[case] is_kept: bool) {
        let mut object = Object::default();
        object.set_annotation(name, value);
        assert_eq!(keep_mark(&object), is_kept.then_some(name));
    }

    #[test]
    fn fluxs_mark_may_be_a_label() {
        let mut object = Object::default();
        object.set_label(FLUX_PRUNE, "disabled");
        assert_eq!(keep_mark(&object), Some(FLUX_PRUNE));
    }
}
