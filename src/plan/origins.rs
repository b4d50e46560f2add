//! What git has said of the config's origin, and of the origins that live objects note.
//!
//! The planner runs no program. `observe` asks git and notes the answers here, before the planner needs them.

use std::collections::HashMap;
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::object::origin::{Origin, OriginMatch, RepoPath};

/// The answers that git has given for one environment.
#[derive(Default)]
pub struct Origins {
    /// The config's own origin, once git has been asked.
    ours: OnceLock<Option<Origin>>,
    /// How other origins relate to the config's.
    matches: Mutex<HashMap<OriginKey, OriginMatch>>,
}

/// The parts of an origin that decide how it relates to another.
#[derive(PartialEq, Eq, Hash)]
struct OriginKey {
    repo_path: RepoPath,
    commit: Option<String>,
}

impl OriginKey {
    fn of(origin: &Origin) -> Self {
        Self { repo_path: origin.repo_path.clone(), commit: origin.commit.clone() }
    }
}

impl Origins {
    /// Makes the origins of a run that has no checkout to ask, and so cannot compare origins.
    pub fn fixed(ours: Option<Origin>) -> Self {
        Self { ours: ours.into(), ..Self::default() }
    }

    /// Notes the config's own origin, unless that is known already.
    pub fn learn_ours(&self, ask: impl FnOnce() -> Option<Origin>) -> Option<&Origin> {
        self.ours.get_or_init(ask).as_ref()
    }

    /// Notes how `theirs` relates to the config's origin, unless that is known already.
    pub fn learn_match(&self, theirs: &Origin, ask: impl FnOnce() -> OriginMatch) {
        self.matches.lock().entry(OriginKey::of(theirs)).or_insert_with(ask);
    }

    /// The config's own origin, or `None` if the config has none, or the run has no config, as when it deletes by a tag.
    pub fn ours(&self) -> Option<&Origin> {
        debug_assert!(self.ours.get().is_some(), "the config's origin has not been asked for");
        self.ours.get()?.as_ref()
    }

    /// Determines how the origin that a live object notes relates to the config's.
    pub fn compare(&self, theirs: &Origin) -> OriginMatch {
        if self.ours().is_none_or(|ours| ours.root.is_none()) {
            return OriginMatch::Unknown;
        }
        let known = self.matches.lock().get(&OriginKey::of(theirs)).copied();
        debug_assert!(known.is_some(), "an origin has not been compared");
        known.unwrap_or(OriginMatch::Other)
    }
}
