//! Applying exactly the plan that was reviewed: `docs/reference/plans.md`.

mod save_and_apply;
mod secret_values;
