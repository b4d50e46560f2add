//! Takes a run's environments through each step side by side. A lone config is a fleet of one, with no name.

pub mod charts;
mod choice;
mod claims;
mod connections;
mod draft;
mod earlier;
mod gathering;
mod generated_values;
mod order;
mod pair;
mod planning;
mod removal;
mod repetition;
mod revision;
mod rollout;
mod saved;
mod session;

use std::sync::Arc;

pub use choice::{Absent, Choice, Chosen};
pub use connections::Connections;
pub use draft::Draft;
pub use earlier::Earlier;
use futures::future::join_all;
pub use gathering::{Gathering, accept_rendering, policy_for};
pub use pair::Pair;
pub use repetition::Repetition;
pub use rollout::Fate;
pub use session::Session;

use crate::base::diagnostic::{Failure, Result};
use crate::base::notice::Scope;
use crate::format::selector::Labels;
use crate::render::{Broken, Sources};

/// Each costs an evaluation or more, so the errors of further environments give only an object's path.
const MAX_LOCATED: usize = 6;

/// One environment, and what it is to its cluster.
pub struct Member {
    /// Its place in the fleet, which it keeps when others drop out.
    pub position: usize,
    /// `None` for a lone config.
    pub scope: Option<Arc<Scope>>,
    pub labels: Labels,
    pub session: Session,
    /// `None` if it comes from a saved plan.
    pub sources: Option<Sources>,
}

pub struct Fleet<T> {
    /// Those that have not failed, each with what it has come to.
    pub members: Vec<(Member, T)>,
    pub faults: Faults,
    /// Whether the run is of environments, though it may have only one, or none.
    pub is_many: bool,
    /// The label by whose values it is rolled out.
    pub order_by: Option<String>,
}

#[derive(Default)]
pub struct Faults {
    pub failure: Failure,
    /// The environments that have dropped out.
    pub broken: Vec<Arc<Scope>>,
}

impl Faults {
    pub fn add_broken(&mut self, Broken { scope, failure }: Broken) {
        self.broken.push(scope);
        self.failure.add(failure);
    }

    fn add(&mut self, member: &Member, failure: Failure) {
        self.add_of(member.scope.as_ref(), member.sources.as_ref(), failure);
    }

    pub fn add_of(&mut self, scope: Option<&Arc<Scope>>, sources: Option<&Sources>, mut failure: Failure) {
        let Some(scope) = scope else { return self.failure.add(failure) };
        if let Some(sources) = sources.filter(|_| self.broken.len() < MAX_LOCATED) {
            sources.add_source_lines(&mut failure);
        }
        self.add_broken(Broken::new(scope.clone(), failure));
    }
}

impl<T> Fleet<T> {
    pub fn of_one(session: Session, sources: Option<Sources>, state: T) -> Self {
        let member = Member { position: 0, scope: None, labels: Labels::new(), session, sources };
        Self { members: vec![(member, state)], faults: Faults::default(), is_many: false, order_by: None }
    }

    /// Takes all a step further at once. One that fails drops out.
    pub async fn advance<U>(self, step: impl AsyncFn(&Member, T) -> Result<U>) -> Fleet<U> {
        let Self { members, mut faults, is_many, order_by } = self;
        let steps = members.into_iter().map(async |(member, state)| (step(&member, state).await, member));
        let mut members = Vec::new();
        for (result, member) in join_all(steps).await {
            match result {
                Ok(state) => members.push((member, state)),
                Err(failure) => faults.add(&member, failure),
            }
        }
        Fleet { members, faults, is_many, order_by }
    }

    /// Makes a check on all at once. One that fails it stays.
    pub async fn check(&mut self, check: impl AsyncFn(&Member, &T) -> Result<()>) {
        let results = join_all(self.members.iter().map(|(member, state)| check(member, state))).await;
        for ((member, _), result) in self.members.iter().zip(results) {
            if let Err(failure) = result {
                self.faults.add(member, failure);
            }
        }
    }
}
