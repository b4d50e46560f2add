//! Waiting for objects to be ready: `docs/lifecycle.md`.

mod readiness;
mod ready_when;
