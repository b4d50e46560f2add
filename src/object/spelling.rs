//! The names by which a command line may call a kind.

use std::collections::HashMap;

use super::{Object, is_built_in};
use crate::format::json::{entries, text};

const SHORT_NAMES: [(&str, &[&str]); 26] = [
    ("CertificateSigningRequest", &["csr"]),
    ("ConfigMap", &["cm"]),
    ("CronJob", &["cj"]),
    ("CustomResourceDefinition", &["crd", "crds"]),
    ("DaemonSet", &["ds"]),
    ("Deployment", &["deploy"]),
    ("Endpoints", &["ep"]),
    ("Event", &["ev"]),
    ("HorizontalPodAutoscaler", &["hpa"]),
    ("Ingress", &["ing"]),
    ("LimitRange", &["limits"]),
    ("Namespace", &["ns"]),
    ("NetworkPolicy", &["netpol"]),
    ("Node", &["no"]),
    ("PersistentVolume", &["pv"]),
    ("PersistentVolumeClaim", &["pvc"]),
    ("Pod", &["po"]),
    ("PodDisruptionBudget", &["pdb"]),
    ("PriorityClass", &["pc"]),
    ("ReplicaSet", &["rs"]),
    ("ReplicationController", &["rc"]),
    ("ResourceQuota", &["quota"]),
    ("Service", &["svc"]),
    ("ServiceAccount", &["sa"]),
    ("StatefulSet", &["sts"]),
    ("StorageClass", &["sc"]),
];

/// With no server to ask, it knows the built-in short names and how plurals are usually formed.
#[derive(Clone, Default)]
pub struct Spellings(HashMap<(String, String), Vec<String>>);

impl Spellings {
    pub fn learn(&mut self, group: &str, kind: &str, names: impl IntoIterator<Item = String>) {
        self.0.entry((group.into(), kind.into())).or_default().extend(names);
    }

    /// Takes the names from the CRDs among `objects`.
    pub fn learn_definitions<'a>(&mut self, objects: impl IntoIterator<Item = &'a Object>) {
        for definition in objects.into_iter().filter(|object| object.is_definition()) {
            let names = &definition["spec"]["names"];
            let all = entries(&names["shortNames"]).iter().chain([&names["plural"], &names["singular"]]);
            let group = text(&definition["spec"]["group"]);
            self.learn(group, text(&names["kind"]), all.filter_map(|name| name.as_str().map(String::from)));
        }
    }

    /// Whether kubectl would take `word` for the kind of `object`: `deploy`, `deployments.apps` and so on.
    pub fn names(&self, word: &str, object: &Object) -> bool {
        let (word, group, kind) = (word.to_lowercase(), object.group(), object.kind());
        let (name, qualifier) = word.split_once('.').unwrap_or((&word, ""));
        let version = object.api_version().rsplit('/').next().unwrap_or_default();
        let is_short = |(known, names): &(&str, &[&str])| *known == kind && names.contains(&name);
        let is_learnt = |names: &Vec<String>| names.iter().any(|known| known == name);
        ["", group, &format!("{version}.{group}")].contains(&qualifier)
            && (name.eq_ignore_ascii_case(kind)
                || name == plural(kind)
                || is_built_in(group) && SHORT_NAMES.iter().any(is_short)
                || self.0.get(&(group.into(), kind.into())).is_some_and(is_learnt))
    }
}

pub(super) fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"].iter().any(|end| kind.ends_with(end)) => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}
