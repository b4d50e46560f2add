//! What the tests are written with.
//!
//! - [`Sandbox`] is a folder in which to run kubemeld, with no cluster in reach.
//! - [`Scenario`] adds a namespace on the shared control plane. It deploys with kubemeld, plays the
//!   cluster's other writers, and reads kubemeld's requests from the audit log.
//! - [`objects`] has the smallest valid objects, for tests to vary through [`Edit`].
//!
//! Tests run in parallel on one server, so name anything cluster-wide after the scenario's namespace.

mod api;
mod audit;
mod callee;
mod closed_port;
mod control_plane;
mod edit;
mod login;
pub mod objects;
mod other_writer;
mod outline;
mod preview;
pub mod record;
mod scenario;
mod webhook;

pub use api::{API, minor_version};
pub use callee::callee;
pub use closed_port::ClosedPort;
pub use control_plane::ControlPlane;
pub use edit::Edit;
pub use scenario::Scenario;

pub use crate::support::*;
