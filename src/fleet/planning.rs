//! From a fleet's objects to its plans. Every environment is resolved before any is planned.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;

use super::{Fleet, Member, generated_values};
use crate::base::notice::Notices;
use crate::object::Rendered;
use crate::observe::{self, EarlyList};
use crate::plan::{Autoscalers, Detail, Plan, Purpose, Resolved};

impl<T> Fleet<(Vec<Rendered>, T)> {
    pub(super) async fn resolve_with(mut self, notices: &Notices) -> Fleet<(Resolved, T)> {
        for (member, (objects, _)) in &mut self.members {
            let policy = Arc::make_mut(&mut member.session.policy);
            policy.autoscalers =
                Autoscalers::among(objects.iter().map(|rendered| &rendered.object), &policy.namespace).into();
        }
        if !self.is_many {
            return self.resolve_each().await;
        }
        let clusters = self.cluster_keys().await;
        if self.members.iter().all(|(member, _)| member.session.policy.purpose != Purpose::Delete) {
            self.hand_on_definitions(&clusters);
            self.hand_on_namespaces(&clusters);
        }
        let mut fleet = self.resolve_each().await;
        fleet.settle_claims(&clusters);
        fleet.introduce_peers(&clusters);
        let has_work = |(member, (resolved, _)): &(Member, (Resolved, T))| {
            !resolved.desired.is_empty()
                || !resolved.hooks.selected.is_empty()
                || member.session.policy.collects_by_its_own_mark()
        };
        if let Some((first, _)) = fleet.members.first().filter(|_| fleet.faults.broken.is_empty()) {
            let checked =
                first.session.policy.selection.check_matches(fleet.members.iter().any(has_work), notices);
            fleet.faults.failure.add(checked.err().unwrap_or_default());
        }
        notices.start_phase("Planning", fleet.members.len());
        fleet
    }

    /// Resolves each config, and adds the run's namespace to the origin of those that depend on it.
    async fn resolve_each(self) -> Fleet<(Resolved, T)> {
        let mut fleet = self
            .advance(async |member, (objects, rest)| Ok((member.session.resolve(objects).await?, rest)))
            .await;
        for (member, (resolved, _)) in &mut fleet.members {
            if member.sources.is_some() && resolved.may_use_default_namespace() {
                let policy = Arc::make_mut(&mut member.session.policy);
                policy.lineage = policy.lineage.clone().in_namespace(policy.namespace.clone());
            }
        }
        fleet
    }

    /// A namespace exists by the time that any other environment of its group, or of a later one, is written.
    fn hand_on_namespaces(&mut self, clusters: &HashMap<usize, String>) {
        let mut known = HashMap::<_, Arc<HashSet<_>>>::new();
        for group in self.groups() {
            for (member, (objects, _)) in group.iter().map(|index| &self.members[*index]) {
                let objects = objects.iter().map(|rendered| &rendered.object);
                let written = objects.filter(|object| {
                    object.is("", "Namespace") && member.session.policy.selection.has(object)
                });
                Arc::make_mut(known.entry(&clusters[&member.position]).or_default())
                    .extend(written.map(|object| object.name().to_owned()));
            }
            for index in group {
                let member = &mut self.members[index].0;
                Arc::make_mut(&mut member.session.policy).earlier_namespaces =
                    known[&clusters[&member.position]].clone();
            }
        }
    }

    /// A kind that one group defines exists by the time the next is written.
    fn hand_on_definitions(&mut self, clusters: &HashMap<usize, String>) {
        let mut defined = HashMap::<_, Vec<_>>::new();
        for group in self.groups() {
            for index in &group {
                let member = &mut self.members[*index].0;
                if let Some(earlier) = defined.get(&clusters[&member.position]) {
                    Arc::make_mut(&mut member.session.policy).earlier_definitions.clone_from(earlier);
                }
            }
            for (member, (objects, _)) in
                group.iter().map(|index| &self.members[*index]).filter(|_| self.order_by.is_some())
            {
                let is_written = |rendered: &&Rendered| {
                    rendered.object.is_definition() && member.session.policy.selection.has(&rendered.object)
                };
                let definitions =
                    objects.iter().filter(is_written).map(|rendered| Arc::new(rendered.object.clone()));
                defined.entry(&clusters[&member.position]).or_default().extend(definitions);
            }
        }
    }
}

