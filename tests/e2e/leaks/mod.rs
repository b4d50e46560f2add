//! No secret value leaves through a report, an error, a saved plan or a file that others can read.

mod exports;
mod messages;
mod saved_plans;
