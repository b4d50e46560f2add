//! The examples, and the commands in `docs/ci.md`, work as they are written.

mod ci_commands;
mod ci_fleet;
mod examples;
