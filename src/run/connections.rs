//! From a config's settings to its cluster. Configs with one login share a connection.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::base::diagnostic::{Diagnostic, Errors, Result, list_some};
use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::cluster::{
    AmbiguousAddress, ChartReader, Cluster, ClusterSelector, ConnectionKey, ConnectionOptions, Priority,
};
use crate::object::ClusterInfo;
use crate::observe::Prefetch;
use crate::render::Environment;
use crate::render::settings::Settings;
use crate::render::tanka::Spec;

/// The connections of one run.
pub struct Connections {
    /// The flags that say which cluster to use, and as whom.
    pub flags: ConnectionOptions,
    /// Whether `--prune` is given, with which `-n` means to a Tanka environment what it means to `tk prune`.
    prunes: bool,
    interrupt: Arc<Interrupt>,
    /// The cluster that each choice leads to, once it has been looked for.
    found: Mutex<HashMap<ClusterChoice, Arc<OnceCell<Result<Cluster>>>>>,
    /// The first cluster that was opened with each login, whose connection later ones share.
    open: Mutex<HashMap<ConnectionKey, Cluster>>,
    /// The addresses of the servers that the environments of the run go to. Only those may get the flags' credentials.
    run_servers: Mutex<HashSet<String>>,
    prefetches: Mutex<HashMap<ConnectionKey, Arc<Prefetch>>>,
    chart_readers: Mutex<HashMap<ConnectionKey, Arc<ChartReader>>>,
}

/// All that decides which context an environment is reached by, beside the flags.
#[derive(PartialEq, Eq, Hash)]
struct ClusterChoice {
    selector: ClusterSelector,
    /// Whether the namespace is given, so that contexts which differ only in theirs are as good as each other.
    has_namespace: bool,
    /// Whether the environment is in the run, and not excluded from it.
    is_of_the_run: bool,
}

impl Connections {
    pub fn new(flags: ConnectionOptions, prunes: bool, interrupt: Arc<Interrupt>) -> Self {
        Self {
            flags,
            prunes,
            interrupt,
            found: Mutex::default(),
            open: Mutex::default(),
            run_servers: Mutex::default(),
            prefetches: Mutex::default(),
            chart_readers: Mutex::default(),
        }
    }

    /// The one namespace in which the config with these `settings` is pruned, if `-n` names that.
    pub fn pruned_namespace_of(&self, settings: &Settings) -> Option<String> {
        if self.prunes && settings.tanka.is_some() { self.flags.namespace.clone() } else { None }
    }

    /// The namespace that `settings` or `-n` name for objects that have none. It fails if the two differ.
    pub fn namespace_of(&self, settings: &Settings) -> Result<Option<String>> {
        match self.pruned_namespace_of(settings) {
            Some(_) => settings.namespace_with(None),
            None => settings.namespace_with(self.flags.namespace.clone()),
        }
    }

    /// The cluster that `settings` and the flags choose. It sends no request, unless several logins fit them.
    ///
    /// `preferred_context` is taken if it is one of several that have the config's server.
    pub async fn connect(
        &self,
        settings: &Settings,
        preferred_context: Option<String>,
        notices: &Notices,
    ) -> Result<Arc<Cluster>> {
        let namespace = self.namespace_of(settings)?;
        let selector = ClusterSelector { preferred_context, ..selector_of(settings)? };
        let flags = ConnectionOptions { namespace: namespace.clone(), ..self.flags.clone() };
        let choice = ClusterChoice {
            selector: selector.clone(),
            has_namespace: namespace.is_some(),
            is_of_the_run: true,
        };
        let found = self.found.lock().entry(choice).or_default().clone();
        let find = async || {
            let (options, ambiguity) = flags.for_selector(&selector)?;
            self.open_unambiguously(options, ambiguity, notices).await
        };
        let mut cluster = match found.get_or_init(find).await {
            Ok(cluster) => cluster.with_notices(notices),
            Err(errors) => return Err(errors.clone()),
        };
        self.run_servers.lock().insert(cluster.server.clone());
        if let Some(namespace) = namespace {
            cluster.namespace = namespace;
        }
        Ok(cluster.into())
    }