impl Fleet<Vec<Rendered>> {
    pub async fn resolve(self, notices: &Notices) -> Fleet<(Resolved, ())> {
        self.advance(async |_, objects| Ok((objects, ()))).await.resolve_with(notices).await
    }

    pub async fn plan(self, detail: Detail, notices: &Notices) -> Fleet<Plan> {
        let is_many = self.is_many;
        let plan = async |member: &Member, (resolved, early)| {
            let session = &member.session;
            let plan = match member
                .sources
                .as_ref()
                .filter(|sources| sources.jsonnet.fetcher.external.has_rendered_a_chart())
            {
                Some(sources) => generated_values::plan(session, sources, detail, resolved, early).await?,
                None => session.observer(detail).plan(resolved, early).await?,
            };
            notices.advance(is_many.into());
            Ok(plan)
        };
        self.resolve(notices).await.with_early_lists().await.advance(plan).await.within_limit()
    }

    /// `namespace` is that of `-n`.
    pub async fn plan_deletion(self, namespace: Option<&str>, notices: &Notices) -> Fleet<Plan> {
        let served =
            self.advance(async |member, objects| member.session.kinds().as_served(objects).await).await;
        let plan = async |member: &Member, (resolved, ()): (Resolved, ())| {
            if let Some(namespace) = namespace {
                resolved.require_an_object_in(namespace)?;
            }
            member.session.observer(Detail::ForWriting).plan_deletion(resolved).await
        };
        served.resolve(notices).await.advance(plan).await.within_limit()
    }
}

impl Fleet<(Resolved, ())> {
    /// Environments that have the same login share theirs.
    async fn with_early_lists(self) -> Fleet<(Resolved, Vec<EarlyList>)> {
        let is_many = self.is_many;
        let mut fleet = self
            .advance(async |member, (resolved, ())| {
                let early = member.session.ahead.take(&resolved.desired).await;
                Ok((resolved, early))
            })
            .await;
        let mut by_login = HashMap::<_, Vec<_>>::new();
        for (Member { session, .. }, state) in fleet.members.iter_mut().filter(|_| is_many) {
            let cluster = &session.cluster;
            by_login.entry(&cluster.login).or_default().push((cluster, state));
        }
        let deals = by_login.into_values().map(async |group| {
            let configs = Vec::from_iter(group.iter().map(|(_, (resolved, _))| &resolved.desired[..]));
            let hands = observe::deal(group[0].0.clone(), &configs).await;
            for ((_, (_, early)), hand) in group.into_iter().zip(hands) {
                *early = hand;
            }
        });
        join_all(deals).await;
        fleet
    }
}

impl Fleet<Plan> {
    /// Makes the checks on what the whole run deletes: `--max-deletions`, and the exclusions of `--target`.
    pub(super) fn within_limit(mut self) -> Self {
        let Some((_, first)) = self.members.first() else { return self };
        let plans = || self.members.iter().map(|(_, plan)| plan);
        let limited = Vec::from_iter(plans().flat_map(Plan::limited_deletions));
        let failure = &mut self.faults.failure;
        let deletes = !limited.is_empty() || plans().any(|plan| !plan.deletions.is_empty());
        // An environment that has failed may be the one that an exclusion is for.
        if deletes && failure.is_empty() {
            failure.add(first.policy.selection.check_exclusions().err().unwrap_or_default());
        }
        failure.add(first.policy.limit_deletions(&limited).err().unwrap_or_default());
        self
    }
}
