//! How a config is merged with a live object that others write too: `docs/reference/merge.md`.

mod admission_rewrites;
mod autoscalers;
mod custom_resources;
mod defaults;
mod earlier_configs;
mod fields;
mod ignored_fields;
mod last_applied;
mod lists;
mod mutating_webhook;
mod server_rewrites;
