//! Reads the inventory and the Leases of each environment's app, before any of its objects is read.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use futures::future::{OptionFuture, join_all};

use super::lock_wait::{self, LockWaiter};
use super::{Context, ResolvedConfig, Run};
use crate::base::diagnostic::Result;
use crate::cluster::Cluster;
use crate::object::Object;
use crate::observe::app_state::{self, FoundState, Wanted};
use crate::plan::app::{AppId, Inventory, LiveApp};
use crate::render::Environment;

/// The apps that a config with this tag and this Tanka label may have deployed objects as.
pub fn named_by(tag: Option<&str>, label: Option<&str>) -> BTreeSet<AppId> {
    [AppId::new(tag, None), AppId::new(None, label)].into_iter().flatten().collect()
}

/// The environments of a run that are apps, and that go to a cluster over one connection.
pub struct AppsOfConnection<'a> {
    pub cluster: &'a Arc<Cluster>,
    pub apps: Vec<AppEnvironment<'a>>,
}

/// An environment that is an app.
pub struct AppEnvironment<'a> {
    pub environment: &'a Environment,
    pub config: &'a ResolvedConfig,
    pub id: &'a AppId,
    pub wanted: Wanted,
}

impl<'a> AppEnvironment<'a> {
    fn of(environment: &'a Environment, config: &'a ResolvedConfig) -> Option<Self> {
        let destination = &config.planner.destination;
        let id = destination.app.as_ref()?;
        let mut apps = named_by(None, destination.label.as_deref());
        apps.extend(destination.former_apps.iter().chain([id]).cloned());
        let mut namespaces = config.inventory_namespaces.clone();
        namespaces.extend(config.resolved.app_namespaces(&destination.namespace));
        namespaces.extend(destination.inventory_namespace.clone());
        namespaces.insert(destination.namespace.clone());
        Some(Self { environment, config, id, wanted: Wanted { apps, namespaces } })
    }

    /// Picks out of `found` the objects of this app, with those that it had under the names which the run takes from it.
    pub fn own(&self, found: &FoundState) -> Vec<Object> {
        let former_apps = &self.config.planner.destination.former_apps;
        [self.id].into_iter().chain(former_apps).flat_map(|app| found.of(app)).collect()
    }

    fn live(&self, leases: &FoundState, inventories: &FoundState) -> LiveApp {
        let mut live = LiveApp::of(self.id, self.own(inventories));
        live.leases = self.own(leases);
        live.may_list_leases = leases.is_cluster_wide;
        live.may_list_inventories = inventories.is_cluster_wide;
        // A run that was not given the tag has kept its inventory under the Tanka label.
        for config_map in self.wanted.apps.iter().flat_map(|app| inventories.of(app)) {
            live.places.extend(
                Inventory::read(&config_map).into_iter().flat_map(|stored| stored.places.into_keys()),
            );
        }
        if let Some(earlier) =
            self.config.earlier_findings.as_ref().filter(|earlier| earlier.searched.is_some())
        {
            live.searched.clone_from(&earlier.searched);
            live.places.extend(earlier.places.iter().cloned());
        }
        live
    }
}

impl<'a> AppsOfConnection<'a> {
    /// Groups those of `environments` that are apps by their connections.
    pub fn all(environments: impl Iterator<Item = (&'a Environment, &'a ResolvedConfig)>) -> Vec<Self> {
        let mut by_connection = HashMap::new();
        for (environment, config) in environments {
            if let Ok(cluster) = config.api.cluster()
                && let Some(app) = AppEnvironment::of(environment, config)
            {
                let new = || Self { cluster, apps: Vec::new() };
                by_connection.entry(cluster.connection_key()).or_insert_with(new).apps.push(app);
            }
        }
        by_connection.into_values().collect()
    }

    pub fn wanted(&self) -> Vec<&Wanted> {
        self.apps.iter().map(|app| &app.wanted).collect()
    }

    /// Gives the state of each app. A run that may write first waits until no other holds their Leases.
    async fn read(&self, context: &Context, deadline: Option<Instant>) -> Result<Vec<Result<LiveApp>>> {
        let wanted = self.wanted();
        let prefetch = context.connections.prefetch(self.cluster);
        let mut prefetched = prefetch.take_app(&wanted[0].apps).filter(|_| wanted.len() == 1);
        let mut leases = FoundState::default();
        let mut waiter = None;
        if let Some((locking, deadline)) = context.locking.as_ref().zip(deadline) {
            let first_look = match &prefetched {
                Some(prefetched) => prefetched.leases.clone().await,
                None => None,
            };
            match first_look.filter(|found| found.all().all(lock_wait::is_free)) {
                Some(free) => {
                    leases = free;
                    prefetch.start_lists(wanted[0].apps.clone()).await;
                }
                None => {
                    prefetched = None;
                    prefetch.forget_lists();
                    let waiter = waiter.insert(LockWaiter::new(self, locking));
                    leases = waiter.await_free(&context.interrupt, deadline).await?;
                }
            }
        }
        let inventories = match OptionFuture::from(prefetched.map(|prefetched| prefetched.inventories)).await
        {
            Some(Some(inventories)) => inventories,
            _ => app_state::find(self.cluster, &Inventory::resource(), &wanted).await?,
        };
        let state_of = |app: &AppEnvironment| {
            if let Some(waiter) = &waiter {
                waiter.require_free(app, &leases)?;
            }
            Ok(app.live(&leases, &inventories))
        };
        Ok(self.apps.iter().map(state_of).collect())
    }
}

/// Gives each environment of `run` the state of its app. One whose lock is still held after `--timeout` fails.
pub async fn read(context: &Context, run: Run<ResolvedConfig>) -> Run<ResolvedConfig> {
    let connections =
        AppsOfConnection::all(run.items.iter().map(|(environment, config)| (environment, config)));
    let deadline = context.locking.as_ref().map(|locking| locking.budget.lock().deadline());
    let results = join_all(connections.iter().map(|connection| connection.read(context, deadline))).await;
    if let Some((locking, deadline)) = context.locking.as_ref().zip(deadline) {
        locking.budget.lock().charge(deadline);
    }

    let mut states = HashMap::new();
    for (connection, result) in connections.iter().zip(results) {
        let positions = connection.apps.iter().map(|app| app.environment.position);
        match result {
            Ok(of_each) => states.extend(positions.zip(of_each)),
            Err(errors) => states.extend(positions.map(|position| (position, Err(errors.clone())))),
        }
    }
    run.map(|environment, mut config| {
        let Some(live) = states.remove(&environment.position).transpose()? else { return Ok(config) };
        let first_namespace = config.resolved.app_namespaces(&config.planner.destination.namespace).remove(0);
        let namespace = live.inventory_namespace().map_or(first_namespace, String::from);
        config.destination_mut().inventory_namespace = Some(namespace);
        config.app = live.into();
        Ok(config)
    })
}
