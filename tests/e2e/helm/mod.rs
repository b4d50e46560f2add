//! Charts that need their cluster, rendered by the real helm. `tests/remote` tests charts with no cluster.

mod capabilities;
mod generated_values;
