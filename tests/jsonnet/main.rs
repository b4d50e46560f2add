//! Jsonnet as users meet it: the built binary, driven from outside, with no cluster.

mod harness;
#[path = "../support/mod.rs"]
mod support;

mod dialects;
mod errors;
mod fidelity;
mod imports;
mod library;
mod overlays;
mod runaway;
mod secrets;
mod text;
