//! `kubemeld show` prints the objects that a config renders to.

mod export_dir;
mod output;
