//! Waiting for objects to be ready: `docs/rollouts.md`.

mod readiness;
mod ready_when;
