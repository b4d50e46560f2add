//! What an app keeps in the cluster beside its objects: an inventory with a history, and a Lease as its lock.
//!
//! `id` names an app, `inventory` is the stored format, `live` is what a run has found, and `change` is what it stores.

mod change;
mod findings;
mod history;
mod id;
mod inventory;
mod live;
mod place;

pub use change::{InventoryChange, Results};
pub use findings::{Findings, FullSearch};
pub use history::{Counts, HistoryEntry, Outcome, RunInfo};
pub use id::AppId;
pub use inventory::{ExpectedObject, Inventory};
pub use live::LiveApp;
pub use place::Place;
