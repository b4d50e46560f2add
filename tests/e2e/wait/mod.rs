//! Waiting for objects to be ready: `docs/reference/waiting.md`.

mod readiness;
mod ready_when;
