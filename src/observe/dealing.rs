//! Lists once what many environments mostly own together, and deals each its own objects.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{join_all, ready};

use super::ahead::{EarlyList, Lookout};
use crate::cluster::{Cluster, Page};
use crate::plan::Desired;

/// The lists for each of `configs`, which all reach their cluster as `cluster` does.
pub async fn deal(cluster: Arc<Cluster>, configs: &[&[Arc<Desired>]]) -> Vec<Vec<EarlyList>> {
    let (all, lookout) = (configs.concat(), Lookout::default());
    for desired in &all {
        lookout.note(desired.object());
    }
    lookout.finish();
    let lists = lookout.read_from(cluster, String::new()).take(&all).await;
    let indexed = lists.into_iter().map(|EarlyList { resource, namespace, pages, .. }| {
        tokio::spawn(async move { Some((resource, namespace, Page::by_name(&pages.await?)?)) })
    });
    let mut hands = Vec::from_iter(configs.iter().map(|_| Vec::new()));
    for (resource, namespace, items) in join_all(indexed).await.into_iter().flatten().flatten() {
        for (config, hand) in configs.iter().zip(&mut hands) {
            let targets =
                config.iter().map(|desired| &desired.target).filter(|target| target.resource == resource);
            let own =
                targets.filter_map(|target| items.get(&(target.namespace.clone(), target.name.clone())));
            let pages = ready(Some(vec![Page::of_items(own.cloned().collect())])).boxed();
            hand.push(EarlyList {
                resource: resource.clone(),
                namespace: namespace.clone(),
                pages,
                has_others: false,
            });
        }
    }
    hands
}
