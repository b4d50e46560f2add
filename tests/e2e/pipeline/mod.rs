//! What must hold across all commands, since they share one pipeline: two laws, and each form of output.

mod alone_equals_each;
mod output_forms;
mod project;
mod validate_agrees_with_dry_run;
