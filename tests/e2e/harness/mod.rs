//! What the tests are written with.
//!
//! - [`Sandbox`] is a folder in which to run kubemeld, with no cluster in reach.
//! - [`Scenario`] adds a namespace on the shared control plane. It deploys with kubemeld, plays the
//!   cluster's other writers, and reads kubemeld's requests from the audit log.
//! - [`objects`] has the smallest valid objects, for tests to vary through [`Edit`].
//! - Each other public module serves one topic, such as [`gc`], [`environments`] or network [`faults`].
//!
//! Tests run in parallel on one server, so name anything cluster-wide after the scenario's namespace.

mod api;
pub mod apps;
mod audit;
mod callee;
mod closed_port;
mod control_plane;
mod edit;
pub mod environments;
pub mod faults;
pub mod gc;
pub mod http;
pub mod jobs;
pub mod kubelet;
pub mod last_applied;
mod login;
pub mod objects;
pub mod origin;
mod other_writer;
mod outline;
mod preview;
pub mod programs;
pub mod reports;
mod running;
mod scenario;
pub mod secrets;
pub mod sops;
pub mod source_lines;
pub mod statuses;
mod terminal;
mod webhook;

pub use api::{API, minor_version};
pub use callee::callee;
pub use closed_port::ClosedPort;
pub use control_plane::ControlPlane;
pub use edit::Edit;
pub use running::Running;
pub use scenario::Scenario;
pub use terminal::Terminal;

pub use crate::support::*;
