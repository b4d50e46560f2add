//! `kubemeld traceback` leads from rendered YAML to its source: `docs/reference/inspecting.md`.

mod source_lines;
