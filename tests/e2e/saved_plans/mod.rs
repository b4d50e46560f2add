//! Applying exactly the plan that was reviewed: `docs/reviewing.md`.

mod save_and_apply;
mod secret_values;
