//! Reads the cluster, asks git and sends dry runs, and hands the answers to `plan`. It changes nothing.
//!
//! Start with `planning`.

mod cascade;
mod claim_owners;
mod crd_fields;
mod garbage;
pub mod hooks;
pub mod inventory;
mod kind_counts;
mod observer;
mod origin;
mod pages;
pub mod planning;
mod prefetch;
pub mod preflight;
mod read;
pub mod saved;
mod search;
mod server_dry_run;
pub mod status;
pub mod validate;

pub use observer::Observer;
pub use origin::{ConfigOrigin, OriginReader};
pub use prefetch::{Prefetch, PrefetchedList};
pub use search::unknown_tag_message;
