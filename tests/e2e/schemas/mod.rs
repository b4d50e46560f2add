//! `kubemeld schemas` takes a snapshot of a cluster's kinds: `docs/reference/validation.md`.

mod snapshots;
