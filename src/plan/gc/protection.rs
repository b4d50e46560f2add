//! What keeps an object from being deleted by garbage collection, by `delete` or by a rollback.

use crate::format::json::text;
use crate::object::Object;

const KUBECFG_STRATEGY: &str = "kubecfg.ksonnet.io/garbage-collect-strategy";
const HELM_POLICY: &str = "helm.sh/resource-policy";
const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
/// The sync options with which Argo CD does not delete an object unasked.
const ARGO_KEEP_OPTIONS: [&str; 4] = ["Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm"];

/// Gives the name of the annotation or label by which `object` asks kubecfg, Helm, Flux or Argo CD not to delete it.
pub fn keep_mark(object: &Object) -> Option<&'static str> {
    let annotation = |name| object.annotation(name).unwrap_or_default();
    if opts_out_of_gc(object) {
        return Some(KUBECFG_STRATEGY);
    }
    if is_word(annotation(HELM_POLICY), "keep") {
        return Some(HELM_POLICY);
    }
    let flux_label = text(&object["metadata"]["labels"][FLUX_PRUNE]);
    if is_word(annotation(FLUX_PRUNE), "disabled") || is_word(flux_label, "disabled") {
        return Some(FLUX_PRUNE);
    }
    for option in annotation(ARGO_OPTIONS).split(',') {
        if ARGO_KEEP_OPTIONS.iter().any(|keep| is_word(option, keep)) {
            return Some(ARGO_OPTIONS);
        }
    }
    None
}

/// Whether `value` is `word`, apart from letter case and surrounding white space.
fn is_word(value: &str, word: &str) -> bool {
    value.trim().eq_ignore_ascii_case(word)
}

/// Whether `object` has kubecfg's annotation against garbage collection.
pub fn opts_out_of_gc(object: &Object) -> bool {
    object.annotation(KUBECFG_STRATEGY).is_some_and(|strategy| strategy != "auto")
}

/// Whether `object` itself shows that deleting it can destroy what no config could bring back.
/// An object that owns a PersistentVolumeClaim holds data too, but only the claim shows that.
pub fn holds_data(object: &Object) -> bool {
    if object.is("apps", "StatefulSet") {
        return object["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
    }
    let core_kinds = ["Namespace", "PersistentVolume", "PersistentVolumeClaim"];
    object.is_crd() || core_kinds.iter().any(|kind| object.is("", kind))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(KUBECFG_STRATEGY, "ignore", true)]
    #[case(KUBECFG_STRATEGY, "auto", false)]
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
    fn a_flux_label_keeps_an_object() {
        let mut object = Object::default();
        object.set_label(FLUX_PRUNE, "disabled");
        assert_eq!(keep_mark(&object), Some(FLUX_PRUNE));
    }
}
