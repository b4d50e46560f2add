//! `kubemeld diff` shows what `update` would change: `docs/reference/plans.md`.

mod against;
mod against_deletions;
mod json_and_summary;
mod large_changes;
mod markdown;
mod text_and_strategies;
mod validate;
