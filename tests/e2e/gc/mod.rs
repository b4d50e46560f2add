//! Garbage collection deletes what has left the config: `docs/reference/deleting.md`.

mod collisions;
mod edge_cases;
mod in_use;
mod incomplete_config;
mod search_and_guards;
mod service_addresses;
mod skip_reasons;
