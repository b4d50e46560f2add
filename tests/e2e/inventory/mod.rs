//! What is deployed and where it came from: `docs/inventory.md`.

mod deleting;
mod origin;
mod status;
