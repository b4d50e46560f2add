//! Finds the tagged objects that the config no longer has.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::StreamExt;

use super::Run;
use super::policy::Collection;
use super::rejection::refusal;
use super::resolve::Resolved;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::cluster::{ApiError, Listing};
use crate::object::{Object, Resource, Stage, Target};
use crate::plan::collect::{self, Rules, Spared, TAG};
use crate::plan::{Deletion, record};

const PAGE: usize = 500;

/// What listing one kind gave.
struct Found {
    resource: Arc<Resource>,
    objects: Vec<Object>,
    /// Whether only the config's namespaces could be listed.
    partial: bool,
    error: Option<ApiError>,
}

impl Run {
    pub(super) async fn garbage(self: &Arc<Self>, resolved: &Resolved) -> Result<Vec<Deletion>> {
        let Some(collection) = &self.policy.collection else { return Ok(Vec::new()) };
        let mut rules = self.rules(collection, resolved)?;
        if rules.tags.is_empty() {
            return Ok(Vec::new());
        }
        let selector: Arc<str> =
            format!("{TAG} in ({})", Vec::from_iter(rules.tags.iter().cloned()).join(",")).into();
        let mut namespaces = rules.namespaces.clone();
        namespaces.insert(self.cluster.namespace.clone());
        let (namespaces, only) = (Arc::new(namespaces), rules.only_namespace.clone());
        let catalogue = self.cluster.catalogue().await?;
        // Events expire by themselves, and are by far the dearest kind to search.
        let kinds =
            catalogue.kinds.iter().filter(|served| served.collectable && served.resource.kind != "Event");
        let kinds: Vec<_> = kinds
            .map(|served| served.resource.clone())
            .filter(|kind| kind.namespaced || only.is_none())
            .collect();
        let search = |run: Arc<Self>, resource| {
            run.search(resource, selector.clone(), only.clone(), namespaces.clone())
        };
        let mut found: Vec<_> = self.each(kinds, search).collect().await;
        found.sort_by(|a, b| a.resource.cmp(&b.resource));
        if let Some(error) =
            found.iter().filter_map(|found| found.error.as_ref()).find(|error| error.is_general())
        {
            return Err(error.clone().into());
        }
        self.warn_of_gaps(&found, &catalogue.unavailable, &namespaces);
        found.iter().flat_map(|found| &found.objects).for_each(|live| rules.notice(live));
        let (rules, mut deletions, mut seen) = (Arc::new(rules), Vec::new(), HashSet::new());
        for Found { resource, objects, .. } in found {
            for mut live in objects {
                let target = Target::new(&resource, &live);
                // Whether a StatefulSet takes its claims with it shows only in its spec.
                if resource.is("apps", "StatefulSet") && rules.spare(&live).is_none() {
                    let Some(whole) =
                        self.cluster.get(&target).await.map_err(|error| refusal(&target, error))?
                    else {
                        continue;
                    };
                    live = whole;
                }
                if self.policy.selection.has(&live)
                    && self.may_collect(&rules, &target, &live)
                    && seen.insert(live.metadata("uid").to_owned())
                {
                    let written =
                        live.annotation(record::ANNOTATION).and_then(|text| record::decode(text).ok());
                    let written = written.as_ref().unwrap_or(&live);
                    let rank = (0, Stage::of(written, resource.namespaced));
                    deletions.push(Deletion { target, live, rank, rules: Some(rules.clone()) });
                }
            }
        }
        Ok(deletions)
    }

    pub(super) fn may_collect(&self, rules: &Rules, target: &Target, live: &Object) -> bool {
        let Some(rule) = rules.spare(live) else { return true };
        let text = format!("{target} is not collected: {}", rule.reason());
        if rule.deserves_warning() {
            self.notices.warn(text);
        } else if rule != Spared::StillConfigured {
            self.notices.explain(text);
        }
        false
    }

    fn rules(&self, collection: &Collection, resolved: &Resolved) -> Result<Rules> {
        let mut rules = Rules::new(&resolved.desired, &resolved.skipped, &self.cluster.namespace);
        rules.allow_data_loss = self.policy.allow_data_loss;
        rules.only_namespace = (!collection.all_namespaces).then(|| self.cluster.namespace.clone());
        rules.tags.extend(self.policy.tag.clone());
        for desired in resolved
            .desired
            .iter()
            .filter(|desired| collection.tags_from_input && !collect::opts_out(desired.object()))
        {
            if let Some(tag) = collect::tag_of(desired.object()) {
                collect::check_tag(tag).map_err(|cause| desired.error(&cause))?;
                rules.tags.insert(tag.into());
            }
        }
        if resolved.desired.is_empty()
            && (resolved.skipped.is_empty() || self.policy.selection.unmatched().is_none())
            && !rules.tags.is_empty()
            && !collection.allow_empty
        {
            let error =
                Diagnostic::new("the config has no objects, so every object with its tag would be deleted");
            return Err(Failure::from(error.hint("pass --allow-empty if that is what you want")));
        }
        Ok(rules)
    }

    /// Lists one kind everywhere, or failing the rights for that in each of `namespaces`.
    async fn search(
        self: Arc<Self>,
        resource: Arc<Resource>,
        selector: Arc<str>,
        only: Option<String>,
        namespaces: Arc<BTreeSet<String>>,
    ) -> Found {
        let mut found = Found { resource, objects: Vec::new(), partial: false, error: None };
        self.list_tagged(&mut found, only.as_deref().unwrap_or_default(), &selector).await;
        if found.resource.namespaced && only.is_none() && found.error.take_if(|error| error.is(403)).is_some()
        {
            found.partial = true;
            for namespace in namespaces.iter() {
                self.list_tagged(&mut found, namespace, &selector).await;
            }
        }
        found
    }

    async fn list_tagged(&self, found: &mut Found, namespace: &str, selector: &str) {
        let mut after = String::new();
        loop {
            let listing = Listing {
                selector,
                metadata_only: true,
                after: &after,
                ..Listing::new(&found.resource, namespace, PAGE)
            };
            match self.cluster.list(&listing).await {
                Ok(page) => {
                    found.objects.extend(page.items(&found.resource).filter_map(|item| item.brief()));
                    after = page.next().into();
                }
                Err(error) => {
                    return found.error = Some(error).filter(|error| !error.is(404)).or(found.error.take());
                }
            }
            if after.is_empty() {
                return;
            }
        }
    }

    fn warn_of_gaps(&self, found: &[Found], unavailable: &[String], namespaces: &BTreeSet<String>) {
        let failed = |forbidden: bool| {
            let failed = found
                .iter()
                .filter(|found| found.error.as_ref().is_some_and(|error| error.is(403) == forbidden));
            failed.map(|found| found.resource.plural.clone()).collect::<Vec<_>>()
        };
        let elsewhere =
            Vec::from_iter(namespaces.iter().filter(|_| found.iter().any(|found| found.partial)).cloned());
        let gaps = [
            ("", unavailable.to_vec(), "unavailable"),
            ("", failed(false), "listing failed"),
            ("", failed(true), "forbidden"),
            ("namespaces other than ", elsewhere, "forbidden"),
        ];
        let gaps = gaps.iter().filter(|(_, names, _)| !names.is_empty());
        let gaps: Vec<_> = gaps
            .map(|(lead, names, why)| {
                format!("{lead}{} ({why})", crate::base::diagnostic::list_some(names, 5))
            })
            .collect();
        if !gaps.is_empty() {
            self.notices.warn(format!("garbage collection could not check {}", gaps.join("; ")));
        }
    }
}
