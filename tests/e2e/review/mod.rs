//! Reviewing a deploy, and applying exactly that: `docs/reviewing.md` and `docs/ci.md`.

mod deps;
mod markdown;
mod pipeline;
mod readable;
mod reports;
mod rollback;
mod saved_plans;
mod settings;
mod source_lines;
mod targets;
mod terminal;
