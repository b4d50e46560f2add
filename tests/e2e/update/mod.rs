//! `kubemeld update` makes the cluster match a config: `docs/reference/runs.md`.

mod admission_webhooks;
mod dry_run;
mod first_install;
mod network_faults;
mod operators;
mod order_and_flags;
mod rejected_objects;
mod rollback;
mod rollback_faults;
mod signals;
mod validate;
mod waves;
