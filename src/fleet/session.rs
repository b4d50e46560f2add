//! One config's dealings with one cluster.

use std::sync::Arc;

use crate::base::diagnostic::Result;
use crate::base::notice::Notices;
use crate::cluster::Cluster;
use crate::object::Rendered;
use crate::observe::{Observer, ReadAhead};
use crate::plan::{Detail, Planner, Policy, Resolved};
use crate::resolve::{self, ServerKinds};

#[derive(Clone)]
pub struct Session {
    pub cluster: Arc<Cluster>,
    pub policy: Arc<Policy>,
    pub notices: Notices,
    pub ahead: ReadAhead,
}

impl Session {
    pub fn kinds(&self) -> ServerKinds {
        ServerKinds { cluster: self.cluster.clone(), notices: self.notices.clone() }
    }

    pub fn observer(&self, detail: Detail) -> Observer {
        let planner = Planner::new(self.policy.clone(), detail, self.notices.clone());
        Observer::new(self.cluster.clone(), planner)
    }

    pub async fn resolve(&self, objects: Vec<Rendered>) -> Result<Resolved> {
        resolve::resolve(objects, &self.kinds(), &self.policy, &self.notices).await
    }
}
