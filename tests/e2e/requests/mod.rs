//! Which requests a run sends, and how many: `docs/contributing/benchmarks.md`.

mod counts;
mod prefetch;
