//! Reads and writes YAML as go-yaml does: v2 for kubectl and kubecfg, and [`v3`] for Tanka.

mod breaks;
mod edit;
mod float;
mod fold;
mod layout;
mod marshal;
mod outline;
mod page;
mod read;
mod scalar;
mod stream;
mod string;
mod timestamp;
pub mod v3;
mod write;

pub use edit::{with_item, with_string};
pub use float::Shortest;
pub use layout::Layout;
pub use marshal::{marshal, marshal_as_tanka};
pub use outline::write_for_diff;
pub use read::{read, read_by};
pub use scalar::without_separators;
pub use stream::{read_as_jsonnet, read_as_kubecfg};
pub use write::write;

/// Whose reading of a text is wanted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Flavour {
    Kubectl,
    Tanka,
}
