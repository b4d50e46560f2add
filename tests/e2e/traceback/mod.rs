//! `kubemeld traceback` leads from rendered YAML to its source: `docs/reviewing.md`.

mod source_lines;
