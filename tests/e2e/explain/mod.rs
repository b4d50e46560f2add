//! `kubemeld explain` leads from a field to its source: `docs/reference/inspecting.md`.

mod source_lines;
