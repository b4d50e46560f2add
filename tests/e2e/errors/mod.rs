//! Exit codes, the source lines in errors, and errors that share a cause.

mod exit_codes;
mod one_cause;
mod source_lines;
