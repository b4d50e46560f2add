//! Adds a step for each existing claim of a StatefulSet whose claim template grows.

use super::{Observer, preflight};
use crate::base::diagnostic::{Errors, Result};
use crate::object::{ApiResource, Object};
use crate::plan::claims::{self, LargerTemplate};
use crate::plan::{Detail, Step};
use crate::resolve::KindSource;

const HINT: &str = "keep the old size, or delete the StatefulSet with `kubectl delete --cascade=orphan` to give only new claims the new one";

/// Puts those steps into `steps`, each before its StatefulSet so that a kill loses none. It gives the refusals for the
/// claims that cannot grow.
pub(super) async fn add_to(observer: &Observer, steps: &mut Vec<Step>) -> Result<Errors> {
    let mut growths = Vec::new();
    let mut refusals = Errors::default();
    for set in steps.iter() {
        let templates = LargerTemplate::all_of(set);
        if templates.is_empty() {
            continue;
        }
        let mut refuse = |cause: String| {
            let error = set.desired.error(&format!("its claim template grows, but {cause}"));
            refusals.add(error.hint(HINT));
        };
        let resource = ApiResource::core("PersistentVolumeClaim");
        let listed = observer.cluster.list_if_allowed(&resource, &set.desired.object_ref.namespace).await;
        let kind = observer.kinds().kind(&resource.api_version, &resource.kind).await?;
        let Some((claims, kind)) = listed.map_err(|error| set.desired.rejection(error))?.zip(kind) else {
            refuse("this user may not list the claims that must grow with it".into());
            continue;
        };
        for claim in claims {
            let Some(template) = templates.iter().find(|template| template.outgrows(&claim)) else {
                continue;
            };
            let patch = template.patch_for(&claim, &kind);
            if steps.iter().any(|step| step.desired.object_ref == patch.object_ref) {
                continue;
            }
            let change = observer.decide(&patch, Some(claim.clone())).await?;
            let step = Step { desired: patch.into(), change, is_provisional: false };
            match obstacle_to(observer, &step, &claim).await? {
                Some(obstacle) => refuse(format!("{} cannot: {obstacle}", step.desired.object_ref)),
                None => growths.push(step),
            }
        }
    }
    for growth in growths {
        let rank = |step: &Step| (step.desired.wave, step.desired.stage);
        steps.insert(steps.partition_point(|step| rank(step) <= rank(&growth)), growth);
    }
    Ok(refusals)
}

/// Says why `claim` cannot grow, by its class and then by a dry run of its `step`.
async fn obstacle_to(observer: &Observer, step: &Step, claim: &Object) -> Result<Option<String>> {
    let class = match observer.cluster.storage_class_of(claim).await {
        Ok(class) => Some(class.unwrap_or_default()),
        Err(error) if error.is(403) => None,
        Err(error) => return Err(step.desired.rejection(error)),
    };
    if let Some(obstacle) = claims::obstacle_to_growth(claim, class.as_ref()) {
        return Ok(Some(obstacle));
    }
    match preflight::dry_run_step(observer, step, &[]).await {
        Err(error) if error.is_cluster_wide_error() => Err(error.into()),
        Err(error) if error.is_unauthorised() && observer.planner.options.detail >= Detail::ForPreview => {
            Ok(None)
        }
        answer => Ok(answer.err().map(|error| error.to_string())),
    }
}
