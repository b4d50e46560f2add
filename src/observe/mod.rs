//! Reads the cluster, asks git and sends dry runs, and hands the answers to `plan`. It changes nothing.
//!
//! Start with `planning`.

pub mod app_state;
mod cascade;
mod claim_growth;
mod claim_owners;
mod collisions;
mod copied_fields;
mod crd_fields;
pub mod deployed;
mod garbage;
mod garbage_search;
mod held_back_pods;
mod hook_changes;
pub mod hooks;
mod kind_counts;
pub mod newer_commits;
mod observer;
mod origin;
mod pages;
pub mod planning;
pub mod pods_and_events;
mod prefetch;
pub mod preflight;
mod read;
pub mod renames;
mod restarts;
pub mod saved;
mod search;
mod server_dry_run;
pub mod status;
pub mod stuck_pods;
pub mod unused_claims;
pub mod validate;

pub use garbage_search::{GarbageQuery, SharedSearch};
pub use observer::Observer;
pub use origin::{ConfigOrigin, OriginReader};
pub use prefetch::{Prefetch, PrefetchedList};
pub use search::unknown_app_message;
