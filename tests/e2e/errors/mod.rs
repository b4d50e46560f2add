//! Exit codes, and the source lines in errors.

mod exit_codes;
mod source_lines;
