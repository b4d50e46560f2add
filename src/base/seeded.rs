//! Property tests draw the same cases on every run.

use proptest::test_runner::{Config, RngSeed};

/// The settings of a property test with this many cases and a fixed seed.
pub fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
