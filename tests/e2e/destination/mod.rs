//! A run reaches the cluster and the namespace that its config names, and no other.
