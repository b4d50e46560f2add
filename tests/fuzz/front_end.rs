//! Feeds any text to the Jsonnet parser and the lowering.
#![no_main]

#[path = "../../src/jsonnet"]
#[allow(dead_code, unused_imports, reason = "the evaluator, which uses the rest, is left out")]
mod jsonnet {
    mod lower;
    pub mod soundness;
    mod syntax;
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    jsonnet::soundness::check(text);
});
