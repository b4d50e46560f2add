//! End-to-end tests: the built binary, driven from outside, against a real API server.
//!
//! Start with `harness`. Each other module is one topic.

mod harness;

mod control_plane;
mod custom_resources;
mod diff;
mod examples;
mod failures;
mod input;
mod install;
mod login;
mod merge_fields;
mod merge_lists;
mod quiet;
mod record;
mod secrets;
mod server_binaries;
mod show;
mod update;
mod validation;
mod variables;
