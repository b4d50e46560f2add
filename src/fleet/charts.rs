//! The capabilities of its cluster, which a chart is told before it is rendered.

use std::collections::BTreeSet;

use super::session::Session;
use crate::base::diagnostic::{Diagnostic, Result, list_some};
use crate::external::helm::Capabilities;

pub async fn capabilities(Session { cluster, notices, .. }: &Session) -> Result<Capabilities> {
    let (version, catalogue) = tokio::try_join!(cluster.version(), cluster.in_every_version())?;
    if !catalogue.unavailable.is_empty() {
        let names = list_some(&catalogue.unavailable, 5);
        notices.warn(format!("charts are not told the kinds of these APIs, which do not answer: {names}"));
    }
    let mut apis = BTreeSet::from_iter(catalogue.unavailable);
    for resource in catalogue.kinds.iter().map(|served| &served.resource) {
        apis.extend([resource.api_version.clone(), format!("{}/{}", resource.api_version, resource.kind)]);
    }
    Ok(Capabilities::Cluster { version, apis: apis.into() })
}

/// A config may name its cluster only after its charts have been given those of `asked`.
pub fn check_server(asked: Option<&str>, session: &Session) -> Result<()> {
    let server = &session.cluster.server;
    let Some(asked) = asked.filter(|asked| asked != server) else { return Ok(()) };
    let cause = format!("charts were given the capabilities of {asked}, but the config is for {server}");
    Err(Diagnostic::new(cause).hint("choose that cluster with --context").into())
}
