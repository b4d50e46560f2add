//! Which requests a run sends, and how many: `docs/performance.md`.

mod counts;
mod prefetch;
