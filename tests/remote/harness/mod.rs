mod daemon;
mod gate;
#[path = "../../e2e/harness/outcome.rs"]
#[allow(dead_code, reason = "some of its assertions are for commands that need a cluster")]
mod outcome;
mod project;
mod registry;
mod site;
#[path = "../../e2e/harness/tools.rs"]
mod tools;

pub use daemon::{Daemon, Reply, eventually, exchange};
pub use outcome::Outcome;
pub use project::{Project, digest_of};
pub use registry::{LOGIN, Registry};
pub use site::Site;
pub use tools::{script, tool};
