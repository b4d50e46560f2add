//! Garbage collection deletes what has left the config: `docs/lifecycle.md`.

mod edge_cases;
mod incomplete_config;
mod search_and_guards;
mod service_addresses;
mod skip_reasons;
