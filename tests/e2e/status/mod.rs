//! `kubemeld status` shows readiness and drift: `docs/reference/inspecting.md`.

mod missing_and_added;
mod readiness_and_drift;
