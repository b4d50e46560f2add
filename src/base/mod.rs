//! Errors, notices, interruption, files and TLS. It knows nothing of Kubernetes objects.

pub mod diagnostic;
pub mod digest;
pub mod error_chain;
pub mod files;
pub mod interrupt;
pub mod near_miss;
pub mod notice;
pub mod parallel;
pub mod poll;
pub mod runtime;
#[cfg(test)]
pub mod seeded;
pub mod text;
pub mod tls;
pub mod web;
