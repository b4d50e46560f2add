//! A config names its own cluster, namespace and tag: `docs/reviewing.md`.

mod cluster;
mod namespace;