    /// Connects to the cluster of `environment`. From then on, messages about the environment name the server that it has reached.
    pub async fn connect_environment(
        &self,
        environment: &mut Environment,
        preferred_context: Option<String>,
    ) -> Result<Arc<Cluster>> {
        let cluster = self.connect(&environment.settings, preferred_context, environment.notices()).await?;
        environment.set_server(&cluster.server);
        Ok(cluster.with_notices(environment.notices()).into())
    }

    /// The cluster that an excluded environment with these `settings` would go to, if that can be found.
    ///
    /// The flags are meant for the run's own servers. Any other is reached by the kubeconfig alone, so that no
    /// credential from the command line is sent to it.
    pub async fn connect_excluded(&self, settings: &Settings) -> Option<Arc<Cluster>> {
        let selector = selector_of(settings).ok()?;
        let choice = ClusterChoice { selector: selector.clone(), has_namespace: false, is_of_the_run: false };
        let found = self.found.lock().entry(choice).or_default().clone();
        let bind = |flags: ConnectionOptions| {
            // Contexts that differ only in their namespaces lead to one cluster.
            let any_namespace = ConnectionOptions { namespace: Some("default".into()), ..flags };
            let (options, ambiguity) = any_namespace.for_selector(&selector)?;
            Ok::<_, Errors>((ConnectionOptions { namespace: None, ..options }, ambiguity))
        };
        let find = async || {
            let (options, ambiguity) = match bind(self.flags.clone()) {
                Ok((options, ambiguity)) if self.is_server_of_the_run(&options.address()?) => {
                    (options, ambiguity)
                }
                _ => bind(self.flags.kubeconfig_only())?,
            };
            self.open_unambiguously(options, ambiguity, &Notices::default()).await
        };
        let Ok(cluster) = found.get_or_init(find).await else { return None };
        let mut cluster = cluster.with_notices(&Notices::default());
        if let Some(namespace) = settings.namespace.as_ref().or(self.flags.namespace.as_ref()) {
            cluster.namespace.clone_from(namespace);
        }
        Some(cluster.into())
    }

    /// Whether an environment that is not the run's own may be reached with the flags. A credential among them goes only
    /// to a server that the run or the flags name.
    pub async fn may_use_flags_for(&self, settings: &Settings) -> bool {
        let flags = &self.flags;
        let has_credential = flags.token.is_some() || flags.password.is_some() || flags.client_key.is_some();
        if !has_credential || flags.server.is_some() || flags.context.is_some() || flags.cluster.is_some() {
            return true;
        }
        self.connect_excluded(settings)
            .await
            .is_some_and(|cluster| self.is_server_of_the_run(&cluster.server))
    }

    /// All that is written of a config's cluster, for a run that reads no kubeconfig. The flags stand in for a config that names none.
    pub fn written_cluster(&self, settings: &Settings) -> ClusterInfo {
        let written = settings.written_cluster();
        if written != ClusterInfo::default() {
            return written;
        }
        let contexts = Vec::from_iter(self.flags.context.clone());
        ClusterInfo { uid: None, address: self.flags.server.clone(), contexts }
    }

    /// The one prefetch of the connection to `cluster`.
    pub fn prefetch(&self, cluster: &Arc<Cluster>) -> Arc<Prefetch> {
        let mut prefetches = self.prefetches.lock();
        prefetches
            .entry(cluster.connection_key())
            .or_insert_with(|| Prefetch::new(cluster.clone()).into())
            .clone()
    }

    /// The one reader for the charts that go to the connection of `cluster`.
    pub fn chart_reader(&self, cluster: &Arc<Cluster>) -> Arc<ChartReader> {
        let mut readers = self.chart_readers.lock();
        readers
            .entry(cluster.connection_key())
            .or_insert_with(|| ChartReader::new(cluster.clone()).into())
            .clone()
    }

    /// Whether an environment of the run goes to the server at `address`.
    fn is_server_of_the_run(&self, address: &str) -> bool {
        self.run_servers.lock().contains(address.trim_end_matches('/'))
    }

