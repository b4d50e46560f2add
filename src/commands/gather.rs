//! From the input flags to rendered objects and their clusters.

use std::sync::{Arc, mpsc};

use serde_json::Value;

use super::Invocation;
use crate::base::diagnostic::{Context, Failure, Result};
use crate::cli::fleet::FleetFlags;
use crate::cli::input::{CapabilitySource, InputFlags};
use crate::cli::offline::SchemaFlags;
use crate::external::helm::Capabilities;
use crate::fleet::{
    Absent, Choice, Chosen, Faults, Fleet, Gathering, Session, accept_rendering, charts, policy_for,
};
use crate::jsonnet::Dialect;
use crate::object::Rendered;
use crate::observe::Lookout;
use crate::plan::{Detail, Plan, Policy};
use crate::render::settings::Settings;
use crate::render::{Environment, Rendering, Sources};
use crate::resolve::KnownKinds;

/// Runs `work` in a runtime of its own, since the caller may be in one already.
fn aside<T: Send>(work: impl AsyncFnOnce() -> Result<T> + Send) -> Result<T> {
    let run = || {
        let runtime = tokio::runtime::Runtime::new().context(|| "cannot start".into())?;
        let found = runtime.block_on(work());
        runtime.shutdown_background();
        found
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A config may need its charts before it can name its cluster, so it is first evaluated for none.
fn for_no_cluster(sources: &Sources) -> Sources {
    sources.with_external(sources.jsonnet.fetcher.external.with_charts_afresh(Capabilities::Pending))
}

impl Invocation {
    pub fn sources(&self, input: &InputFlags) -> Result<Sources> {
        let mut sources = input.sources(self.jsonnet_options()?)?;
        self.check_dialect(&sources)?;
        if self.asks_for_capabilities(input) {
            let mut undecided = for_no_cluster(&sources);
            undecided.open_inline_environments(&input.opening())?;
            sources.inputs = undecided.inputs;
            let mut settings = for_no_cluster(&sources).settings();
            (settings.namespace, settings.gc_tag) = (settings.tanka.as_ref().and(settings.namespace), None);
            let capabilities = aside(async || {
                let session = self.connect_as(Policy::default(), &mut settings)?;
                self.server_of_charts.get_or_init(|| session.cluster.server.clone());
                charts::capabilities(&session).await
            })?;
            sources =
                sources.with_external(sources.jsonnet.fetcher.external.with_charts_afresh(capabilities));
        }
        Ok(self.sources.get_or_init(|| sources).clone())
    }

    fn asks_for_capabilities(&self, input: &InputFlags) -> bool {
        input.chart_capabilities == CapabilitySource::Cluster && self.stand_in.get().is_none()
    }

    /// From now on these kinds stand for the cluster, for charts too.
    pub fn without_cluster(&self, schemas: &SchemaFlags, input: &InputFlags) -> Result<KnownKinds> {
        let kinds = schemas.kinds()?;
        if input.chart_capabilities == CapabilitySource::Cluster {
            self.stand_in.get_or_init(|| kinds.capabilities());
        }
        Ok(kinds)
    }

    pub fn check_dialect(&self, sources: &Sources) -> Result<()> {
        match (sources.environments().next(), self.flags.jsonnet.dialect) {
            (Some(environment), Some(Dialect::Kubecfg)) => Err(Failure::new(format!(
                "--dialect contradicts {}, which is a Tanka environment",
                environment.input().0
            ))),
            _ => Ok(()),
        }
    }

    pub fn gathering(&self, faults: Faults, order_by: Option<String>) -> Gathering {
        Gathering { connections: self.connections(), notices: self.console.notices(), faults, order_by }
    }

    /// The environments of `--each`, ready to render.
    pub fn environments(
        &self,
        input: &InputFlags,
        choice: &Choice,
    ) -> Result<(Vec<Environment>, Absent, Faults)> {
        let shared = input.without_inputs(self.jsonnet_options()?)?;
        let asks_clusters = self.asks_for_capabilities(input);
        let Chosen { environments, broken, absent } = choice
            .environments(&input.arguments(), if asks_clusters { for_no_cluster(&shared) } else { shared })?;
        let mut faults = Faults::default();
        for broken in broken {
            faults.add_broken(broken);
        }
        for environment in &environments {
            self.check_dialect(&environment.sources)?;
            environment.sources.warn_of_specs();
        }
        if !asks_clusters {
            return Ok((environments, absent, faults));
        }
        aside(async || {
            let mut gathering = self.gathering(faults, None);
            Ok((gathering.ask_for_capabilities(environments).await, absent, gathering.faults))
        })
    }

    pub fn connect(&self, policy: Policy) -> Result<Session> {
        let mut settings = Settings::pinned_to(policy.server.clone());
        self.connect_as(policy, &mut settings)
    }

    pub fn connect_as(&self, policy: Policy, settings: &mut Settings) -> Result<Session> {
        let session = self.connections().session(policy, settings, self.console.notices())?;
        charts::check_server(self.server_of_charts.get().map(String::as_str), &session)?;
        Ok(session)
    }

    /// Every object of every environment, selected or not.
    pub fn render(
        &self,
        input: &InputFlags,
        fleet: &FleetFlags,
        order_by: Option<String>,
        policy: Policy,
    ) -> Result<Fleet<Vec<Rendered>>> {
        if !fleet.each {
            return self.render_one(input, policy, None);
        }
        let (environments, absent, faults) = self.environments(input, &fleet.choice(input))?;
        self.gathering(faults, order_by).render(environments, &absent, &policy)
    }

    /// Renders and plans. One config's live objects may be read while it renders.
    pub async fn plan(
        &self,
        input: &InputFlags,
        fleet: &FleetFlags,
        order_by: Option<String>,
        policy: Policy,
        detail: Detail,
    ) -> Result<Fleet<Plan>> {
        let rendered = if fleet.each {
            self.render(input, fleet, order_by, policy)?
        } else {
            self.render_one(input, policy, Some(Lookout::default()))?
        };
        let planned = rendered.plan(detail, &self.console.notices()).await;
        // The process ends soon after it has done with them, and so frees them faster.
        for step in planned.members.iter().flat_map(|(_, plan)| &plan.steps) {
            std::mem::forget(step.desired.clone());
        }
        Ok(planned)
    }

    pub fn render_one(
        &self,
        input: &InputFlags,
        policy: Policy,
        lookout: Option<Lookout>,
    ) -> Result<Fleet<Vec<Rendered>>> {
        let mut sources = self.sources(input)?;
        let (rendering, session) = sources.or_as_environment(|sources| {
            self.check_dialect(sources)?;
            self.render_and_connect(sources, policy_for(sources, policy.clone()), lookout.clone())
        })?;
        Ok(Fleet::of_one(session, Some(sources), rendering.objects))
    }

    /// The connection opens while the inputs render, as soon as each has said which cluster it wants.
    /// A fault in the input is reported before one in the kubeconfig.
    fn render_and_connect(
        &self,
        sources: &Sources,
        policy: Policy,
        lookout: Option<Lookout>,
    ) -> Result<(Rendering, Session)> {
        let mut seeking = sources.clone();
        let lookout = lookout.filter(|_| policy.selection.is_everything());
        seeking.jsonnet.onlooker =
            lookout.clone().map(|lookout| Arc::new(move |object: &Value| lookout.note(object)) as _);
        let ((sender, receiver), mut settings) = (mpsc::channel(), Settings::of(sources)?);
        let (rendering, session) = std::thread::scope(|scope| {
            let rendering = scope.spawn(move || {
                seeking.render_as_opened(|input, found| {
                    // Connecting may have failed already.
                    let _ = sender.send((input.to_owned(), found));
                })
            });
            let connect = || -> Result<Session> {
                for _ in &sources.inputs {
                    let (input, found) = receiver.recv().context(String::new)?;
                    settings.add(&input, &found)?;
                }
                let mut session = self.connect_as(policy, &mut settings)?;
                session.kinds().warm_up();
                if let Some(lookout) = &lookout {
                    session.ahead =
                        lookout.read_from(session.cluster.clone(), session.policy.namespace.clone());
                }
                Ok(session)
            };
            let session = connect();
            (rendering.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), session)
        });
        let rendering = rendering?;
        let mut session = session?;
        if let Some(lookout) = lookout {
            lookout.finish();
        }
        accept_rendering(&rendering, &settings, &mut session)?;
        Ok((rendering, session))
    }
}
