//! Charts that need their cluster, rendered by the real helm. `tests/remote` tests charts with no cluster.

mod capabilities;
mod chart;
mod generated_values;
mod look_ups;
mod objects;
