//! A chart may look up its own object and copy a field from it, such as the volume that a claim is bound to. Its second
//! rendering then differs from its first, and yet changes nothing. That is no reason to write the object.

use std::collections::HashSet;
use std::sync::Arc;

use super::Observer;
use crate::base::diagnostic::Result;
use crate::object::Rendered;
use crate::plan::last_applied::LastApplied;
use crate::plan::{Change, Desired, Mode, Resolved, Step};

/// Gives each looked-up object among `steps` its last-applied config back, if only that annotation would change.
pub(super) async fn keep_last_applied(
    observer: &Observer,
    resolved: &Resolved,
    steps: &mut [Step],
) -> Result<()> {
    let looked_up = HashSet::<_>::from_iter(&resolved.looked_up);
    for step in steps {
        let Change::Update(update) = &step.change else { continue };
        let desired = &step.desired;
        // A Secret's annotation has no values.
        let may_copy = desired.mode == Mode::Merge
            && !desired.object().is_secret()
            && looked_up.contains(&desired.object_ref.key());
        if !may_copy || !step.edits().is_empty() {
            continue;
        }
        let Ok(LastApplied::Ours(object)) = LastApplied::of(&update.live) else { continue };
        let config = Rendered { object, source_ref: desired.config.source_ref.clone() };
        let as_last_applied = Arc::new(Desired {
            wave: desired.wave,
            ..Desired::new(config, &desired.kind(), desired.mode, None)
        });
        let change = observer.decide(&as_last_applied, Some(update.live.clone())).await?;
        if change.action().is_none() {
            step.desired = as_last_applied;
            step.change = change;
        }
    }
    Ok(())
}
