//! `kubemeld show` prints the objects that a config renders to.

mod apply_namespace;
mod export_dir;
mod output;
