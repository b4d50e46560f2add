//! A config names its own cluster, namespace and tag: `docs/reference/settings.md`.

mod cluster;
mod namespace;
