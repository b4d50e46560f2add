//! The guides, the README and the examples work as they are written.

mod ci_examples;
mod ci_rights;
mod examples;
mod guides;
mod transcript;
