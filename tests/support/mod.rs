//! What all three suites are written with. Each runs kubemeld in a [`Sandbox`].

#![allow(dead_code, unused_imports, reason = "each suite uses a part of it")]

mod certificates;
mod outcome;
mod proxy;
mod sandbox;
mod tls_front;
pub mod tools;
mod waiting;

pub use certificates::{AUTHORITY, Certificates, LOOPBACK};
pub use outcome::Outcome;
pub use proxy::Proxy;
pub use sandbox::{Invocation, Sandbox, project_file};
pub use waiting::{TIMEOUT, eventually};
