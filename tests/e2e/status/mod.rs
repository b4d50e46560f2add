//! `kubemeld status` shows readiness and drift: `docs/inventory.md`.

mod missing_and_added;
mod readiness_and_drift;
