//! Saved plans: what was reviewed, in a file that a later run applies with no source at hand.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::StreamExt;
use serde::{Deserialize, Serialize};

use super::rejection::{Failures, refusal};
use super::{Detail, Policy, Run};
use crate::base::diagnostic::{Context, Diagnostic, Failure, Origin, Result};
use crate::object::{Identity, Object, Rendered, Resource, Stage, Target, is_path_segment};
use crate::plan::collect::{Rules, Spared};
use crate::plan::{Deletion, Plan, Review, record};

const FORMAT: &str = "kubemeld-plan";
const VERSION: u64 = 1;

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
}

#[derive(Serialize, Deserialize)]
struct ClusterIdentity {
    server: String,
    /// The UID of `kube-system`, if it may be read. It outlives an address, and no other cluster has it.
    uid: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct SavedObject {
    config: Object,
    origin: String,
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
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u64,
        }
        // The parser's own message may quote a Secret's value.
        let place = |error: serde_json::Error| format!("line {}", error.line());
        let header: Header = serde_json::from_str(text)
            .map_err(place)
            .context(|| format!("{name} is not a saved plan, or is damaged"))?;
        match (header.format.as_str(), header.version) {
            (FORMAT, VERSION) => serde_json::from_str(text)
                .map_err(place)
                .and_then(Self::checked)
                .context(|| format!("the plan {name} is damaged")),
            (FORMAT, version) => Err(Failure::new(format!(
                "the plan {name} has format version {version}, and this kubemeld reads version {VERSION}"
            ))),
            _ => Err(Failure::new(format!("{name} is not a saved plan"))),
        }
    }

    /// The rest of a run trusts what rendering has checked, and puts names into URLs.
    fn checked(self) -> Result<Self, String> {
        let is_object = |SavedObject { config, .. }: &SavedObject| {
            !config.api_version().is_empty() && !config.kind().is_empty() && is_path_segment(config.name())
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
        if self.objects.iter().all(is_object) && self.deletions.iter().all(is_target) {
            Ok(self)
        } else {
            Err("an object lacks a valid apiVersion, kind or name".into())
        }
    }

    /// Whether a file's content is a plan of any version, whole or not.
    pub fn is_one(text: &str) -> bool {
        text.contains(&format!("\"{FORMAT}\""))
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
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

impl Run {
    async fn cluster_identity(&self) -> Result<ClusterIdentity> {
        let namespaces =
            Resource { plural: "namespaces".into(), api_version: "v1".into(), ..Resource::default() };
        let target =
            Target { resource: namespaces.into(), namespace: String::new(), name: "kube-system".into() };
        let live = self
            .cluster
            .get(&target)
            .await
            .or_else(|error| if error.is(403) { Ok(None) } else { Err(error) })?;
        Ok(ClusterIdentity {
            server: self.cluster.server.clone(),
            uid: live.map(|live| live.metadata("uid").into()),
        })
    }

    pub async fn save(&self, plan: &Plan) -> Result<SavedPlan> {
        let rules = plan.deletions.iter().find_map(|deletion| deletion.rules.as_deref());
        let objects = plan.steps.iter().map(|step| SavedObject {
            config: step.desired.object().clone(),
            origin: step.desired.config.origin.to_string(),
            review: Review::of(&step.desired, &step.change),
        });
        let deletions = plan.deletions.iter().map(|Deletion { target, live, rank, .. }| SavedDeletion {
            resource: (*target.resource).clone(),
            namespace: target.namespace.clone(),
            name: target.name.clone(),
            stage: rank.1,
            uid: live.metadata("uid").into(),
            record: live.annotation(record::ANNOTATION).map(String::from),
        });
        Ok(SavedPlan {
            format: FORMAT.into(),
            version: VERSION,
            cluster: self.cluster_identity().await?,
            namespace: self.cluster.namespace.clone(),
            policy: self.policy.clone(),
            objects: objects.collect(),
            deletions: deletions.collect(),
            collection_tags: rules.map(|rules| rules.tags.clone()).unwrap_or_default(),
            collection_namespaces: rules.map(|rules| rules.namespaces.clone()).unwrap_or_default(),
        })
    }

    /// Plans the saved objects afresh, and requires each change to be the reviewed one.
    pub async fn restore(self: &Arc<Self>, saved: SavedPlan, detail: Detail) -> Result<Plan> {
        let here = self.cluster_identity().await?;
        if !saved
            .cluster
            .uid
            .as_ref()
            .zip(here.uid.as_ref())
            .map_or(saved.cluster.server == here.server, |(a, b)| a == b)
        {
            let error = format!(
                "the plan was made for a different cluster, at {}; this one is at {}",
                saved.cluster.server, here.server
            );
            return Err(Diagnostic::new(error).hint("choose the plan's cluster with --context").into());
        }
        let (mut objects, mut reviews) = (Vec::new(), HashMap::new());
        for SavedObject { config, origin, review } in saved.objects {
            reviews.insert(Identity::of(&config), review);
            objects.push(Rendered { object: config, origin: parse_origin(&origin) });
        }
        let resolved = self.resolve(objects).await?;
        let mut rules = Rules::new(&resolved.desired, &[], &self.cluster.namespace);
        (rules.tags, rules.namespaces, rules.allow_data_loss) =
            (saved.collection_tags, saved.collection_namespaces, self.policy.allow_data_loss);
        let _ = self.reviews.set(reviews);
        let (plan, deletions) = tokio::join!(
            self.plan(resolved, detail),
            self.restore_deletions(saved.deletions, Arc::new(rules))
        );
        match (plan, deletions) {
            (Ok(mut plan), Ok(deletions)) => {
                plan.set_deletions(deletions);
                self.limit_deletions(&plan).map(|()| plan)
            }
            (plan, deletions) => Err(Failure(
                [plan.err(), deletions.err()].into_iter().flatten().flat_map(|failure| failure.0).collect(),
            )),
        }
    }

    async fn restore_deletions(
        self: &Arc<Self>,
        saved: Vec<SavedDeletion>,
        rules: Arc<Rules>,
    ) -> Result<Vec<Deletion>> {
        let mut reads = self.each(saved, |run, saved| async move {
            let target = Target {
                resource: saved.resource.clone().into(),
                namespace: saved.namespace.clone(),
                name: saved.name.clone(),
            };
            (run.cluster.get(&target).await, target, saved)
        });
        let (mut deletions, mut failures) = (Vec::new(), Failures::default());
        while let Some((live, target, saved)) = reads.next().await {
            let Some(live) = live.map_err(|error| failures.add(refusal(&target, error))).ok().flatten()
            else {
                continue;
            };
            let moved = match rules.spare(&live) {
                _ if live.metadata("uid") != saved.uid => "another object has taken its name",
                Some(Spared::AlreadyDeleting) => continue,
                Some(rule) => rule.reason(),
                None if live.annotation(record::ANNOTATION) != saved.record.as_deref() => {
                    "it has been deployed again"
                }
                None => {
                    deletions.push(Deletion {
                        target,
                        live,
                        rank: (0, saved.stage),
                        rules: Some(rules.clone()),
                    });
                    continue;
                }
            };
            let error =
                Diagnostic::new(format!("{target}: the plan is stale: it was to be deleted, but {moved}"));
            failures.add(error.hint("make and review a new plan").into());
        }
        failures.unless_failed(deletions)
    }

    /// From now on, an object that is planned again must come out as in `plan`.
    pub fn hold_to(&self, plan: &Plan) {
        let reviews = plan
            .steps
            .iter()
            .map(|step| (Identity::of(step.desired.object()), Review::of(&step.desired, &step.change)));
        let _ = self.reviews.set(reviews.collect());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../testdata/plan-v1.json");

    #[test]
    fn the_stored_sample_opens_whole() {
        assert_eq!(SavedPlan::parse("sample", SAMPLE).unwrap().to_text(), SAMPLE);
    }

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

    #[test]
    fn a_later_version_is_refused_by_name() {
        let error = SavedPlan::parse("sample", &SAMPLE.replacen("\"version\": 1", "\"version\": 2", 1))
            .err()
            .unwrap();
        assert!(error.to_string().contains("format version 2"));
    }
}
