//! The life of an app after its first deploy: what `docs/lifecycle.md` describes.

mod collection;
mod collection_edges;
mod collection_rules;
mod delete;
mod dry_run;
mod faults;
mod filters;
mod handover;
mod hook_failures;
mod hooks;
mod immutable;
mod operators;
mod ready_when;
mod recreate;
mod recreate_causes;
mod replace_and_patch;
mod rollback_faults;
mod signals;
mod waiting;
mod waves;
mod webhooks;
