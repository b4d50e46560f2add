//! What each environment lays claim to in its cluster. No two may claim the same.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;

use super::{Absent, Connections, Fleet, Member};
use crate::base::diagnostic::{Diagnostic, Failure, list_some};
use crate::object::{Identity, TANKA_LABEL};
use crate::plan::collect::{self, Rules};
use crate::plan::ownership::App;
use crate::plan::{Detail, Resolved};
use crate::render::Environment;

#[derive(PartialEq, Eq, Hash)]
enum Stake {
    Object(Identity),
    Tag(String),
    Label(String),
}

fn claims_of(member: &Member, resolved: &Resolved) -> HashSet<Stake> {
    let hooks = resolved.hooks.selected.iter().filter(|hook| !hook.is_generated).map(|hook| &hook.desired);
    let objects = resolved.desired.iter().chain(hooks).map(|desired| desired.object());
    let policy = &member.session.policy;
    let takes_tags = policy.collection.as_ref().is_some_and(|collection| collection.tags_from_input);
    let tags =
        objects.clone().filter(|_| takes_tags).filter_map(collect::tag_of).chain(policy.tag.as_deref());
    let labels = objects.clone().filter_map(|object| object["metadata"]["labels"][TANKA_LABEL].as_str());
    let labels = labels.take(1).chain(policy.pruned_label.as_deref()).map(|label| Stake::Label(label.into()));
    objects
        .map(|object| Stake::Object(Identity::of(object)))
        .chain(tags.map(|tag| Stake::Tag(tag.into())))
        .chain(labels)
        .collect()
}

/// The members that would collect the objects of an environment which is not in the run. `flag` is `--gc-tag`.
pub(super) fn threats_to<'a>(
    absent: &Absent,
    flag: Option<&str>,
    members: &[&'a Member],
    connections: &Connections,
) -> Vec<(&'a Member, Diagnostic)> {
    let marks = |tag: Option<&str>, label: Option<&str>| {
        [tag.map(|tag| Stake::Tag(tag.into())), label.map(|label| Stake::Label(label.into()))]
            .into_iter()
            .flatten()
    };
    let mut collectors = HashMap::<_, HashMap<_, _>>::new();
    for member in members.iter().filter(|member| member.session.policy.collection.is_some()) {
        let policy = &member.session.policy;
        for mark in marks(policy.tag.as_deref(), policy.pruned_label.as_deref()) {
            collectors.entry(mark).or_default().insert(member.session.cluster.server.as_str(), *member);
        }
    }
    let threat = |(other, flag): (&Environment, Option<&str>)| {
        let label = other.tanka().and_then(|tanka| tanka.spec.label.as_deref());
        marks(other.settings.gc_tag.as_deref().or(flag), label).find_map(|mark| {
            let member = collectors.get(&mark)?.get(connections.server_of(&other.settings)?.as_str())?;
            let error = format!(
                "{}, which is not in this run, also has {} in this cluster",
                other.scope().environment,
                mark.describe()
            );
            Some((*member, Diagnostic::new(error).hint("its objects would be collected; give each its own")))
        })
    };
    // Another run may give an unselected one another tag.
    let unselected = absent.unselected.iter().map(|other| (other, None));
    unselected.chain(absent.unaffected.iter().map(|other| (other, flag))).filter_map(threat).collect()
}

impl<T> Fleet<T> {
    /// By each member's position, what tells its cluster from the others. One cluster may have several addresses.
    pub(super) async fn cluster_keys(&self) -> HashMap<usize, String> {
        let server_of = |member: &Member| member.session.cluster.server.clone();
        let askers: HashMap<_, _> =
            self.members.iter().map(|(member, _)| (server_of(member), member)).collect();
        let ask = async |(server, member): (&String, &&Member)| {
            let identity = member.session.observer(Detail::ForWriting).cluster_identity().await;
            Some((server.clone(), identity.ok()?.uid?))
        };
        let uids: HashMap<_, _> = join_all(askers.iter().filter(|_| askers.len() > 1).map(ask))
            .await
            .into_iter()
            .flatten()
            .collect();
        let key = |server: String| uids.get(&server).cloned().unwrap_or(server);
        self.members.iter().map(|(member, _)| (member.position, key(server_of(member)))).collect()
    }
}

impl<T> Fleet<(Resolved, T)> {
    /// Refuses every double claim, and keeps each environment from collecting what has moved to another.
    pub(super) fn settle_claims(&mut self, clusters: &HashMap<usize, String>) {
        let (mut owners, mut named) = (HashMap::new(), HashMap::<_, HashSet<_>>::new());
        for (member, (resolved, _)) in &self.members {
            let (cluster, mut clashes) =
                (&clusters[&member.position], HashMap::<_, (&Member, BTreeSet<_>)>::new());
            named
                .entry(cluster)
                .or_default()
                .extend(Rules::named_by(resolved, &member.session.policy.namespace));
            for claim in claims_of(member, resolved) {
                match owners.entry((cluster, claim)) {
                    Entry::Vacant(entry) => _ = entry.insert(member),
                    Entry::Occupied(entry) => {
                        let (other, what) = (*entry.get(), entry.key().1.describe());
                        clashes.entry(other.position).or_insert((other, BTreeSet::new())).1.insert(what);
                    }
                }
            }
            let mut clashes = Vec::from_iter(clashes.into_values());
            clashes.sort_by_key(|(other, _)| other.position);
            let errors = clashes.into_iter().map(|(other, claims)| {
                let other = other.scope.as_ref().map_or("", |scope| &scope.environment);
                let error =
                    format!("{other} also claims {} in this cluster", list_some(&Vec::from_iter(claims), 5));
                Diagnostic::new(error)
                    .hint("each would undo or collect the other's work; leave it to one of them")
            });
            if let Err(failure) = Failure(errors.collect()).unless_failed(()) {
                self.faults.add(member, failure);
            }
        }
        let named: HashMap<_, _> = named.into_iter().map(|(cluster, all)| (cluster, Arc::new(all))).collect();
        for (member, (resolved, _)) in &mut self.members {
            resolved.neighbours = named[&clusters[&member.position]].clone();
        }
    }

    /// Tells each environment which apps the run deploys to its cluster, since it may take an object that one of those has dropped.
    pub(super) fn introduce_peers(&mut self, clusters: &HashMap<usize, String>) {
        let mut apps = HashMap::<_, Vec<_>>::new();
        for (member, _) in &self.members {
            let policy = &member.session.policy;
            let tanka = member.sources.as_ref().and_then(|sources| sources.environments().next());
            let label = tanka.and_then(|tanka| tanka.spec.label.clone());
            let app = App { tag: policy.tag.clone(), label, origin: policy.lineage.clone() };
            apps.entry(&clusters[&member.position]).or_default().push(app);
        }
        let apps: HashMap<_, Arc<[App]>> =
            apps.into_iter().map(|(cluster, apps)| (cluster, apps.into())).collect();
        for (member, _) in &mut self.members {
            Arc::make_mut(&mut member.session.policy).peers = apps[&clusters[&member.position]].clone();
        }
    }
}

impl Stake {
    fn describe(&self) -> String {
        match self {
            Self::Object(identity) => identity.to_string(),
            Self::Tag(tag) => format!("the tag `{tag}`"),
            Self::Label(label) => format!("the label {TANKA_LABEL}={label}"),
        }
    }
}
