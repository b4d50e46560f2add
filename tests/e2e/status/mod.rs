//! `kubemeld status` shows readiness and drift: `docs/inventory.md`.

mod readiness_and_drift;
