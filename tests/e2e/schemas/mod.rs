//! `kubemeld schemas` takes a snapshot of a cluster's kinds: `docs/validation.md`.

mod snapshots;
