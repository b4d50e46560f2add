//! End-to-end tests: the built binary, driven from outside, against a real API server.
//!
//! Start with `harness`. Each other module is one topic.

mod harness;
#[path = "../support/mod.rs"]
mod support;

mod command_line;
mod connection_flags;
mod control_plane;
mod credential_plugins;
mod custom_resources;
mod defaults;
mod destination;
mod diff;
mod eval;
mod examples;
mod exit_codes;
mod export;
mod failures;
mod fleet;
mod generated_values;
mod input;
mod install;
mod inventory;
mod kubeconfig;
mod leaks;
mod lifecycle;
mod login;
mod merge_fields;
mod merge_lists;
mod neighbours;
mod offline;
mod oidc;
mod overlays;
mod ownership;
mod pipeline;
mod proxies;
mod quiet;
mod reading_ahead;
mod record;
mod requests;
mod review;
mod secrets;
mod server_binaries;
mod server_certificates;
mod show;
mod update;
mod validate_command;
mod validation;
mod variables;
