mod daemon;
mod gate;
mod guard;
mod registry;
mod site;
mod verbs;

pub use daemon::{Daemon, Reply, exchange};
pub use guard::{Guard, IDENTITY_TOKEN, LOGIN};
pub use registry::Registry;
pub use site::Site;
pub use verbs::digest_of;

pub use crate::support::tools::{script, tool};
pub use crate::support::*;
