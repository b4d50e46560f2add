//! The one YAML reader and writer. Both follow go-yaml, which is what kubectl and kubecfg use.

mod layout;
mod marshal;
mod outline;
mod read;
mod scalar;
mod stream;
mod write;

pub use layout::Layout;
pub use marshal::marshal;
pub use outline::write_for_diff;
pub use read::read;
pub use scalar::without_separators;
pub use stream::{read_as_jsonnet, read_as_kubecfg};
pub use write::write;
