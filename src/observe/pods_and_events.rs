//! Reads what shows why an object is not ready: its new pods, and Warning events. What cannot be read is left out.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::cluster::{Cluster, ListParams, Priority};
use crate::format::json::text;
use crate::object::{ApiError, ApiResource, Object, ObjectRef, is_built_in, uses};
use crate::plan::stuck_pods;
use crate::readiness::{self, PodsAndEvents};

/// How many pods of one workload are looked at.
const MAX_PODS: usize = 100;
/// How many Warning events of one namespace, or ReplicaSets of one Deployment, are looked at.
pub(super) const MAX_LISTED: usize = 2000;
const REVISION: &str = "deployment.kubernetes.io/revision";

/// Reads the pods and events of many objects, and asks for nothing twice that cannot have changed.
pub struct PodsAndEventsReader {
    pub(super) cluster: Arc<Cluster>,
    /// The Warning events of each namespace, as of this round.
    events: tokio::sync::Mutex<HashMap<String, Vec<Object>>>,
    /// The kinds that the user may not list, each with a namespace.
    forbidden: Mutex<HashSet<(String, String)>>,
    /// The answer for each Secret that has been asked for.
    secrets: Mutex<HashMap<ObjectRef, Result<Option<Object>, ApiError>>>,
}

impl PodsAndEventsReader {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, events: Default::default(), forbidden: Mutex::default(), secrets: Mutex::default() }
    }

    /// Has the events read anew.
    pub async fn start_round(&self) {
        self.events.lock().await.clear();
    }

    /// Reads the pods and events of `live`, with the events from `since` on.
    ///
    /// If they show a cause, the Secrets that it may quote are read too, so that they are masked.
    pub async fn read(
        &self,
        object_ref: &ObjectRef,
        live: &Object,
        since: Option<Timestamp>,
    ) -> PodsAndEvents {
        let mut found = PodsAndEvents::default();
        let replica_set = self.new_replica_set(object_ref, live).await;
        self.read_pods(object_ref, live, replica_set.as_ref(), &mut found).await;
        found.pods.retain(|pod| !pod.is_being_deleted());
        found.unready_old_pods = self.unready_old_pods(object_ref, live).await;

        let mut subjects = vec![live];
        subjects.extend(&replica_set);
        subjects.extend(found.pods.iter().filter(|pod| !readiness::is_pod_ready(pod)));
        found.events = self.events_of(&subjects, since).await;
        if readiness::causes(&found).iter().any(|cause| !cause.is_routine) {
            found.has_unknown_secrets = !self.remember_secrets(live, &found.pods).await;
        }
        found
    }

    /// Reads the Secrets that `live` and its `pods` name, so that they are masked.
    /// It gives whether that covers every secret value that the pods may have.
    pub async fn remember_secrets(&self, live: &Object, pods: &[Object]) -> bool {
        let mut secrets = BTreeSet::from_iter(readiness::quotable_secrets(live));
        for pod in pods {
            let used = uses::of(pod).into_iter().filter(|used| used.kind == "Secret");
            secrets.extend(used.map(|used| used.object_ref(pod.namespace())));
        }
        let mut knows_all = true;
        for object_ref in secrets {
            let known = self.secrets.lock().get(&object_ref).cloned();
            let read = match known {
                Some(read) => read,
                None => self.cluster.remember_secret(&object_ref).await,
            };
            knows_all &= match &read {
                Ok(Some(secret)) => !pods.iter().any(|pod| readiness::may_have_older_values(pod, secret)),
                Ok(None) => true,
                Err(_) => false,
            };
            self.secrets.lock().insert(object_ref, read);
        }
        knows_all
    }

    /// Lists the pods of a StatefulSet that are neither updated nor ready. Its controller replaces no pod until they are ready.
    async fn unready_old_pods(&self, object_ref: &ObjectRef, live: &Object) -> Vec<Object> {
        let revision = text(&live["status"]["updateRevision"]);
        if !stuck_pods::may_have_stuck_pod(live)
            || readiness::has_unobserved_generation(&object_ref.resource, live)
        {
            return Vec::new();
        }
        let selector = format!("{},controller-revision-hash!={revision}", readiness::pod_selector(live));
        let resource = ApiResource::core("Pod");
        let params =
            ListParams { selector: &selector, ..ListParams::new(&resource, live.namespace(), MAX_PODS) };
        let mut pods = self.list(params, MAX_PODS).await.unwrap_or_default();
        pods.retain(|pod| {
            pod.may_be_controlled_by(live) && !pod.is_being_deleted() && !readiness::is_pod_ready(pod)
        });
        pods
    }

    /// Gives the ReplicaSet of a Deployment's present template, once its controller has made that the newest.
    async fn new_replica_set(&self, object_ref: &ObjectRef, live: &Object) -> Option<Object> {
        if !live.is("apps", "Deployment") || readiness::has_unobserved_generation(&object_ref.resource, live)
        {
            return None;
        }
        let resource = ApiResource::guessed("apps/v1", "ReplicaSet");
        let selector = readiness::pod_selector(live);
        let params = ListParams { selector: &selector, ..ListParams::new(&resource, live.namespace(), 500) };
        let own =
            self.list(params, MAX_LISTED).await?.into_iter().filter(|set| set.may_be_controlled_by(live));
        let newest =
            own.max_by_key(|set| set.annotation(REVISION).and_then(|text| text.parse::<u64>().ok()))?;
        if newest.annotation(REVISION) == live.annotation(REVISION) { Some(newest) } else { None }
    }

    /// Puts the new pods of `live` into `found`. Where its controller does not tell which they are, their images do.
    async fn read_pods(
        &self,
        object_ref: &ObjectRef,
        live: &Object,
        replica_set: Option<&Object>,
        found: &mut PodsAndEvents,
    ) {
        if live.is("", "Pod") {
            found.pods.extend(self.cluster.get(object_ref).await.ok().flatten());
            found.has_all_new_pods = true;
            return;
        }
        let owner = replica_set.unwrap_or(live);
        let mut selector = readiness::pod_selector(owner);
        let has_pods = uses::pod_spec(live).is_some() && !selector.is_empty();
        if !has_pods {
            return;
        }
        let is_unobserved = readiness::has_unobserved_generation(&object_ref.resource, live);
        let lacks_replica_set = live.is("apps", "Deployment") && replica_set.is_none();
        let has_only_old_pods =
            is_unobserved || (lacks_replica_set && !self.is_forbidden("ReplicaSet", live.namespace()));
        let revision = live["status"]["updateRevision"].as_str().filter(|_| live.is("apps", "StatefulSet"));
        if let Some(revision) = revision {
            selector += &format!(",controller-revision-hash={revision}");
        }
        let resource = ApiResource::core("Pod");
        let params =
            ListParams { selector: &selector, ..ListParams::new(&resource, live.namespace(), MAX_PODS) };
        let Some(mut pods) = self.list(params, MAX_PODS).await else { return };

        if has_only_old_pods {
            // A pod with no owner is of no revision, and the controller will adopt it.
            pods.retain(|pod| pod["metadata"]["ownerReferences"].is_null() && has_template_of(pod, live));
            found.pods = pods;
            return;
        }
        let controls_pods = is_built_in(owner.group()) && !owner.is("apps", "Deployment");
        let is_one_revision = replica_set.is_some() || revision.is_some() || live.is("batch", "Job");
        pods.retain(|pod| {
            (!controls_pods || pod.may_be_controlled_by(owner))
                && (is_one_revision || has_template_of(pod, live))
        });
        found.pods = pods;
        found.has_all_new_pods = controls_pods;
    }

    /// Lists the Warning events of `subjects` and of their claims, the latest first.
    async fn events_of(&self, subjects: &[&Object], since: Option<Timestamp>) -> Vec<Object> {
        let namespace = subjects[0].namespace();
        if namespace.is_empty() {
            return Vec::new();
        }
        let mut by_namespace = self.events.lock().await;
        if !by_namespace.contains_key(namespace) {
            let resource = ApiResource::core("Event");
            let params = ListParams { fields: "type=Warning", ..ListParams::new(&resource, namespace, 500) };
            by_namespace.insert(namespace.into(), self.list(params, MAX_LISTED).await.unwrap_or_default());
        }
        let uids = HashSet::<_>::from_iter(subjects.iter().map(|subject| subject.metadata("uid")));
        let used = subjects.iter().flat_map(|subject| uses::of(subject));
        let claims = HashSet::<_>::from_iter(
            used.filter(|used| used.kind == "PersistentVolumeClaim").map(|used| used.name),
        );
        let is_wanted = |event: &&Object| {
            let subject = &event["involvedObject"];
            let is_about_a_claim =
                subject["kind"] == "PersistentVolumeClaim" && claims.contains(text(&subject["name"]));
            let is_recent = last_seen(event).is_none_or(|time| Some(time) >= since);
            is_recent && (is_about_a_claim || uids.contains(text(&subject["uid"])))
        };
        let mut events = Vec::from_iter(by_namespace[namespace].iter().filter(is_wanted).cloned());
        events.sort_by_key(|event| std::cmp::Reverse(last_seen(event)));
        events
    }

    fn is_forbidden(&self, kind: &str, namespace: &str) -> bool {
        self.forbidden.lock().contains(&(kind.into(), namespace.into()))
    }

    /// Lists pages until they have `enough` objects. It gives `None` if the list fails.
    pub(super) async fn list(&self, params: ListParams<'_>, enough: usize) -> Option<Vec<Object>> {
        if self.is_forbidden(&params.resource.kind, params.namespace) {
            return None;
        }
        let mut pages = self.cluster.pages(ListParams { priority: Priority::BestEffort, ..params });
        let mut objects = Vec::new();
        while objects.len() < enough && !pages.is_finished() {
            match pages.next().await {
                Ok(page) => objects.extend(page?.items(params.resource).filter_map(|item| item.full())),
                Err(error) => {
                    if error.is(403) {
                        self.forbidden.lock().insert((params.resource.kind.clone(), params.namespace.into()));
                    }
                    return None;
                }
            }
        }
        Some(objects)
    }
}

/// Whether `pod` was made from the present template of `workload`, as far as its label or else its images tell.
fn has_template_of(pod: &Object, workload: &Object) -> bool {
    if let Some(generation) = pod["metadata"]["labels"]["pod-template-generation"].as_str() {
        return workload.annotation("deprecated.daemonset.template.generation") == Some(generation);
    }
    let has_it = |wanted: &serde_json::Value| {
        uses::containers(&pod["spec"])
            .any(|own| own["name"] == wanted["name"] && own["image"] == wanted["image"])
    };
    uses::containers(&workload["spec"]["template"]["spec"]).all(has_it)
}

/// When `event` has last happened. Its writer may use any of three fields.
fn last_seen(event: &Object) -> Option<Timestamp> {
    let times = [&event["lastTimestamp"], &event["eventTime"], &event["series"]["lastObservedTime"]];
    times.into_iter().filter_map(|time| text(time).parse().ok()).max()
}
