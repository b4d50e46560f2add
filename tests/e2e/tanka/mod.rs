//! Tanka's environments: `docs/tanka.md`.

mod ambiguous_cluster;
mod entry_files;
mod environments;
mod prune;
