//! `kubemeld explain` leads from a field to its source: `docs/reviewing.md`.

mod source_lines;
