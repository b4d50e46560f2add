//! `kubemeld list` shows what is deployed: `docs/reference/inspecting.md`.

mod deployments;
mod environments;
