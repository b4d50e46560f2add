//! A run reaches the cluster and the namespace that its config names, and no other.

mod clusters;
mod environments;
mod flags;
mod namespaces;
mod omissions;
mod revisions;
