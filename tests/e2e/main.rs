//! End-to-end tests: the built binary, driven from outside, against a real API server.
//!
//! Start with `harness`. Each other folder tests one command, or one topic that spans commands.

mod harness;
#[path = "../support/mod.rs"]
mod support;

// Commands.
mod delete;
mod deps;
mod diff;
mod eval;
mod explain;
mod export;
mod history;
mod list;
mod patch;
mod replace;
mod schemas;
mod show;
mod status;
mod traceback;
mod update;
mod validate;

// Topics.
mod apps;
mod command_line;
mod connection;
mod docs;
mod environments;
mod errors;
mod forges;
mod gc;
mod helm;
mod hooks;
mod input;
mod merge;
mod ownership;
mod pipeline;
mod recreate;
mod requests;
mod rollouts;
mod saved_plans;
mod scripts;
mod secrets;
mod settings;
mod tanka;
mod wait;
