//! Tanka's environments, and many environments in one run: `docs/tanka.md` and `docs/fleets.md`.

mod changed_since;
mod clusters;
mod each;
mod export;
mod folders;
mod order;
mod pipelines;
mod pruning;
mod reports;
mod searching;
mod sharing;
mod tanka;
