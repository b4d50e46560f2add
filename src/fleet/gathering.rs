//! Makes a fleet: of rendered environments, or of a saved plan's.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;

use super::{Absent, Connections, Faults, Fleet, Member, Session, charts, claims};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::notice::{Notices, Scope};
use crate::external::checkout;
use crate::object::Rendered;
use crate::plan::{LazyLineage, Policy, SavedEnvironment, SavedPlan};
use crate::render::settings::Settings;
use crate::render::{Broken, Environment, Rendering, Sources};

pub struct Gathering {
    pub connections: Connections,
    pub notices: Notices,
    pub faults: Faults,
    pub order_by: Option<String>,
}

/// With what the sources add to it.
pub fn policy_for(sources: &Sources, policy: Policy) -> Policy {
    let (entries, notices) = (sources.entry_points(), sources.jsonnet.notices.clone());
    let lineage = LazyLineage::new(move || checkout::lineage_of(&entries, &notices));
    Policy { selection: sources.selection.clone(), lineage, ..policy }
}

/// Refuses a setting that is not in force, and tells the session's policy why objects may be missing.
pub fn accept_rendering(rendering: &Rendering, settings: &Settings, session: &mut Session) -> Result<()> {
    settings.require_in_force(&rendering.used_settings)?;
    Arc::make_mut(&mut session.policy).omissions.clone_from(&rendering.omissions);
    Ok(())
}

impl Gathering {
    /// The session, with the scope that names its server.
    fn connect(
        &mut self,
        written: &Scope,
        policy: Policy,
        settings: &mut Settings,
    ) -> Result<(Arc<Scope>, Session)> {
        let mut session = self.connections.session(policy, settings, self.notices.within(written))?;
        let scope = Scope { server: Some(session.cluster.server.clone()), ..written.clone() };
        session.notices = self.notices.within(&scope);
        session.cluster =
            session.cluster.as_ref().clone().share(&session.cluster, session.notices.clone()).into();
        Ok((scope.into(), session))
    }

    /// Gives each environment's charts the capabilities of its cluster, which is asked once.
    pub async fn ask_for_capabilities(&mut self, environments: Vec<Environment>) -> Vec<Environment> {
        let (mut connected, mut asked) = (Vec::new(), HashMap::new());
        for environment in environments {
            match self.connect(&environment.scope(), Policy::default(), &mut environment.settings.clone()) {
                Ok((scope, session)) => {
                    asked
                        .entry(scope.server.clone())
                        .or_insert((session, environment.sources.jsonnet.fetcher.external.clone()));
                    connected.push((scope, environment));
                }
                Err(failure) => self.faults.add_broken(Broken::new(environment.scope().into(), failure)),
            }
        }
        let answers = asked.into_iter().map(async |(server, (session, external))| {
            (server, charts::capabilities(&session).await.map(|found| external.with_charts_afresh(found)))
        });
        let (answers, mut ready): (HashMap<_, _>, _) =
            (join_all(answers).await.into_iter().collect(), Vec::new());
        for (scope, mut environment) in connected {
            match answers[&scope.server].clone() {
                Ok(external) => {
                    environment.sources = environment.sources.with_external(external);
                    environment.server_of_charts.clone_from(&scope.server);
                    ready.push(environment);
                }
                Err(failure) => self.faults.add_broken(Broken::new(scope, failure)),
            }
        }
        ready
    }

    /// The connections open while the environments render.
    pub fn render(
        mut self,
        mut environments: Vec<Environment>,
        absent: &Absent,
        policy: &Policy,
    ) -> Result<Fleet<Vec<Rendered>>> {
        let mut scopes = Vec::new();
        for environment in &mut environments {
            // Only rendering tells all of its settings, so a failure here is not yet one.
            let early = self.connect(&environment.scope(), policy.clone(), &mut environment.settings.clone());
            let scope = early.map_or_else(
                |_| environment.scope().into(),
                |(scope, session)| {
                    session.kinds().warm_up();
                    scope
                },
            );
            environment.sources.jsonnet.notices = self.notices.within(&scope);
            scopes.push(scope);
        }
        let configs = Vec::from_iter(environments.iter().map(|environment| &environment.sources));
        self.notices.start_phase("Rendering", configs.len());
        let renderings = Sources::render_each(&configs, |_, rendering, settings| {
            self.notices.advance(1);
            Ok((rendering, settings))
        })?;
        let mut members = Vec::new();
        for (position, ((environment, early), rendering)) in
            environments.into_iter().zip(scopes).zip(renderings).enumerate()
        {
            let seated = rendering.and_then(|(rendering, mut settings)| {
                let policy = policy_for(&environment.sources, policy.clone());
                let (scope, mut session) = self.connect(&early, policy, &mut settings)?;
                charts::check_server(environment.server_of_charts.as_deref(), &session)?;
                accept_rendering(&rendering, &settings, &mut session)?;
                Ok((scope, session, rendering.objects))
            });
            match seated {
                Ok((scope, session, objects)) => {
                    let (labels, sources) = (environment.settings.labels, Some(environment.sources));
                    members
                        .push((Member { position, scope: Some(scope), labels, session, sources }, objects));
                }
                Err(failure) => self.faults.add_of(Some(&early), Some(&environment.sources), failure),
            }
        }
        let collectors = Vec::from_iter(members.iter().map(|(member, _)| member));
        for (member, error) in
            claims::threats_to(absent, policy.tag.as_deref(), &collectors, &self.connections)
        {
            self.faults.add(member, error.into());
        }
        Ok(self.into_fleet(members))
    }

    /// `policy_of` joins a saved plan's policy with this run's flags.
    pub fn restore(
        mut self,
        saved: Vec<SavedEnvironment>,
        policy_of: impl Fn(&SavedPlan) -> Result<Policy>,
    ) -> Fleet<SavedPlan> {
        let mut members = Vec::new();
        for (position, SavedEnvironment { name, labels, plan }) in saved.into_iter().enumerate() {
            let written = Scope { environment: name, server: Some(plan.server().into()) };
            let mut settings = Settings::pinned_to(plan.policy.server.clone());
            settings.namespace = Some(plan.namespace.clone());
            match policy_of(&plan).and_then(|policy| self.connect(&written, policy, &mut settings)) {
                Ok((scope, session)) => members
                    .push((Member { position, scope: Some(scope), labels, session, sources: None }, plan)),
                Err(failure) => self.faults.add_broken(Broken::new(written.into(), failure)),
            }
        }
        self.into_fleet(members)
    }

    fn into_fleet<T>(mut self, members: Vec<(Member, T)>) -> Fleet<T> {
        if let Some(label) = &self.order_by {
            for (member, _) in members.iter().filter(|(member, _)| !member.labels.contains_key(label)) {
                let error = Diagnostic::new(format!("it has no label `{label}`, which --order-by names"));
                self.faults.add(member, error.hint("give it that label, or leave it out with -l").into());
            }
        }
        Fleet { members, faults: self.faults, is_many: true, order_by: self.order_by }
    }
}
