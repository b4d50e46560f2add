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
mod certificates;
mod closed_port;
mod control_plane;
mod edit;
mod login;
pub mod objects;
mod other_writer;
mod outcome;
mod outline;
mod patience;
mod preview;
mod proxy;
pub mod record;
mod sandbox;
mod scenario;
mod tls_front;
pub mod tools;

pub use api::API;
pub use callee::callee;
pub use certificates::{AUTHORITY, Certificates, LOOPBACK};
pub use closed_port::ClosedPort;
pub use control_plane::ControlPlane;
pub use edit::Edit;
pub use outcome::Outcome;
pub use patience::eventually;
pub use proxy::Proxy;
pub use sandbox::{Invocation, Sandbox, project_file};
pub use scenario::Scenario;
