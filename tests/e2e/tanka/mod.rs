//! Tanka's environments: `docs/reference/tanka.md`.

mod ambiguous_cluster;
mod entry_files;
mod environments;
mod new_projects;
mod prune;
