//! The log of an app's last runs. It holds no value of any object.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::object::origin::{Origin, short_commit};

/// Who makes a run, and from which commit. A Lease says this of its holder, and the history of each run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    /// When the run began to write, in RFC 3339, by its own clock.
    pub time: String,
    /// The user's name, as the server knows it.
    pub user: Option<String>,
    pub commit: Option<String>,
    /// Whether the checkout had uncommitted changes.
    pub dirty: bool,
    /// The address of the CI job.
    pub job: Option<String>,
}

impl RunInfo {
    /// Describes a run that begins now.
    pub fn new(user: Option<String>, origin: Option<&Origin>, job: Option<String>) -> Self {
        Self {
            time: format!("{:.0}", jiff::Timestamp::now()),
            user,
            commit: origin.and_then(|origin| origin.commit.clone()),
            dirty: origin.is_some_and(|origin| origin.dirty),
            job,
        }
    }

    pub fn short_commit(&self) -> Option<String> {
        Some(short_commit(self.commit.as_ref()?, self.dirty))
    }
}

impl fmt::Display for RunInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.user {
            Some(user) => f.write_str(user)?,
            None => f.write_str("another run")?,
        }
        let mut details = Vec::from_iter(self.short_commit().map(|commit| format!("commit {commit}")));
        details.push(format!("since {}", self.time));
        details.extend(self.job.clone());
        write!(f, " ({})", details.join(", "))
    }
}

/// One run that has written, or has begun to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    /// A random text by which the run finds its entry again.
    pub id: String,
    #[serde(flatten)]
    pub run: RunInfo,
    pub outcome: Outcome,
    #[serde(flatten)]
    pub counts: Counts,
}

/// How a run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Succeeded,
    Failed,
    RolledBack,
    Interrupted,
    /// The run is under way, was killed, or has lost its lock.
    Unfinished,
}

/// How many objects a run has written, and how many hooks it has started. A recreation counts as an update.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub created: usize,
    pub updated: usize,
    pub deleted: usize,
    pub hooks: usize,
}
