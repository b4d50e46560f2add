//! One config, now and at a revision.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Draft, Earlier, generated_values};
use crate::base::diagnostic::Result;
use crate::base::notice::{Notices, Scope};
use crate::object::{Identity, Object, secret};
use crate::plan::{Comparison, Policy};
use crate::render::settings::Settings;
use crate::resolve::{self, KnownKinds, judge};

/// At least one side is there.
pub struct Pair {
    pub then: Option<Draft>,
    pub now: Option<Draft>,
}

/// To name a cluster for the first time, or in another way, is no move.
fn has_moved(then: &Settings, now: &Settings) -> bool {
    let (old, new) = (then.cluster(), now.cluster());
    match (then.written_server(), now.written_server()) {
        (Some(old), Some(new)) => old != new,
        (None, None) => !old.is_empty() && !new.is_empty() && old != new,
        _ => false,
    }
}

impl Pair {
    /// A config that has moved to another cluster is one that has gone and one that has come.
    pub fn of_all(then: Vec<Draft>, now: Vec<Draft>, earlier: &Earlier) -> Vec<Self> {
        let name = |draft: &Draft| draft.name.as_deref().map(|name| earlier.as_original(name));
        let mut by_name = std::collections::BTreeMap::<_, Vec<_>>::new();
        for draft in then {
            by_name.entry(name(&draft)).or_default().push(draft);
        }
        let mut pairs = Vec::new();
        for now in now {
            let namesakes = by_name.entry(name(&now)).or_default();
            let staying =
                namesakes.iter().enumerate().filter(|(_, then)| !has_moved(&then.settings, &now.settings));
            let position = staying
                .min_by_key(|(_, then)| then.settings.namespace != now.settings.namespace)
                .map(|(at, _)| at);
            if let ([then], None) = (&namesakes[..], position) {
                let cluster = then.settings.cluster().join(", ");
                now.notices()
                    .warn(format!("at {} the config was for another cluster, {cluster}", earlier.revision));
            }
            pairs.push(Self { then: position.map(|at| namesakes.remove(at)), now: Some(now) });
        }
        pairs.extend(by_name.into_values().flatten().map(|then| Self { then: Some(then), now: None }));
        pairs
    }

    pub fn scope(&self) -> Option<Arc<Scope>> {
        self.now.as_ref().or(self.then.as_ref())?.scope.clone()
    }

    /// The earlier objects stand for the live ones, so that a value which a chart generates is no change.
    async fn keep_generated_values(&mut self, revision: &str) -> Result<()> {
        let (Some(then), Some(now)) = (&mut self.then, &mut self.now) else { return Ok(()) };
        if !now.sources.jsonnet.fetcher.external.has_rendered_a_chart() {
            return Ok(());
        }
        let mut earlier = HashMap::new();
        for rendered in &then.objects {
            let mut object = rendered.object.clone();
            secret::fold_string_data(&mut object);
            object.metadata_mut().insert("resourceVersion".into(), revision.into());
            earlier.insert(Identity::of(&object), object);
        }
        let live_of = async |object: &Object| Ok(earlier.get(&Identity::of(object)).cloned());
        if let Some(objects) = generated_values::with_live_values(&now.sources, live_of).await? {
            now.objects = objects;
        }
        Ok(())
    }

    /// `namespace` is that of `-n`.
    pub async fn compare(
        &mut self,
        kinds: &KnownKinds,
        flags: &Policy,
        namespace: &Option<String>,
        earlier: &Earlier<'_>,
    ) -> Result<Vec<Comparison>> {
        self.keep_generated_values(earlier.revision).await?;
        let resolved = async |draft: &mut Option<Draft>| -> Result<_> {
            let Some(draft) = draft else { return Ok((Vec::new(), Policy::default(), None)) };
            let policy = draft.policy(flags, namespace.clone())?;
            let label = draft.settings.tanka.as_ref().and_then(|tanka| tanka.spec.label.clone());
            let objects = std::mem::take(&mut draft.objects);
            Ok((resolve::as_written(objects, kinds, &policy, draft.notices()).await?, policy, label))
        };
        let (new, policy, label) = resolved(&mut self.now).await?;
        let (old, old_policy, old_label) =
            resolved(&mut self.then).await.map_err(|failure| earlier.blame(failure))?;
        let collects = policy.collection.as_ref().is_some_and(|collection| {
            policy.tag.is_some() && policy.tag == old_policy.tag
                || collection.prunes && label.is_some() && label == old_label
        });
        let mut all = Comparison::of_all(old, new, &policy, collects);
        let mut written = Vec::from_iter(all.iter_mut().filter(|one| !one.after.is_null()));
        let notices = self.now.as_ref().map_or_else(Notices::default, |now| now.notices().clone());
        let desired = Vec::from_iter(written.iter().map(|one| &one.desired));
        let objections = judge::objections(&desired, kinds, &policy, &notices).await?;
        for (comparison, objections) in written.iter_mut().zip(objections) {
            comparison.objections = objections;
        }
        Ok(all)
    }
}
