//! Saved plans: what was reviewed, in a file that a later run applies with no source at hand.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::collect::{Rules, Spared};
use super::hooks::{Call, Schedule};
use super::{Deletion, Failures, Plan, Policy, Resolved, Review, Step, record};
use crate::base::diagnostic::{Diagnostic, Failure, Origin, Result};
use crate::object::lineage::Lineage;
use crate::object::secret::DECRYPTED;
use crate::object::{ApiError, Identity, Object, Rendered, Resource, Stage, Target, is_path_segment};

pub(super) const FORMAT: &str = "kubemeld-plan";
/// Version 1 has no hooks. It is still written wherever it will do, so that earlier releases can apply it.
pub(super) const VERSION: u64 = 2;
/// One that holds a plan for each of many environments.
pub(super) const FLEET_VERSION: u64 = 3;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedPlan {
    format: String,
    version: u64,
    cluster: ClusterIdentity,
    /// The namespace of the objects that named none.
    pub namespace: String,
    pub policy: Policy,
    objects: Vec<SavedObject>,
    deletions: Vec<SavedDeletion>,
    /// What the collection rules knew.
    collection_tags: BTreeSet<String>,
    collection_namespaces: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hooks: Option<SavedHooks>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Lineage>,
    /// The values in its objects that SOPS has decrypted, which the run that applies it must mask too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decrypted: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ClusterIdentity {
    pub server: String,
    /// The UID of `kube-system`, if it may be read. It outlives an address, and no other cluster has it.
    pub uid: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct SavedConfig {
    config: Object,
    origin: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedHooks {
    /// All that an install or upgrade may run.
    configured: Vec<SavedConfig>,
    /// Those that were to run, each after its moment.
    reviewed: Vec<String>,
    /// What `--target` left out, of the hooks and of the other objects.
    left_out: Vec<Identity>,
    unselected: Vec<Identity>,
}

/// What a plan that is made afresh must keep to.
pub struct Reviewed {
    changes: HashMap<Target, Review>,
    calls: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct SavedObject {
    #[serde(flatten)]
    source: SavedConfig,
    #[serde(flatten)]
    review: Review,
}

#[derive(Serialize, Deserialize)]
struct SavedDeletion {
    resource: Resource,
    namespace: String,
    name: String,
    stage: Stage,
    uid: String,
    record: Option<String>,
}

impl SavedPlan {
    /// The rest of a run trusts what rendering has checked, and puts names into URLs.
    pub(super) fn check(&self) -> Result<(), String> {
        let is_object = |SavedConfig { config, .. }: &SavedConfig| {
            let name = if config.name().is_empty() { config.metadata("generateName") } else { config.name() };
            !config.api_version().is_empty() && !config.kind().is_empty() && is_path_segment(name)
        };
        let is_target = |SavedDeletion { resource, namespace, name, .. }: &SavedDeletion| {
            let namespace = Some(namespace.as_str()).filter(|_| resource.namespaced);
            resource
                .api_version
                .split('/')
                .chain([&*resource.plural, name])
                .chain(namespace)
                .all(is_path_segment)
        };
        if self.version > VERSION {
            Err("it holds a plan of a later version".into())
        } else if self.sources().all(is_object) && self.deletions.iter().all(is_target) {
            Ok(())
        } else {
            Err("an object lacks a valid apiVersion, kind or name".into())
        }
    }

    fn sources(&self) -> impl Iterator<Item = &SavedConfig> {
        let hooks = self.hooks.iter().flat_map(|hooks| &hooks.configured);
        self.objects.iter().map(|saved| &saved.source).chain(hooks)
    }

    /// A plan of version 1 may hold objects that are marked as hooks, and were reviewed as ordinary ones.
    pub fn ignores_hooks(&self) -> bool {
        self.hooks.is_none()
    }
}

/// The reverse of how an origin is shown, so that a report can name the file alone.
fn parse_origin(text: &str) -> Origin {
    let path = text.find(", $").and_then(|at| Some((&text[..at], text[at + 2..].parse().ok()?)));
    let (text, path) = path.unwrap_or((text, Default::default()));
    let numbered = text.rsplit_once(", document ");
    match numbered.and_then(|(file, number)| Some((file, number.parse::<usize>().ok()?.checked_sub(1)?))) {
        Some((file, document)) => Origin { file: file.into(), document: Some(document), path },
        None => Origin { file: text.into(), document: None, path },
    }
}

impl SavedPlan {
    pub fn of(plan: &Plan, cluster: ClusterIdentity) -> Self {
        let collected =
            || plan.deletions.iter().chain(&plan.leaving).filter(|deletion| deletion.rules.is_some());
        let rules = collected().find_map(|deletion| deletion.rules.as_deref());
        let Schedule { calls, hooks, unselected, .. } = &plan.schedule;
        let hooks = (!hooks.selected.is_empty()).then(|| SavedHooks {
            configured: hooks.selected.iter().map(|hook| SavedConfig::of(hook.config())).collect(),
            reviewed: calls.iter().map(describe).collect(),
            left_out: hooks.left_out.clone(),
            unselected: unselected.clone(),
        });
        let objects = plan.steps.iter().map(|step| SavedObject {
            source: SavedConfig::of(step.desired.config.clone()),
            review: Review::of(&step.desired, &step.change),
        });
        let deletions = collected().map(|Deletion { target, live, rank, .. }| SavedDeletion {
            resource: (*target.resource).clone(),
            namespace: target.namespace.clone(),
            name: target.name.clone(),
            stage: rank.1,
            uid: live.metadata("uid").into(),
            record: record_text(live).map(String::from),
        });
        let mut saved = Self {
            origin: plan.policy.noted_lineage().cloned(),
            decrypted: Vec::new(),
            format: FORMAT.into(),
            version: if hooks.is_some() { VERSION } else { 1 },
            hooks,
            cluster,
            namespace: plan.policy.namespace.clone(),
            policy: Policy::clone(&plan.policy),
            objects: objects.collect(),
            deletions: deletions.collect(),
            collection_tags: rules.map(|rules| rules.badges.tags.clone()).unwrap_or_default(),
            collection_namespaces: rules.map(|rules| rules.namespaces.clone()).unwrap_or_default(),
        };
        saved.decrypted = DECRYPTED.found_in(saved.sources().map(|source| &source.config.0));
        saved
    }

    pub fn server(&self) -> &str {
        &self.cluster.server
    }

    pub fn check_cluster(&self, here: &ClusterIdentity) -> Result<()> {
        let is_same = match (&self.cluster.uid, &here.uid) {
            (Some(saved), Some(here)) => saved == here,
            _ => self.cluster.server == here.server,
        };
        if is_same {
            return Ok(());
        }
        let error = format!(
            "the plan was made for a different cluster, at {}; this one is at {}",
            self.cluster.server, here.server
        );
        Err(Diagnostic::new(error).hint("choose the plan's cluster with --context").into())
    }

    pub fn config(&self) -> Vec<Rendered> {
        let rendered = |saved: &SavedConfig| Rendered {
            object: saved.config.clone(),
            origin: parse_origin(&saved.origin),
        };
        self.sources().map(rendered).collect()
    }

    /// Which hooks run depends on what a target left out.
    pub fn recall_unselected(&self, resolved: &mut Resolved) {
        if let Some(hooks) = &self.hooks {
            (resolved.hooks.left_out, resolved.unselected) =
                (hooks.left_out.clone(), hooks.unselected.clone());
        }
    }

    pub fn deleted_targets(&self) -> Vec<Target> {
        self.deletions.iter().map(SavedDeletion::target).collect()
    }

    /// Succeeds if `steps`, which were planned afresh, are the reviewed ones, and the objects that were
    /// read at [`Self::deleted_targets`] are still to go.
    pub fn restore(
        self,
        policy: &Policy,
        resolved: &Resolved,
        steps: Result<Vec<Step>>,
        mut doomed: HashMap<Target, Result<Option<Object>, ApiError>>,
    ) -> Result<(Vec<Step>, Vec<Deletion>, Reviewed)> {
        let mut failures = Failures::default();
        let steps = failures.or_default(steps);
        let mut saved_reviews: HashMap<_, _> = self
            .objects
            .into_iter()
            .map(|saved| (Identity::of(&saved.source.config), saved.review))
            .collect();
        let mut reviews = HashMap::new();
        for Step { desired, change, .. } in &steps {
            if let Some(review) = saved_reviews.remove(&Identity::of(desired.object())) {
                failures.or_default(review.check(desired, change));
                reviews.insert(desired.target.clone(), review);
            }
        }
        let mut rules = Rules::new(resolved, &policy.namespace);
        (rules.badges.tags, rules.namespaces) = (self.collection_tags, self.collection_namespaces);
        (rules.badges.label, rules.allow_data_loss) = (policy.pruned_label.clone(), policy.allow_data_loss);
        let (rules, mut deletions) = (Arc::new(rules), Vec::new());
        for saved in &self.deletions {
            match doomed.remove(&saved.target()).transpose() {
                Ok(Some(Some(live))) => deletions.extend(failures.or_default(saved.restore(live, &rules))),
                Ok(_) => {}
                Err(error) => failures.add(error.about(&saved.target())),
            }
        }
        let calls = self.hooks.map(|hooks| hooks.reviewed).unwrap_or_default();
        failures.unless_failed((steps, deletions, Reviewed { changes: reviews, calls }))
    }
}

impl SavedConfig {
    fn of(Rendered { object, origin }: Rendered) -> Self {
        Self { config: object, origin: origin.to_string() }
    }
}

/// What changes whenever an object is deployed, by us or by Tanka.
fn record_text(live: &Object) -> Option<&str> {
    live.annotation(record::ANNOTATION).or(live.annotation(record::KUBECTL_ANNOTATION))
}

fn describe(call: &Call) -> String {
    format!("{} {}", call.moment, Identity::of(call.step.desired.object()))
}

impl Reviewed {
    /// Fails if `plan` would run a hook that nobody has seen it run.
    pub fn hold(self, plan: Plan) -> Result<Plan> {
        let unseen =
            plan.schedule.calls.iter().filter(|call| !self.calls.contains(&describe(call))).map(|call| {
                let error = call
                    .step
                    .desired
                    .error(&format!("the plan is stale: this would now run as a {} hook", call.moment));
                error.hint("make and review a new plan")
            });
        Failure(unseen.collect()).unless_failed(())?;
        Ok(Plan { reviews: self.changes, ..plan })
    }
}

impl SavedDeletion {
    fn target(&self) -> Target {
        Target {
            resource: self.resource.clone().into(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    fn restore(&self, live: Object, rules: &Arc<Rules>) -> Result<Option<Deletion>> {
        let target = self.target();
        let moved = match rules.spare(&live) {
            _ if live.metadata("uid") != self.uid => "another object has taken its name",
            Some(Spared::AlreadyDeleting) if !rules.is_leaving(&live) => return Ok(None),
            Some(rule) if rule != Spared::AlreadyDeleting => rule.reason(),
            _ if record_text(&live) != self.record.as_deref() => "it has been deployed again",
            _ => {
                return Ok(Some(Deletion {
                    successor: None,
                    target,
                    live,
                    rank: (0, self.stage),
                    rules: Some(rules.clone()),
                }));
            }
        };
        let error =
            Diagnostic::new(format!("{target}: the plan is stale: it was to be deleted, but {moved}"));
        Err(error.hint("make and review a new plan").into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_read_back() {
        for text in ["a.yaml", "a.yaml, document 2", "a.yaml, document 2, $.items[0]", r#"a.yaml, $["b.c"]"#]
        {
            assert_eq!(
                (parse_origin(text).file, parse_origin(text).to_string()),
                ("a.yaml".into(), text.into())
            );
        }
    }
}
