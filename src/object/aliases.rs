//! The names by which a command line may call a kind.

use std::collections::HashMap;

use super::{CrdNames, Object, group_of, is_built_in, version_of};

/// The short names of the built-in kinds.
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

/// A kind as a command line names it, in kubectl's syntax: `deploy`, `Deployment`, `deployments.v1.apps` and so on.
pub struct KindName {
    /// The part before the first dot, in lower case.
    name: String,
    /// What follows that dot: `GROUP`, `VERSION.GROUP` or nothing.
    qualifier: String,
}

impl KindName {
    pub fn new(word: &str) -> Self {
        let word = word.to_lowercase();
        let (name, qualifier) = word.split_once('.').unwrap_or((&word, ""));
        Self { name: name.into(), qualifier: qualifier.into() }
    }

    /// Whether the group and version that this name gives, if any, are those of `api_version`.
    pub fn allows(&self, api_version: &str) -> bool {
        let group = group_of(api_version);
        self.qualifier.is_empty()
            || self.qualifier == group
            || self.qualifier.split_once('.') == Some((version_of(api_version), group))
    }

    /// Whether this name is the kind itself or its plural.
    pub fn is_kind_or_plural(&self, kind: &str, plural: &str) -> bool {
        self.name.eq_ignore_ascii_case(kind) || self.name == plural
    }

    /// Whether this name is one of the built-in kinds that people name most.
    pub fn is_a_common_kind(&self) -> bool {
        let others: [(&str, &[&str]); 3] = [("Secret", &[]), ("Job", &[]), ("Role", &[])];
        SHORT_NAMES.iter().chain(&others).any(|(kind, short_names)| {
            self.is_kind_or_plural(kind, &format!("{}s", kind.to_lowercase())) || self.is_among(short_names)
        })
    }

    /// Whether this name is one of a kind's aliases, such as its short names.
    pub fn is_among(&self, aliases: &[impl AsRef<str>]) -> bool {
        aliases.iter().any(|alias| alias.as_ref() == self.name)
    }
}

/// The plurals and short names of kinds, by group and kind.
///
/// Even before it has learnt any, it knows the built-in short names and how plurals are usually formed.
#[derive(Clone, Default)]
pub struct ResourceAliases(HashMap<(String, String), Vec<String>>);

impl ResourceAliases {
    /// Adds `names` to the aliases of this kind.
    pub fn learn(&mut self, group: &str, kind: &str, names: impl IntoIterator<Item = String>) {
        self.0.entry((group.into(), kind.into())).or_default().extend(names);
    }

    /// Adds the aliases that the CRDs among `objects` define.
    pub fn learn_crds<'a>(&mut self, objects: impl IntoIterator<Item = &'a Object>) {
        for names in objects.into_iter().filter_map(CrdNames::of) {
            self.learn(names.group(), names.kind(), names.aliases().map(String::from));
        }
    }

    /// Whether kubectl would take `word` for the kind of `object`: `deploy`, `deployments.apps` and so on.
    pub fn names(&self, word: &str, object: &Object) -> bool {
        let name = KindName::new(word);
        if !name.allows(object.api_version()) {
            return false;
        }
        let learnt = self.0.get(&(object.group().into(), object.kind().into()));
        name.is_kind_or_plural(object.kind(), &plural(object.kind()))
            || name.is_among(built_in_short_names(object))
            || learnt.is_some_and(|aliases| name.is_among(aliases))
    }
}

fn built_in_short_names(object: &Object) -> &'static [&'static str] {
    if !is_built_in(object.group()) {
        return &[];
    }
    match SHORT_NAMES.iter().find(|(kind, _)| *kind == object.kind()) {
        Some((_, names)) => names,
        None => &[],
    }
}

/// Gives the plural that `kind` has by the usual rules of English, in lower case.
pub(super) fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"].iter().any(|end| kind.ends_with(end)) => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("Deployment", "apps/v1", "Deployment", true)]
    #[case("DEPLOY", "apps/v1", "Deployment", true)]
    #[case("deployments.apps", "apps/v1", "Deployment", true)]
    #[case("deployments.v1.apps", "apps/v1", "Deployment", true)]
    #[case("deployments.v2.apps", "apps/v1", "Deployment", false)]
    #[case("pods.v1.", "v1", "Pod", true)]
    #[case("deploy", "zoo.test/v1", "Deployment", false)]
    #[case("geese.v1.zoo.test", "zoo.test/v1", "Goose", true)]
    #[case("gs.zoo.test", "zoo.test/v1", "Goose", true)]
    #[case("gs", "farm.test/v1", "Goose", false)]
    fn a_kind_is_named_as_in_kubectl(
        #[case] word: &str,
        #[case] api_version: &str,
        #[case] kind: &str,
        #[case] is_named: bool,
    ) {
        let crd = Object(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "spec": {"group": "zoo.test", "names": {"kind": "Goose", "plural": "geese", "shortNames": ["gs"]}},
        }));
        let mut aliases = ResourceAliases::default();
        aliases.learn_crds([&crd]);
        let object = Object(json!({"apiVersion": api_version, "kind": kind}));
        assert_eq!(aliases.names(word, &object), is_named);
    }
}
