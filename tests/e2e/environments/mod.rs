//! Many environments in one run, with `--each`: `docs/reference/fleets.md`.

mod changed_since;
mod cluster_identity;
mod deletion_order;
mod each;
mod excluded;
mod later_groups;
mod merge_base;
mod order;
mod reports;
mod search;
mod selection_flags;
mod several_clusters;
mod shared_evaluation;
mod shared_kinds;
mod write_flags;
