//! `kubemeld list` shows what is deployed: `docs/inventory.md`.

mod deployments;
mod environments;