    /// Sets up the cluster of `options`, over the connection of any other context that has the same login.
    fn open(&self, options: &ConnectionOptions, notices: &Notices) -> Result<Cluster> {
        let cluster = Cluster::new(options, notices.clone(), self.interrupt.clone())?;
        let mut open = self.open.lock();
        let first = open.entry(cluster.connection_key()).or_insert_with(|| cluster.clone());
        Ok(cluster.over_connection_of(first))
    }

    /// Opens the context of `options`, unless other contexts that fit as well lead to other clusters.
    /// In that case the kubeconfig's current context is opened if it is one of them, and else it is an error.
    async fn open_unambiguously(
        &self,
        options: ConnectionOptions,
        ambiguity: Option<AmbiguousAddress>,
        notices: &Notices,
    ) -> Result<Cluster> {
        let first = self.open(&options, notices)?;
        let Some(ambiguity) = ambiguity else { return Ok(first) };
        let mut candidates = vec![first.clone()];
        let mut current = None;
        for name in &ambiguity.contexts {
            let in_context = ConnectionOptions { context: Some(name.clone()), ..options.clone() };
            let Ok(candidate) = self.open(&in_context, notices) else { continue };
            if ambiguity.current_context.as_ref() == Some(name) {
                current = Some(candidate.clone());
            }
            if candidates.iter().all(|known| known.connection_key() != candidate.connection_key()) {
                candidates.push(candidate);
            }
        }
        let is_first_current =
            current.as_ref().is_some_and(|current| current.connection_key() == first.connection_key());
        if is_first_current || are_one_cluster(&candidates).await {
            if let Some(warning) = ambiguity.warning {
                notices.warn(warning);
            }
            return Ok(first);
        }
        if let Some(current) = current {
            return Ok(current);
        }
        let contexts = list_some(&ambiguity.contexts, 5);
        let error = Diagnostic::new(format!(
            "{} fits several clusters at one address, those of the contexts {contexts}",
            ambiguity.setting
        ));
        Err(error.hint("name the context in the config, or choose one with --context").into())
    }
}

/// Whether these logins, which have one address, reach one cluster. An access proxy may pick the cluster by the login.
async fn are_one_cluster(logins: &[Cluster]) -> bool {
    if logins.len() < 2 {
        return true;
    }
    let infos = join_all(logins.iter().map(|login| login.info_or_address(Priority::BestEffort))).await;
    for (login, info) in logins.iter().zip(&infos) {
        for (other_login, other_info) in logins.iter().zip(&infos) {
            if !info.is_same(other_info) {
                return false;
            }
            // With no UID to go by, two entries of the kubeconfig are taken to be two clusters.
            let has_uids = info.uid.is_some() && other_info.uid.is_some();
            if !has_uids && login.connection_key().cluster_name != other_login.connection_key().cluster_name {
                return false;
            }
        }
    }
    true
}

/// All that a config says of its cluster.
fn selector_of(settings: &Settings) -> Result<ClusterSelector> {
    let of_tanka = match &settings.tanka {
        Some(tanka) => selector_of_spec(&tanka.spec)?,
        None => ClusterSelector::default(),
    };
    Ok(ClusterSelector { context: settings.context.clone(), server: settings.server.clone(), ..of_tanka })
}

/// All that Tanka's `spec` says of its cluster. It fails unless the spec names a cluster in one way, and a namespace.
fn selector_of_spec(spec: &Spec) -> Result<ClusterSelector> {
    let error = |cause: &str| Err(Errors::new(format!("the environment {} {cause}", spec.name)));
    let has_server = !spec.api_server.is_empty();
    let has_contexts = !spec.context_names.is_empty();
    if !has_server && !has_contexts {
        return error("names no cluster; set spec.apiServer or spec.contextNames");
    }
    if has_server && has_contexts {
        return error("sets both spec.apiServer and spec.contextNames; keep one");
    }
    if spec.namespace.is_empty() {
        return error("has an empty spec.namespace; name one");
    }
    let server_pattern = if has_server { Some(spec.api_server.clone()) } else { None };
    Ok(ClusterSelector {
        server_pattern,
        context_patterns: spec.context_names.clone(),
        ..ClusterSelector::default()
    })
}
