#[path = "../../e2e/harness/certificates.rs"]
mod certificates;
mod daemon;
mod gate;
mod guard;
#[path = "../../e2e/harness/outcome.rs"]
#[allow(dead_code, reason = "some of its assertions are for commands that need a cluster")]
mod outcome;
mod project;
#[path = "../../e2e/harness/proxy.rs"]
mod proxy;
mod registry;
mod site;
#[path = "../../e2e/harness/tls_front.rs"]
mod tls_front;
#[path = "../../e2e/harness/tools.rs"]
mod tools;

pub use certificates::{AUTHORITY, Certificates, LOOPBACK};
pub use daemon::{Daemon, Reply, eventually, exchange};
pub use guard::{Guard, IDENTITY_TOKEN, LOGIN};
pub use outcome::Outcome;
pub use project::{Project, digest_of};
pub use proxy::Proxy;
pub use registry::Registry;
pub use site::Site;
pub use tools::{script, tool};
