//! The inputs of a run, and the flags that change or narrow their objects.

mod files;
mod filters;
mod folders;
mod overlays;
mod targets;
mod variables;
