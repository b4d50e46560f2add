//! The one YAML reader and writer. Both follow go-yaml, which is what kubectl and kubecfg use.

mod outline;
mod read;
mod scalar;
mod write;

pub use outline::write_for_diff;
pub use read::read;
pub use write::write;
